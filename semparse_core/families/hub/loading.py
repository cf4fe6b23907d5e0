"""Fetches a pretrained model, and describes one so that a checkpoint can build it again with no model hub."""

import copy
import re
from collections.abc import Mapping
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer

from semparse_core.base.errors import InputError
from semparse_core.families.hub.access import explaining_failure, nearest_source
from semparse_core.neural.device_errors import is_out_of_memory

_LARGE_MODEL = 10**9  # weights
_PLAIN_WORD = re.compile(r"[\w.-]*")


def fetch_model(
    kind: Any, key: str, name: str, revision: str | None, settings: Any, dtype: torch.dtype = torch.float32
) -> Any:
    """Load a model with the `transformers` class `kind`. It never reads a pickle, or runs code from the model."""
    try:
        with explaining_failure(key, name):
            return kind.from_pretrained(
                nearest_source(name, revision),
                revision=revision,
                config=settings,
                dtype=dtype,
                use_safetensors=True,
                trust_remote_code=False,
            )
    except InputError as error:
        if error.__cause__ and is_out_of_memory(error.__cause__):
            raise error.__cause__ from None
        raise


def generator_kind(is_encoder_decoder: bool) -> Any:
    return transformers.AutoModelForSeq2SeqLM if is_encoder_decoder else transformers.AutoModelForCausalLM


def weight_type(settings: Any, device: str) -> torch.dtype:
    """Return the type in which to hold weights that are not trained.

    A large model gets half precision, to save memory. A small one stays in float32, which is quicker on a CPU.
    """
    with torch.device("meta"):
        model = generator_kind(settings.is_encoder_decoder).from_config(
            copy.deepcopy(settings), trust_remote_code=False
        )
    if model.num_parameters() < _LARGE_MODEL:
        return torch.float32
    is_old_card = device.startswith("cuda") and not torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.float16 if is_old_card else torch.bfloat16


def most_positions(shape: Mapping[str, Any]) -> int | None:
    """Return how many pieces the model can read, or None for one like T5 or Mamba, which has no limit.

    A model that also reads images, such as Gemma 3, keeps the settings of its text apart.
    """
    if "relative_attention_num_buckets" in shape and shape.get("is_encoder_decoder"):
        return None
    for part in ("text_config", "decoder"):
        if isinstance(shape.get(part), Mapping):
            return most_positions(shape[part])
    return shape.get("max_position_embeddings") or shape.get("n_positions") or shape.get("max_seq_len")


def too_long(pieces: int, limit: int) -> str | None:
    """Return the rest of a sentence that says a text is over the model's limit, or None if it fits."""
    return f"is {pieces:,} subwords long, and the model reads {limit:,}. Shorten it." if pieces > limit else None


def plain_tokeniser(stored: str) -> Tokenizer:
    """Build a tokeniser from its JSON, with no padding or truncation."""
    tokeniser = Tokenizer.from_str(stored)
    tokeniser.encode_special_tokens = True  # a user's `</s>` is text
    tokeniser.no_padding()
    tokeniser.no_truncation()
    return tokeniser


def shape_of(model: Any) -> dict[str, Any]:
    """Return the settings from which `built` makes the same architecture."""
    return _harmless(model.config.to_dict())


def built(kind: Any, shape: dict[str, Any]) -> Any:
    """Build a model of this shape, with random weights."""
    config = transformers.AutoConfig.for_model(**_harmless(shape))
    return kind.from_config(config, dtype=torch.float32, trust_remote_code=False)


def _harmless(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that hold only numbers and plain words, since the others can name code to fetch."""

    def is_plain(value: Any) -> bool:
        if isinstance(value, dict):
            return _harmless(value) == value
        if isinstance(value, list | tuple):
            return all(map(is_plain, value))
        return not isinstance(value, str) or _PLAIN_WORD.fullmatch(value) is not None

    barred = re.compile("^_|implementation|auto_map|quantization|label|architectures|dtype|version")
    allowed = {key: value for key, value in settings.items() if not barred.search(str(key))}
    for key, value in allowed.items():
        if str(key).endswith("_config") and isinstance(value, dict):  # a part of the model, such as Gemma 3's text
            allowed[key] = _harmless(value)
    return {key: value for key, value in allowed.items() if is_plain(value)}
