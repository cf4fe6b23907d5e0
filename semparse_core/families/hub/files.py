"""Whether a name or a folder holds a model that can be fine-tuned, told from its list of files and its settings."""

import json
from collections.abc import Collection
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import HFValidationError

from semparse_core.base.errors import InputError, NotChecked

_SETTINGS = "config.json"
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")


def unloadable(key: str, name: str, cause: str) -> InputError:
    return InputError(
        f"{key} '{name}' cannot be loaded: {cause}\n"
        "Give a model with safetensors weights, by its name on Hugging Face or as a folder that every node has."
    )


def check_files(key: str, name: str, kinds: Collection[str]) -> None:
    """Downloads no weights."""
    folder = Path(name)
    settings = folder / _SETTINGS if folder.is_dir() else _settings_from_hub(key, name)
    try:
        kind = json.loads(settings.read_bytes()).get("model_type")
    except (OSError, ValueError, AttributeError):
        raise unloadable(key, name, f"it has no readable {_SETTINGS}") from None
    if kinds and kind not in kinds:
        raise unloadable(key, name, f"it is another kind of model, {kind}")
    if folder.is_dir() and not any((folder / weights).exists() for weights in _WEIGHTS):
        raise unloadable(key, name, f"it has no {_WEIGHTS[0]}")


def _settings_from_hub(key: str, name: str) -> Path:
    try:
        if isinstance(cached := huggingface_hub.try_to_load_from_cache(name, _SETTINGS), str):
            return Path(cached)
        # This asks once, where a download would retry for half a minute.
        has_weights = any(huggingface_hub.file_exists(name, weights) for weights in _WEIGHTS)
        if not huggingface_hub.file_exists(name, _SETTINGS):
            raise unloadable(key, name, "there is no such folder, and no such model on Hugging Face")
        if not has_weights:
            raise unloadable(key, name, f"it has no {_WEIGHTS[0]}")
        return Path(huggingface_hub.hf_hub_download(name, _SETTINGS))
    except HFValidationError:
        raise unloadable(key, name, "there is no such folder") from None
    except InputError:
        raise
    except Exception as error:  # the hub's client has many kinds for a network that is down
        raise NotChecked(
            f"{key} '{name}' was not checked, since Hugging Face did not answer ({type(error).__name__})."
        ) from None
