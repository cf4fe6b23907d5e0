"""Fetches a pretrained model, and describes one so that a checkpoint can build it again with no model hub."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer

from semparse_core.families.hub.files import unloadable
from semparse_core.neural.device_errors import is_out_of_memory

_PLAIN_WORD = re.compile(r"[\w.-]*")


@contextmanager
def fetching(key: str, name: str) -> Iterator[None]:
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        raise unloadable(key, name, str(error).splitlines()[0]) from error


def fetch_model(kind: Any, name: str) -> Any:
    """Never from a pickle, and never with the model's own code."""
    return kind.from_pretrained(name, use_safetensors=True, dtype=torch.float32, trust_remote_code=False)


def fetch_tokeniser(name: str) -> Any:
    return transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def plain_tokeniser(stored: str) -> Tokenizer:
    tokeniser = Tokenizer.from_str(stored)
    tokeniser.encode_special_tokens = True  # a user's `</s>` is text
    tokeniser.no_padding()
    tokeniser.no_truncation()
    return tokeniser


def shape_of(model: Any) -> dict[str, Any]:
    return _harmless(model.config.to_dict())


def built(kind: Any, shape: dict[str, Any]) -> Any:
    """With random weights."""
    config = transformers.AutoConfig.for_model(**_harmless(shape))
    return kind.from_config(config, dtype=torch.float32, trust_remote_code=False)


def _harmless(settings: dict[str, Any]) -> dict[str, Any]:
    """Some settings of `transformers` can name code to fetch. These hold numbers and plain words only."""

    def is_plain(value: Any) -> bool:
        if isinstance(value, dict):
            return _harmless(value) == value
        if isinstance(value, list | tuple):
            return all(map(is_plain, value))
        return not isinstance(value, str) or _PLAIN_WORD.fullmatch(value) is not None

    barred = re.compile("^_|implementation|auto_map|quantization|label|architectures|dtype|version")
    return {key: value for key, value in settings.items() if not barred.search(str(key)) and is_plain(value)}
