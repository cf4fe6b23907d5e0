"""The names of the files in a search's folder, which is STUDY/DATASET[/VARIANT]/UID within the storage.

It also has a folder for each run. There the driver writes RUN_RECORD, and the run's worker writes the rest.
"""

import re

SEARCH_RECORD = "search.json"  # the search's definition, and its choice of a winner
RUN_RECORD = "run.json"  # what the driver decided about a run: its settings, its seed and its state
RUN_KEY = re.compile(r"trial-\d+|(?:rerun|final|ensemble)-\d+-seed-\d+")  # the name of a run's folder

# What the runs read.
TRAIN, DEV, FINAL_TRAIN = "train.parquet", "dev.parquet", "final_train.parquet"
TABLES = (TRAIN, FINAL_TRAIN, DEV)
ANONYMISER = "anonymiser.json"
RESOURCES = "resources"  # a file for each
PARENTS = "parents"  # a checkpoint for each key that names one
PLUGINS = "plugins"  # a folder for each version that has run, by its digest
STAGED = "staged.json"  # the size and checksum of each of the files above, except the plug-ins

GOLD_ANSWERS = "gold_answers.json"  # their digests, where the search has no copy of its database

# These can be deleted, and are written again.
INDEX = "index.json"  # a cache of the runs that are not training
MLFLOW_IDS = "mlflow_runs.json"

PLUGIN_TAG = "plugin."  # in a run's environment, it comes before a plug-in's digest; the value is the plug-in's name
