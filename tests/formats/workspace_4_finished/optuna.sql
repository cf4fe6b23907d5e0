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
INSERT INTO "studies" VALUES(1,'done/pets');
INSERT INTO "studies" VALUES(2,'done/pets#2');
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
INSERT INTO "study_user_attributes" VALUES(1,1,'orch.definition','{"format_version": 4, "uid": "8bc85f71", "study": "done", "dataset": "pets", "variant": null, "profile": "cpu", "created_ms": 1798940677414, "settings": {"model.family": "transformer", "model.start_from": null, "model.width": 16, "model.blocks": 1, "model.heads": 2, "model.feed_forward_ratio": 1, "model.word_dropout": 0.0, "model.norm": "pre", "model.copy": false, "model.copy_spans": false, "model.positions": "absolute", "model.phrases": 0, "model.grammar": false, "model.tree_positions": false, "model.tree_attention": false, "model.encoder": null, "model.encoder_rate": 0.05, "training.max_epochs": 32, "training.patience": 60, "training.eval_every": 8, "training.plain_sql": false, "training.synthetic_pairs": 0, "training.optimiser": "adamw", "training.learning_rate": 0.02, "training.warmup_steps": 5, "training.decay": "linear", "training.decay_rate": 0.98, "training.decay_from_epoch": 1, "training.weight_decay": 0.0, "training.label_smoothing": 0.1, "training.clip_norm": 1.0, "training.batch_size": 16, "training.bucket_batches": 8, "training.precision": "float32", "training.execution": "eager", "training.anonymise": false, "training.recombine_words": 0.0, "training.recombine_phrases": 0.0, "training.consistency": 0.0, "training.average_epochs": 0, "decoding.n_best": 5, "decoding.must_execute": false, "decoding.beam_size": 2, "decoding.length_penalty": 0.0, "decoding.max_length": null}, "space": {"model.dropout": {"min": 0.0, "max": 0.08, "step": null, "log": false}}, "protocol": {"search.sampler": "tpe", "search.pruner": "pause", "search.seed": 0, "search.holdout": 0.15, "final.train_on_dev": false}, "data_hashes": {"train": "d5da3d283616425c", "dev": "4f53cda18c2baa0c", "test": "b6e9b759e95ca96f"}, "held_out": 10, "objectives": [{"name": "accuracy", "maximise": true, "is_cost": false}], "train_fraction": 1.0, "anonymised": false, "parent_hashes": {}, "plugin_model": null, "language": "sexpr", "held_out_by": "question", "dev_is_new_to_parents": true, "has_context": false, "context_is_question": false, "hub_revisions": {}, "recipe": "b93bb481ce4b24ac", "database_file": null, "reads_values": false, "skip_columns": [], "round": 1, "earlier_parts": {"test": [], "others": []}, "other_results": [], "ledger_file": "/tmp/sample/finished/runs/optuna.db", "former_values": {}, "replaces": [], "inferred": false}');
INSERT INTO "study_user_attributes" VALUES(2,1,'orch.handover','null');
INSERT INTO "study_user_attributes" VALUES(3,1,'orch.final_seeds','1');
INSERT INTO "study_user_attributes" VALUES(4,1,'orch.winner','null');
INSERT INTO "study_user_attributes" VALUES(5,1,'orch.settled','1');
INSERT INTO "study_user_attributes" VALUES(6,1,'orch.later.final-0-seed-1','{"role": "final", "number": 0, "seed": 1, "params": {"model.dropout": 0.05886}, "started_ms": 1798940677933, "state": "complete", "ended_ms": 1798940678757, "epochs": 32, "best_epoch": null, "dev_accuracy": null, "dev_metrics": {}, "test": {"examples": 13, "accuracy": 0.8461538461538461, "string_accuracy": 0.8461538461538461, "renamed_accuracy": 0.8461538461538461}, "named_tests": {}, "reason": null, "busy_seconds": 0.7816112320001594, "overrides": {"training.max_epochs": 32}, "retry_of": null, "members": 0, "train_loss": 0.7247892096262007, "paid_usd": 0.0, "paused": false, "earlier_scorings": 0}');
INSERT INTO "study_user_attributes" VALUES(7,2,'orch.definition','{"format_version": 4, "uid": "eaea441c", "study": "done", "dataset": "pets", "variant": null, "profile": "cpu", "created_ms": 1798940678883, "settings": {"model.family": "transformer", "model.start_from": null, "model.width": 16, "model.blocks": 1, "model.heads": 2, "model.feed_forward_ratio": 1, "model.word_dropout": 0.0, "model.norm": "pre", "model.copy": false, "model.copy_spans": false, "model.positions": "absolute", "model.phrases": 0, "model.grammar": false, "model.tree_positions": false, "model.tree_attention": false, "model.encoder": null, "model.encoder_rate": 0.05, "training.max_epochs": 32, "training.patience": 60, "training.eval_every": 8, "training.plain_sql": false, "training.synthetic_pairs": 0, "training.optimiser": "adamw", "training.learning_rate": 0.02, "training.warmup_steps": 5, "training.decay": "linear", "training.decay_rate": 0.98, "training.decay_from_epoch": 1, "training.weight_decay": 0.0, "training.label_smoothing": 0.1, "training.clip_norm": 1.0, "training.batch_size": 16, "training.bucket_batches": 8, "training.precision": "float32", "training.execution": "eager", "training.anonymise": false, "training.recombine_words": 0.0, "training.recombine_phrases": 0.0, "training.consistency": 0.0, "training.average_epochs": 0, "decoding.n_best": 5, "decoding.must_execute": false, "decoding.beam_size": 2, "decoding.length_penalty": 0.0, "decoding.max_length": null}, "space": {"model.dropout": {"min": 0.0, "max": 0.08, "step": null, "log": false}}, "protocol": {"search.sampler": "tpe", "search.pruner": "pause", "search.seed": 0, "search.holdout": 0.15, "final.train_on_dev": false}, "data_hashes": {"train": "27405ce712d9d128", "dev": "4f53cda18c2baa0c", "test": "b6e9b759e95ca96f"}, "held_out": 12, "objectives": [{"name": "accuracy", "maximise": true, "is_cost": false}], "train_fraction": 1.0, "anonymised": false, "parent_hashes": {}, "plugin_model": null, "language": "sexpr", "held_out_by": "question", "dev_is_new_to_parents": true, "has_context": false, "context_is_question": false, "hub_revisions": {}, "recipe": "b93bb481ce4b24ac", "database_file": null, "reads_values": false, "skip_columns": [], "round": 2, "earlier_parts": {"test": ["e71d327e9afa", "63d3ac00cb06", "c77a13fef9af", "3fad1dffc29d", "1ceffa86cb62", "3c5b18eb042a", "86f00b181530", "a0f315d87e0e", "a7988a69e86d", "d7afe239cd4c", "a30598b72189", "bd8eaddb1e0c", "42f6086a777a"], "others": ["b60ad4cfb41b", "c2b3af5bf96e", "9df5739e3906", "f23e82cd004c", "a8160e78898f", "1f0b15803b4a", "3f507f9dbfbc", "9d141ccf4c86", "3e6ed33f9139", "c9253e9f9074", "857ee8c25662", "f9bb5a2c8685", "b725772719db", "3f8a43517a94", "865a5324e181", "24e7c2b2602e", "796d495ee8d8", "a87e3f247ceb", "e3daec373971", "6a057256ddd3", "667b8f44e469", "0e1f35488292", "85f9165a1ad1", "a5740c590d23", "87e369d6c756", "6a489cc845ba", "cce5bfdd14cc", "b2d2389900be", "4bc898792ab6", "3ab52c391c90", "b0d6eb1f38e1", "008e41818969", "e714a9031cea", "8b075a247b53", "34edb500e5da", "b7a314c0e93d", "f90c17bc8bd7", "ab3ac179364f", "48435fdc650b", "97e948455f7e", "8f83f53e155c", "25a47c2ffc3e", "377ffcc873e6", "8c259c42ca8b", "3871530bb152", "37eff1de4cae", "5ffb4d6de993", "ed92dc7469a0", "ab9ceb234287", "938917e7bc0f", "e5e751dabdb0", "00e6d1c3cca7", "7cab87dba357", "31176de0c9c1", "f803ed4f2b01", "b1512a8f35f6", "2946ba498692", "4ffa5cb68ed9", "b0297012860c", "170cd7addfcf", "38d92c22c6a2", "ee1fd48c469a", "4d42f25cca46", "fcd447471fac", "75ca5a38a826", "b18e356eb26e", "4e642bad57f5", "e2439afc4188", "3fb141cc14b1"]}, "other_results": [], "ledger_file": "/tmp/sample/finished/runs/optuna.db", "former_values": {}, "replaces": [], "inferred": false}');
INSERT INTO "study_user_attributes" VALUES(8,2,'orch.later.rerun-1-seed-501','{"role": "rerun", "number": 1, "seed": 501, "params": {"model.dropout": 0.05699}, "started_ms": 1798940680672, "state": "complete", "ended_ms": 1798940681207, "epochs": 32, "best_epoch": 32, "dev_accuracy": 0.08333333333333333, "dev_metrics": {}, "test": null, "named_tests": {}, "reason": null, "busy_seconds": 0.48943757100005314, "overrides": {}, "retry_of": null, "members": 0, "train_loss": 0.7684813803814827, "paid_usd": 0.0, "paused": false, "earlier_scorings": 0}');
INSERT INTO "study_user_attributes" VALUES(9,2,'orch.handover','{"challenger": "final-1-seed-1", "holder_round": 1, "holder": "final-0-seed-1", "metric": "accuracy", "examples": 13, "challenger_score": 0.9230769230769231, "holder_score": 0.8461538461538461, "is_won": true}');
INSERT INTO "study_user_attributes" VALUES(10,2,'orch.final_seeds','2');
INSERT INTO "study_user_attributes" VALUES(11,2,'orch.winner','1');
INSERT INTO "study_user_attributes" VALUES(12,2,'orch.settled','3');
INSERT INTO "study_user_attributes" VALUES(13,2,'orch.later.final-1-seed-1','{"role": "final", "number": 1, "seed": 1, "params": {"model.dropout": 0.05699}, "started_ms": 1798940681223, "state": "complete", "ended_ms": 1798940681695, "epochs": 32, "best_epoch": null, "dev_accuracy": null, "dev_metrics": {}, "test": {"examples": 13, "accuracy": 0.9230769230769231, "string_accuracy": 0.9230769230769231, "renamed_accuracy": 0.9230769230769231}, "named_tests": {}, "reason": null, "busy_seconds": 0.4466495929998473, "overrides": {"training.max_epochs": 32}, "retry_of": null, "members": 0, "train_loss": 0.6893741285443631, "paid_usd": 0.0, "paused": false, "earlier_scorings": 0}');
INSERT INTO "study_user_attributes" VALUES(14,2,'orch.later.final-1-seed-2','{"role": "final", "number": 1, "seed": 2, "params": {"model.dropout": 0.05699}, "started_ms": 1798940681700, "state": "complete", "ended_ms": 1798940682171, "epochs": 32, "best_epoch": null, "dev_accuracy": null, "dev_metrics": {}, "test": {"examples": 13, "accuracy": 1.0, "string_accuracy": 1.0, "renamed_accuracy": 1.0}, "named_tests": {}, "reason": null, "busy_seconds": 0.44594044399991617, "overrides": {"training.max_epochs": 32}, "retry_of": null, "members": 0, "train_loss": 0.7286052651886069, "paid_usd": 0.0, "paused": false, "earlier_scorings": 0}');
INSERT INTO "study_user_attributes" VALUES(15,2,'orch.later.ensemble-1-seed-2','{"role": "ensemble", "number": 1, "seed": 0, "params": {"model.dropout": 0.05699}, "started_ms": 1798940682175, "state": "complete", "ended_ms": 1798940682213, "epochs": 0, "best_epoch": null, "dev_accuracy": null, "dev_metrics": {}, "test": {"examples": 13, "accuracy": 1.0, "string_accuracy": 1.0, "renamed_accuracy": 1.0}, "named_tests": {}, "reason": null, "busy_seconds": 0.019635601000118186, "overrides": {"training.max_epochs": 32}, "retry_of": null, "members": 2, "train_loss": null, "paid_usd": 0.0, "paused": false, "earlier_scorings": 0}');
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
INSERT INTO "trial_intermediate_values" VALUES(1,1,8,0.0,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(2,1,16,0.0,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(3,1,24,0.2,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(4,1,32,0.3,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(5,2,8,0.0,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(6,3,8,0.0,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(7,2,16,8.33333333333333287074e-02,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(8,4,8,0.0,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(9,3,16,0.0,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(10,2,24,0.25,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(11,2,32,0.5,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(12,3,24,5.8333333333333337034e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(13,3,32,6.66666666666666629659e-01,'FINITE');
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
INSERT INTO "trial_params" VALUES(2,2,'model.dropout',0.05886,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 0.08, "log": false}}');
INSERT INTO "trial_params" VALUES(3,3,'model.dropout',0.05699,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 0.08, "log": false}}');
INSERT INTO "trial_params" VALUES(4,4,'model.dropout',0.02088,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 0.08, "log": false}}');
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
INSERT INTO "trial_user_attributes" VALUES(4,1,'orch.outcome','{"epochs": 32, "best_epoch": 32, "dev_accuracy": 0.3, "dev_metrics": {}, "train_loss": 0.8526879113641336, "reason": null, "busy_seconds": 0.3846702449998247, "paid_usd": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(5,2,'orch.params','{"model.dropout": 0.05886}');
INSERT INTO "trial_user_attributes" VALUES(6,2,'orch.seed','1000');
INSERT INTO "trial_user_attributes" VALUES(7,2,'orch.retry_of','null');
INSERT INTO "trial_user_attributes" VALUES(8,2,'orch.paused','false');
INSERT INTO "trial_user_attributes" VALUES(9,3,'orch.params','{"model.dropout": 0.05699}');
INSERT INTO "trial_user_attributes" VALUES(10,3,'orch.seed','1001');
INSERT INTO "trial_user_attributes" VALUES(11,3,'orch.retry_of','null');
INSERT INTO "trial_user_attributes" VALUES(12,3,'orch.paused','false');
INSERT INTO "trial_user_attributes" VALUES(13,4,'orch.params','{"model.dropout": 0.02088}');
INSERT INTO "trial_user_attributes" VALUES(14,4,'orch.seed','1002');
INSERT INTO "trial_user_attributes" VALUES(15,4,'orch.retry_of','null');
INSERT INTO "trial_user_attributes" VALUES(16,4,'orch.paused','{"epochs": 8, "best_epoch": 8, "dev_accuracy": 0.0, "dev_metrics": {}, "train_loss": 1.1553449914810505, "reason": null, "busy_seconds": 0.15562169700001505, "paid_usd": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(17,2,'orch.outcome','{"epochs": 32, "best_epoch": 32, "dev_accuracy": 0.5, "dev_metrics": {}, "train_loss": 0.7608480899891955, "reason": null, "busy_seconds": 0.6149304749999374, "paid_usd": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(18,3,'orch.outcome','{"epochs": 32, "best_epoch": 32, "dev_accuracy": 0.6666666666666666, "dev_metrics": {}, "train_loss": 0.7236372278091755, "reason": null, "busy_seconds": 0.5938777809997191, "paid_usd": 0.0}');
INSERT INTO "trial_user_attributes" VALUES(19,4,'orch.outcome','{"epochs": 8, "best_epoch": 8, "dev_accuracy": 0.0, "dev_metrics": {}, "train_loss": 1.1553449914810505, "reason": null, "busy_seconds": 0.15562169700001505, "paid_usd": 0.0}');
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
INSERT INTO "trial_values" VALUES(1,1,0,0.3,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,0.5,'FINITE');
INSERT INTO "trial_values" VALUES(3,3,0,6.66666666666666629659e-01,'FINITE');
INSERT INTO "trial_values" VALUES(4,4,0,0.0,'FINITE');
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
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2027-01-03 01:44:37.444500','2027-01-03 01:44:37.912307');
INSERT INTO "trials" VALUES(2,0,2,'COMPLETE','2027-01-03 01:44:38.923500','2027-01-03 01:44:40.337783');
INSERT INTO "trials" VALUES(3,1,2,'COMPLETE','2027-01-03 01:44:39.183500','2027-01-03 01:44:40.653729');
INSERT INTO "trials" VALUES(4,2,2,'PRUNED','2027-01-03 01:44:39.665500','2027-01-03 01:44:40.662746');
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
