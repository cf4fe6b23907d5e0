"""The copies of a study in MLflow and in Optuna's database, which are made from its folders and can be made again.

Start with sync.py, which makes a pass over a study. replay.py writes to MLflow what contents.py and listing.py
describe, views.py lays out its pages, and optuna_copy.py writes to Optuna. No other package imports MLflow.
"""

import os

# Set before any module here imports MLflow, and inherited by the processes that they start.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
# MLflow's own retries last minutes. A later pass retries instead.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
