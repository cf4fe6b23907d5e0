"""Checks that a pretrained model is of a kind that orch can use, from its settings and its tokeniser."""

from typing import Any

import transformers
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_MASKED_LM_MAPPING_NAMES,
    MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
)

from semparse_core.families.hub.access import current_revision, explaining_failure, nearest_source

ENCODER, PRETRAINED = "model.encoder", "model.pretrained"


def check_encoder(name: str) -> None:
    encoder_parts(name, current_revision(ENCODER, name))


def check_generator(name: str) -> None:
    generator_parts(name, current_revision(PRETRAINED, name))


def encoder_parts(name: str, revision: str | None) -> tuple[Any, Any]:
    """Return the settings and the tokeniser of an encoder."""
    with explaining_failure(ENCODER, name):
        settings = _settings(name, revision)
        if settings.is_encoder_decoder:
            raise ValueError("it has a decoder too, which the family `pretrained` is for")
        return settings, _tokeniser(name, revision)


def generator_parts(name: str, revision: str | None) -> tuple[Any, Any]:
    """Return the settings and the tokeniser of a model that writes text."""
    with explaining_failure(PRETRAINED, name):
        settings = _settings(name, revision)
        if not _writes_text(settings):
            raise ValueError(
                f"a {settings.model_type} model does not write text from text. "
                "If it is an encoder, give it as a Transformer's model.encoder"
            )
        tokeniser = _tokeniser(name, revision)
        if tokeniser.eos_token_id is None:
            raise ValueError("it has no token that ends a text")
        return settings, tokeniser


def _writes_text(settings: Any) -> bool:
    kind = settings.model_type
    if settings.is_encoder_decoder:
        return kind in MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES
    # `transformers` also lists RoBERTa as causal. Unless it was trained as a decoder, it sees the token to predict.
    is_an_encoder = kind in MODEL_FOR_MASKED_LM_MAPPING_NAMES and not settings.to_dict().get("is_decoder")
    return kind in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and not is_an_encoder


def _settings(name: str, revision: str | None) -> Any:
    transformers.logging.disable_progress_bar()
    return transformers.AutoConfig.from_pretrained(
        nearest_source(name, revision), revision=revision, trust_remote_code=False
    )


def _tokeniser(name: str, revision: str | None) -> Any:
    tokeniser = transformers.AutoTokenizer.from_pretrained(
        nearest_source(name, revision), revision=revision, trust_remote_code=False
    )
    if not isinstance(tokeniser, transformers.TokenizersBackend):
        raise ValueError(f"its {type(tokeniser).__name__} is Python code, which a checkpoint cannot hold")
    return tokeniser
