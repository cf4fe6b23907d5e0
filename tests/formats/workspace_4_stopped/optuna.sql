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
INSERT INTO "studies" VALUES(1,'paused/pets');
INSERT INTO "studies" VALUES(2,'finals/pets');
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
INSERT INTO "study_directions" VALUES(2,'MAXIMIZE',2,0);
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
INSERT INTO "study_user_attributes" VALUES(1,1,'orch.definition','{"format_version": 4, "uid": "1069927c", "study": "paused", "dataset": "pets", "variant": null, "profile": "cpu", "created_ms": 1798940672090, "settings": {"model.family": "transformer", "model.start_from": null, "model.width": 16, "model.blocks": 1, "model.heads": 2, "model.feed_forward_ratio": 1, "model.word_dropout": 0.0, "model.norm": "pre", "model.copy": false, "model.copy_spans": false, "model.positions": "absolute", "model.phrases": 0, "model.grammar": false, "model.tree_positions": false, "model.tree_attention": false, "model.encoder": null, "model.encoder_rate": 0.05, "training.max_epochs": 32, "training.patience": 60, "training.eval_every": 8, "training.plain_sql": false, "training.synthetic_pairs": 0, "training.optimiser": "adamw", "training.learning_rate": 0.02, "training.warmup_steps": 5, "training.decay": "linear", "training.decay_rate": 0.98, "training.decay_from_epoch": 1, "training.weight_decay": 0.0, "training.label_smoothing": 0.1, "training.clip_norm": 1.0, "training.batch_size": 16, "training.bucket_batches": 8, "training.precision": "float32", "training.execution": "eager", "training.anonymise": false, "training.recombine_words": 0.0, "training.recombine_phrases": 0.0, "training.consistency": 0.0, "training.average_epochs": 0, "decoding.n_best": 5, "decoding.must_execute": false, "decoding.beam_size": 2, "decoding.length_penalty": 0.0, "decoding.max_length": null}, "space": {"model.dropout": {"min": 0.0, "max": 0.08, "step": null, "log": false}}, "protocol": {"search.sampler": "tpe", "search.pruner": "pause", "search.seed": 0, "search.holdout": 0.15, "final.train_on_dev": false}, "data_hashes": {"train": "27405ce712d9d128", "dev": "4f53cda18c2baa0c", "test": "b6e9b759e95ca96f"}, "held_out": 12, "objectives": [{"name": "accuracy", "maximise": true, "is_cost": false}], "train_fraction": 1.0, "anonymised": false, "parent_hashes": {}, "plugin_model": null, "language": "sexpr", "held_out_by": "question", "dev_is_new_to_parents": true, "has_context": false, "context_is_question": false, "hub_revisions": {}, "recipe": "65f2a0e6e1402eca", "database_file": null, "reads_values": false, "skip_columns": [], "round": 1, "earlier_parts": {"test": [], "others": []}, "other_results": [], "ledger_file": "/tmp/sample/stopped/runs/optuna.db", "former_values": {}, "replaces": [], "inferred": false}');
INSERT INTO "study_user_attributes" VALUES(2,2,'orch.definition','{"format_version": 4, "uid": "e99a4dda", "study": "finals", "dataset": "pets", "variant": null, "profile": "cpu", "created_ms": 1798940674654, "settings": {"model.family": "transformer", "model.start_from": null, "model.width": 16, "model.blocks": 1, "model.heads": 2, "model.feed_forward_ratio": 1, "model.word_dropout": 0.0, "model.norm": "pre", "model.copy": false, "model.copy_spans": false, "model.positions": "absolute", "model.phrases": 0, "model.grammar": false, "model.tree_positions": false, "model.tree_attention": false, "model.encoder": null, "model.encoder_rate": 0.05, "training.max_epochs": 32, "training.patience": 60, "training.eval_every": 8, "training.plain_sql": false, "training.synthetic_pairs": 0, "training.optimiser": "adamw", "training.learning_rate": 0.02, "training.warmup_steps": 5, "training.decay": "linear", "training.decay_rate": 0.98, "training.decay_from_epoch": 1, "training.weight_decay": 0.0, "training.label_smoothing": 0.1, "training.clip_norm": 1.0, "training.batch_size": 16, "training.bucket_batches": 8, "training.precision": "float32", "training.execution": "eager", "training.anonymise": false, "training.recombine_words": 0.0, "training.recombine_phrases": 0.0, "training.consistency": 0.0, "training.average_epochs": 0, "decoding.n_best": 5, "decoding.must_execute": false, "decoding.beam_size": 2, "decoding.length_penalty": 0.0, "decoding.max_length": null}, "space": {"model.dropout": {"min": 0.0, "max": 0.08, "step": null, "log": false}}, "protocol": {"search.sampler": "tpe", "search.pruner": "pause", "search.seed": 0, "search.holdout": 0.15, "final.train_on_dev": false}, "data_hashes": {"train": "27405ce712d9d128", "dev": "4f53cda18c2baa0c", "test": "b6e9b759e95ca96f"}, "held_out": 12, "objectives": [{"name": "accuracy", "maximise": true, "is_cost": false}], "train_fraction": 1.0, "anonymised": false, "parent_hashes": {}, "plugin_model": null, "language": "sexpr", "held_out_by": "question", "dev_is_new_to_parents": true, "has_context": false, "context_is_question": false, "hub_revisions": {}, "recipe": "8380c392d5955126", "database_file": null, "reads_values": false, "skip_columns": [], "round": 1, "earlier_parts": {"test": [], "others": []}, "other_results": [], "ledger_file": "/tmp/sample/stopped/runs/optuna.db", "former_values": {}, "replaces": [], "inferred": false}');
INSERT INTO "study_user_attributes" VALUES(3,2,'orch.handover','null');
INSERT INTO "study_user_attributes" VALUES(4,2,'orch.final_seeds','2');
INSERT INTO "study_user_attributes" VALUES(5,2,'orch.winner','null');
INSERT INTO "study_user_attributes" VALUES(6,2,'orch.settled','1');
INSERT INTO "study_user_attributes" VALUES(7,2,'orch.later.final-0-seed-1','{"role": "final", "number": 0, "seed": 1, "params": {"model.dropout": 0.05886}, "started_ms": 1798940675842, "state": "complete", "ended_ms": 1798940676478, "epochs": 32, "best_epoch": null, "dev_accuracy": null, "dev_metrics": {}, "test": {"examples": 13, "accuracy": 0.9230769230769231, "string_accuracy": 0.9230769230769231, "renamed_accuracy": 0.9230769230769231}, "named_tests": {}, "reason": null, "busy_seconds": 0.4833866289998241, "overrides": {"training.max_epochs": 32}, "retry_of": null, "members": 0, "train_loss": 0.6935450859658833, "paid_usd": 0.0, "paused": false, "earlier_scorings": 0}');
INSERT INTO "study_user_attributes" VALUES(8,2,'orch.later.final-0-seed-2','{"role": "final", "number": 0, "seed": 2, "params": {"model.dropout": 0.05886}, "started_ms": 1798940676514, "state": "running", "ended_ms": null, "epochs": 0, "best_epoch": null, "dev_accuracy": null, "dev_metrics": {}, "test": null, "named_tests": {}, "reason": null, "busy_seconds": 0.0, "overrides": {"training.max_epochs": 32}, "retry_of": null, "members": 0, "train_loss": null, "paid_usd": 0.0, "paused": false, "earlier_scorings": 0}');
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
INSERT INTO "trial_intermediate_values" VALUES(1,2,8,0.0,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(2,3,8,0.0,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(3,4,8,0.0,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(4,4,16,8.33333333333333287074e-02,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(5,4,24,0.25,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(6,4,32,0.5,'FINITE');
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
INSERT INTO "trial_params" VALUES(1,1,'model.dropout',0.05886,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 0.08, "log": false}}');
INSERT INTO "trial_params" VALUES(2,2,'model.dropout',0.05699,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 0.08, "log": false}}');
INSERT INTO "trial_params" VALUES(3,3,'model.dropout',0.02088,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 0.08, "log": false}}');
INSERT INTO "trial_params" VALUES(4,4,'model.dropout',0.05886,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 0.08, "log": false}}');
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
INSERT INTO "trial_user_attributes" VALUES(1,1,'orch.params','{"model.dropout": 0.05886}');
INSERT INTO "trial_user_attributes" VALUES(2,1,'orch.seed','1000');
INSERT INTO "trial_user_attributes" VALUES(3,1,'orch.retry_of','null');
INSERT INTO "trial_user_attributes" VALUES(4,1,'orch.outcome','{"epochs": 0, "best_epoch": null, "dev_accuracy": null, "dev_metrics": {}, "train_loss": null, "reason": "the loss became NaN in epoch 1", "busy_seconds": 0.0, "paid_usd": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(5,2,'orch.params','{"model.dropout": 0.05699}');
INSERT INTO "trial_user_attributes" VALUES(6,2,'orch.seed','1001');
INSERT INTO "trial_user_attributes" VALUES(7,2,'orch.retry_of','null');
INSERT INTO "trial_user_attributes" VALUES(8,2,'orch.paused','false');
INSERT INTO "trial_user_attributes" VALUES(9,3,'orch.params','{"model.dropout": 0.02088}');
INSERT INTO "trial_user_attributes" VALUES(10,3,'orch.seed','1002');
INSERT INTO "trial_user_attributes" VALUES(11,3,'orch.retry_of','null');
INSERT INTO "trial_user_attributes" VALUES(12,3,'orch.paused','{"epochs": 8, "best_epoch": 8, "dev_accuracy": 0.0, "dev_metrics": {}, "train_loss": 1.1553449914810505, "reason": null, "busy_seconds": 0.15188486900001408, "paid_usd": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(13,4,'orch.params','{"model.dropout": 0.05886}');
INSERT INTO "trial_user_attributes" VALUES(14,4,'orch.seed','1000');
INSERT INTO "trial_user_attributes" VALUES(15,4,'orch.retry_of','null');
INSERT INTO "trial_user_attributes" VALUES(16,4,'orch.outcome','{"epochs": 32, "best_epoch": 32, "dev_accuracy": 0.5, "dev_metrics": {}, "train_loss": 0.7608480899891955, "reason": null, "busy_seconds": 0.583515916999886, "paid_usd": 0.0}');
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
INSERT INTO "trial_values" VALUES(1,4,0,0.5,'FINITE');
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
INSERT INTO "trials" VALUES(1,0,1,'FAIL','2027-01-03 01:44:32.344500','2027-01-03 01:44:32.387691');
INSERT INTO "trials" VALUES(2,1,1,'RUNNING','2027-01-03 01:44:32.474500',NULL);
INSERT INTO "trials" VALUES(3,2,1,'RUNNING','2027-01-03 01:44:34.289500',NULL);
INSERT INTO "trials" VALUES(4,0,2,'COMPLETE','2027-01-03 01:44:34.737500','2027-01-03 01:44:35.724575');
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
