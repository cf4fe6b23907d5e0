"""The names in a search's folder, besides those of its runs' folders."""

TRAIN, DEV, FINAL_TRAIN = "train.parquet", "dev.parquet", "final_train.parquet"
TABLES = (TRAIN, FINAL_TRAIN, DEV)
ANONYMISER = "anonymiser.json"
RESOURCES = "resources"  # a file for each
PARENTS = "parents"  # a checkpoint for each key that names one
PLUGINS = "plugins"  # a folder for each version that has run, by its digest
STAGED = "staged.json"  # the size and checksum of each of the files above, but for the plug-ins
MLFLOW_IDS = "mlflow_runs.json"
# Copies of what the ledger holds, read only to rebuild it. The second is in each run's folder.
SEARCH_COPY, RUN_COPY = "search.json", "run.json"

PLUGIN_TAG = "plugin."  # in a run's environment: before a plug-in's digest, whose name is the value
