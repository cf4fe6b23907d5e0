BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'farm/farm');
CREATE TABLE study_directions (
	study_direction_id INTEGER NOT NULL, 
	direction VARCHAR(8) NOT NULL, 
	study_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	PRIMARY KEY (study_direction_id), 
	UNIQUE (study_id, objective), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_directions" VALUES(1,'MAXIMIZE',1,0);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_user_attributes" VALUES(1,1,'orch.definition','{"format_version": 4, "uid": "77b8ed40", "study": "farm", "dataset": "farm", "variant": null, "profile": "cpu", "created_ms": 1798700401858, "settings": {"model.family": "transformer", "model.rerankers.induced_grammar": true, "model.start_from": null, "model.width": 16, "model.blocks": 1, "model.heads": 2, "model.feed_forward_ratio": 1, "model.dropout": 0.0, "model.word_dropout": 0.0, "model.norm": "pre", "model.copy": true, "model.copy_spans": false, "model.positions": "absolute", "model.phrases": 0, "model.grammar": false, "model.tree_positions": false, "model.tree_attention": false, "model.encoder": null, "model.encoder_rate": 0.05, "training.max_epochs": 24, "training.patience": 60, "training.eval_every": 12, "training.plain_sql": false, "training.synthetic_pairs": 0, "training.optimiser": "adamw", "training.learning_rate": 0.02, "training.warmup_steps": 5, "training.decay": "linear", "training.decay_rate": 0.98, "training.decay_from_epoch": 1, "training.weight_decay": 0.0, "training.label_smoothing": 0.1, "training.clip_norm": 1.0, "training.batch_size": 16, "training.bucket_batches": 8, "training.precision": "float32", "training.execution": "eager", "training.anonymise": false, "training.recombine_words": 0.3, "training.recombine_phrases": 0.0, "training.consistency": 0.0, "training.average_epochs": 0, "decoding.n_best": 5, "decoding.must_execute": false, "decoding.beam_size": 5, "decoding.length_penalty": 0.0, "decoding.max_length": null}, "space": {"model.rerankers.matching": [true, false]}, "protocol": {"search.sampler": "grid", "search.pruner": "pause", "search.seed": 0, "search.holdout": 0.4, "final.train_on_dev": false}, "data_hashes": {"train": "faf21f1131532752", "dev": "4f53cda18c2baa0c", "test": "9a25d6a85f6009b7", "lexicon": "fdf30a11250ba272"}, "held_out": 31, "objectives": [{"name": "accuracy", "maximise": true, "is_cost": false}], "train_fraction": 1.0, "anonymised": false, "parent_hashes": {}, "plugin_model": null, "language": "sexpr", "held_out_by": "question", "dev_is_new_to_parents": true, "has_context": true, "context_is_question": false, "hub_revisions": {}, "recipe": "90280d6c24519275", "database_file": null, "reads_values": false, "skip_columns": [], "round": 1, "earlier_parts": {"test": [], "others": []}, "other_results": [], "ledger_file": null, "former_values": {}, "replaces": [], "inferred": false}');
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_intermediate_values (
	trial_intermediate_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	intermediate_value FLOAT, 
	intermediate_value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_intermediate_value_id), 
	UNIQUE (trial_id, step), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_intermediate_values" VALUES(1,1,12,1.0,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(2,1,24,1.0,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(3,2,12,1.0,'FINITE');
CREATE TABLE trial_params (
	param_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	param_name VARCHAR(512), 
	param_value FLOAT, 
	distribution_json TEXT, 
	PRIMARY KEY (param_id), 
	UNIQUE (trial_id, param_name), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_params" VALUES(1,1,'model.rerankers.matching',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true, false]}}');
INSERT INTO "trial_params" VALUES(2,2,'model.rerankers.matching',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true, false]}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'orch.params','{"model.rerankers.matching": true}');
INSERT INTO "trial_user_attributes" VALUES(2,1,'orch.seed','1000');
INSERT INTO "trial_user_attributes" VALUES(3,1,'orch.retry_of','null');
INSERT INTO "trial_user_attributes" VALUES(4,1,'orch.outcome','{"epochs": 24, "best_epoch": 24, "dev_accuracy": 1.0, "dev_metrics": {}, "train_loss": 0.7755116639964957, "reason": null, "busy_seconds": 1.3530995539995274, "paid_usd": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(5,2,'orch.params','{"model.rerankers.matching": false}');
INSERT INTO "trial_user_attributes" VALUES(6,2,'orch.seed','1001');
INSERT INTO "trial_user_attributes" VALUES(7,2,'orch.retry_of','null');
CREATE TABLE trial_values (
	trial_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	value FLOAT, 
	value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_value_id), 
	UNIQUE (trial_id, objective), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_values" VALUES(1,1,0,1.0,'FINITE');
CREATE TABLE trials (
	trial_id INTEGER NOT NULL, 
	number INTEGER, 
	study_id INTEGER, 
	state VARCHAR(8) NOT NULL, 
	datetime_start DATETIME, 
	datetime_complete DATETIME, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2026-12-31 07:00:02.747500','2026-12-31 07:00:04.365069');
INSERT INTO "trials" VALUES(2,1,1,'RUNNING','2026-12-31 07:00:04.397500',NULL);
CREATE TABLE version_info (
	version_info_id INTEGER NOT NULL, 
	schema_version INTEGER, 
	library_version VARCHAR(256), 
	PRIMARY KEY (version_info_id), 
	CHECK (version_info_id=1)
);
INSERT INTO "version_info" VALUES(1,12,'5.1.0');
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
COMMIT;
