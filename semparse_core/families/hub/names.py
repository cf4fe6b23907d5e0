"""The type of a setting that names a pretrained model, and checks that import nothing heavy."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from semparse_core.base.errors import InputError


def _absolute_if_folder(name: str) -> str:
    """Make a folder's path absolute, since workers start in another directory."""
    folder = Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else name


HubModel = Annotated[str, Field(min_length=1), AfterValidator(_absolute_if_folder)]


def require_extra(needed_by: str, package: str = "transformers") -> None:
    """Raise InputError, with the command that installs it, if a package of the `pretrained` extra is missing."""
    if find_spec(package) is None:
        raise InputError(
            f'{needed_by} needs the pretrained extra. In the project\'s folder, run: pip install ".[pretrained]"'
        )


def own_token() -> str | None:
    """Return this machine's token for Hugging Face: HF_TOKEN, or the one that `hf auth login` has saved."""
    if find_spec("huggingface_hub") is None:
        return os.environ.get("HF_TOKEN")
    from huggingface_hub import get_token

    return get_token()
