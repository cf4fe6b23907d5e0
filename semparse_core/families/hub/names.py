"""A setting that names a pretrained model. Imports nothing heavy."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from semparse_core.base.errors import InputError


def _whole_path(name: str) -> str:
    """Workers start in another folder."""
    folder = Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else name


HubModel = Annotated[str, Field(min_length=1), AfterValidator(_whole_path)]


def require_extra(user: str, package: str = "transformers") -> None:
    if find_spec(package) is None:
        raise InputError(
            f'{user} needs the pretrained extra. In the project\'s folder, run: pip install ".[pretrained]"'
        )


def own_token() -> str | None:
    """This machine's token for Hugging Face: HF_TOKEN, or the one that `hf auth login` has saved."""
    if find_spec("huggingface_hub") is None:
        return os.environ.get("HF_TOKEN")
    from huggingface_hub import get_token

    return get_token()
