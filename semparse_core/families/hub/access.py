"""Finds a model's revision on Hugging Face or in a folder, and explains what goes wrong. It needs no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from semparse_core.base.errors import InputError, Unavailable

_SETTINGS = "config.json"
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
_NEEDED = ["*.json", "model*.safetensors", "*.txt", "*.model", "*.jinja"]
_NO_CONNECTION = (ConnectionError, TimeoutError, errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled)


def unloadable(key: str, name: str, cause: str) -> InputError:
    return InputError(
        f"{key} '{name}' cannot be loaded: {cause}\n"
        "Give a model with safetensors weights, by its name on Hugging Face or as a folder that every node has."
    )


@contextmanager
def explaining_failure(key: str, name: str) -> Iterator[None]:
    """Turn an error in the block into Unavailable if the hub is down, or InputError if the model is at fault."""
    try:
        yield
    except (InputError, Unavailable, MemoryError):
        raise
    except Exception as error:
        raise _explained(key, name, error) from error


def current_revision(key: str, name: str) -> str | None:
    """Return the commit that a model's name stands for, or None for a folder.

    This also checks that the model has weights, but downloads none. `key` is the setting that names it, for messages.
    """
    if (folder := Path(name)).is_dir():
        if not (folder / _SETTINGS).is_file():
            raise unloadable(key, name, f"it has no readable {_SETTINGS}")
        if not any((folder / weights).exists() for weights in _WEIGHTS):
            raise unloadable(key, name, f"it has no {_WEIGHTS[0]}")
        return None
    try:
        with explaining_failure(key, name):
            # These ask once, where a download would retry for half a minute.
            metadata = huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(name, _SETTINGS))
            if not any(huggingface_hub.file_exists(name, weights) for weights in _WEIGHTS):
                raise unloadable(key, name, f"it has no {_WEIGHTS[0]}")
            return metadata.commit_hash
    except Unavailable:
        if isinstance(cached := huggingface_hub.try_to_load_from_cache(name, _SETTINGS), str):
            return Path(cached).parent.name
        raise


def download(key: str, name: str) -> None:
    """Download a model into Hugging Face's cache, for a machine that shares it and cannot reach the hub."""
    if current_revision(key, name):
        with explaining_failure(key, name):
            huggingface_hub.snapshot_download(name, allow_patterns=_NEEDED, ignore_patterns="*/*")


def nearest_source(name: str, revision: str | None) -> str:
    """Return the revision's folder if the cache holds all of it, so that loading asks no hub, or else the name."""
    if revision is None:
        return name
    paths = [
        huggingface_hub.try_to_load_from_cache(name, file, revision=revision)
        for file in (_SETTINGS, _WEIGHTS[0], "tokenizer.json")
    ]
    return str(Path(paths[0]).parent) if all(isinstance(path, str) for path in paths) else name


def _explained(key: str, name: str, error: BaseException) -> Exception:
    causes = list(_causes(error))
    if any(isinstance(cause, errors.GatedRepoError) for cause in causes):
        return InputError(
            f"{key} '{name}' is a gated model. Accept its terms on its page at Hugging Face, "
            "and set HF_TOKEN to your access token where you launch the study."
        )
    if any(isinstance(cause, errors.RepositoryNotFoundError | errors.HFValidationError) for cause in causes):
        missing = "there is no such folder, and no such model on Hugging Face. A private one needs HF_TOKEN"
        return unloadable(key, name, missing)
    statuses = [cause.response.status_code for cause in causes if isinstance(cause, errors.HfHubHTTPError)]
    is_overloaded = any(
        status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS for status in statuses
    )
    if is_overloaded or (not statuses and any(map(_is_a_network_error, causes))):
        detail = statuses[0] if statuses else type(error).__name__
        return Unavailable(f"Hugging Face did not answer for {key} '{name}' ({detail})")
    return unloadable(key, name, next(iter(str(error).strip().splitlines()), type(error).__name__))


def _is_a_network_error(error: BaseException) -> bool:
    # The hub's HTTP library changes between its releases, so its errors are recognised by their module's name.
    return isinstance(error, _NO_CONNECTION) or type(error).__module__.startswith(("httpx", "httpcore"))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error and the chain of its causes, since `transformers` wraps the hub's errors in an OSError."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
