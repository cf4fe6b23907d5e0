"""Where things are kept: the workspace, and the settings that move parts of it elsewhere."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from orchestrator.addresses import Address
from orchestrator.sqlite_files import sqlite_path, sqlite_url


@dataclass(frozen=True)
class Workspace:
    home: Path
    storage: Address
    database: Address
    tracking_uri: Address
    experiment_folder: str = ""
    model_schema: str = "workspace.default"  # where Unity Catalog registers models

    @classmethod
    def from_environment(cls) -> "Workspace":
        home = Path(os.environ.get("ORCH_HOME") or "runs").expanduser().resolve()
        storage = os.environ.get("ORCH_STORAGE") or str(home / "studies")
        if not os.environ.get("ORCH_DATABASE"):
            _fetch_strayed_ledger(home / "optuna.db")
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
        """Otherwise other people's ledgers may keep their files there too."""
        return not self.storage.scheme and Path(self.storage.reveal()).is_relative_to(self.home)

    @property
    def is_read_only(self) -> bool:
        return self.home.exists() and not os.access(self.home, os.W_OK)

    def experiment_name(self, study: str) -> str:
        """Databricks takes only names that are absolute paths in its workspace."""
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
        """The names of those that were run or submitted from here."""
        return sorted({path.stem for path in (*self.home.glob("logs/*.log"), *self.home.glob("jobs/*.json"))})

    def ray_log_file(self, study: str) -> Path:
        return self.home / "logs" / "ray" / f"{study}.log"

    def log_file(self, study: str) -> Path:
        return self.home / "logs" / f"{study}.log"

    def report_file(self, study: str) -> Path:
        return self.home / "reports" / f"{study}.html"

    def plugins_file(self, study: str) -> Path:
        """Says where the study's plug-ins are. It is here and not in the storage, to which others may write."""
        return self.home / "plugins" / f"{study}.json"

    def slurm_file(self, study: str) -> Path:
        return self.home / "slurm" / f"{study}.txt"

    def job_file(self, study: str) -> Path:
        """Says where a study that was detached from here is running."""
        return self.home / "jobs" / f"{study}.json"


def _fetch_strayed_ledger(path: Path) -> None:
    """Version 1 put the path in a URL unescaped, so under a name with %20 or ? its ledger lies in another folder."""
    strayed = sqlite_path(Address(f"sqlite:///{path}"))
    if strayed and not path.exists() and strayed.is_file() and (path.parent / "logs").is_dir():
        shutil.copyfile(strayed, path.with_suffix(".partial")).replace(path)
