"""Which code, packages and machine produced a run."""

import hashlib
import platform
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from orchestrator.version import VERSION

OWN_PACKAGES = ("orchestrator", "semparse_core")
CORE_DEPENDENCIES = (
    "torch",
    "numpy",
    "pyarrow",
    "pydantic",
    "safetensors",
    "pyspellchecker",
    "scipy",
    "snowballstemmer",
    "sqlglot",
    "text2num",
    "jsonschema",
    "referencing",
    "pooch",
    "platformdirs",
)
ROOT = Path(__file__).parents[1]


@cache
def code_version() -> dict[str, str]:
    """Return orch's version, a hash of its source, and its git commit if it has one.

    The hash identifies the code even where it is uncommitted or came from a wheel.
    """
    digest = hashlib.sha256()
    for path in sorted(path for package in OWN_PACKAGES for path in (ROOT / package).rglob("*")):
        if path.suffix in (".py", ".c", ".h"):
            digest.update(path.read_bytes())
    version = {"code.version": VERSION, "code.hash": digest.hexdigest()[:16]}
    if (ROOT / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            version["code.commit"] = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    return version


def package_versions(family_packages: Iterable[str] = ()) -> dict[str, str]:
    names = (*CORE_DEPENDENCIES, "ray", "optuna", "mlflow", *family_packages)
    return {"python": platform.python_version(), **{name: _installed_version(name) for name in names}}


def requirements(family_packages: Iterable[str]) -> list[str]:
    """Return pip's requirements for a parser, pinned to the installed versions.

    A package that is not installed here, as on a head node, is left unpinned.
    """
    versions = {name: _installed_version(name).partition("+")[0] for name in (*CORE_DEPENDENCIES, *family_packages)}
    return [name if version == "missing" else f"{name}=={version}" for name, version in versions.items()]


@cache
def _installed_version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "missing"
