import shutil
import sqlite3
from contextlib import closing
from pathlib import Path


def unpack_sample(name):
    """Makes the working folder that of a user who has this sample of tests/formats as their workspace."""
    shutil.copytree(Path(__file__).parents[1] / "formats" / name, ".", dirs_exist_ok=True)
    Path("runs").mkdir(exist_ok=True)
    shutil.move("studies", "runs")
    if Path("optuna.sql").exists():  # from format 5 the folders are the whole record
        with closing(sqlite3.connect("runs/optuna.db")) as database:
            database.executescript(Path("optuna.sql").read_text())
