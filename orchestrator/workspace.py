"""Where things are kept: the workspace, and the settings that move parts of it elsewhere."""

import os
from dataclasses import dataclass
from pathlib import Path

from orchestrator.sqlite_files import sqlite_url
from semparse_core.base.addresses import Address


@dataclass(frozen=True)
class Workspace:
    home: Path
    storage: Address  # the folders of the searches and runs, which are the record
    database: Address  # the locks, and the copy for Optuna's tools
    tracking_uri: Address
    experiment_folder: str = ""
    model_schema: str = "workspace.default"  # where Unity Catalog registers models

    @classmethod
    def from_environment(cls) -> "Workspace":
        home = Path(os.environ.get("ORCH_HOME") or "runs").expanduser().resolve()
        storage = os.environ.get("ORCH_STORAGE") or str(home / "studies")
        return cls(
            home=home,
            storage=Address(storage if "://" in storage else str(Path(storage).expanduser().resolve())),
            database=Address(os.environ.get("ORCH_DATABASE") or sqlite_url(home / "optuna.db")),
            tracking_uri=Address(os.environ.get("MLFLOW_TRACKING_URI") or sqlite_url(home / "mlflow.db")),
            experiment_folder=os.environ.get("ORCH_EXPERIMENT_FOLDER", ""),
            model_schema=os.environ.get("ORCH_MODEL_SCHEMA") or cls.model_schema,
        )

    @property
    def on_databricks(self) -> bool:
        return str(self.tracking_uri).startswith("databricks")

    @property
    def owns_storage(self) -> bool:
        """Whether the storage is inside the workspace. Otherwise other people may keep their studies there too."""
        return not self.storage.scheme and Path(self.storage.reveal()).is_relative_to(self.home)

    @property
    def is_read_only(self) -> bool:
        return self.home.exists() and not os.access(self.home, os.W_OK)

    def experiment_name(self, study: str) -> str:
        """Return the name of the study's experiment in MLflow. On Databricks it must be an absolute path."""
        folder = self.experiment_folder or ("/Shared" if self.on_databricks else "")
        return f"{folder.rstrip('/')}/{study}" if folder else study

    @property
    def data_cache(self) -> Path:
        return self.home / "data"

    @property
    def artifacts(self) -> Path:
        return self.home / "artifacts"

    @property
    def ui_log_file(self) -> Path:
        return Path(os.devnull) if self.is_read_only else self.home / "logs" / "mlflow" / "ui.log"

    def studies(self) -> list[str]:
        """Return the names of the studies that were run or submitted from here."""
        return sorted({path.stem for path in (*self.home.glob("logs/*.log"), *self.home.glob("jobs/*.json"))})

    def ray_log_file(self, study: str) -> Path:
        return self.home / "logs" / "ray" / f"{study}.log"

    def log_file(self, study: str) -> Path:
        return self.home / "logs" / f"{study}.log"

    def report_file(self, study: str) -> Path:
        return self.home / "reports" / f"{study}.html"

    def plugins_file(self, study: str) -> Path:
        """Return the file that lists the study's plug-ins. It is not in the storage, to which others may write."""
        return self.home / "plugins" / f"{study}.json"

    def slurm_file(self, study: str) -> Path:
        return self.home / "slurm" / f"{study}.txt"

    def job_file(self, study: str) -> Path:
        """Return the file that says where a study that was detached from here is running."""
        return self.home / "jobs" / f"{study}.json"
