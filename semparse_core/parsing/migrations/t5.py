"""Converts the vocabulary of the former family `t5` for the family `pretrained`. The weights need no change."""

from typing import Any

from semparse_core.families.hub.names import require_extra

SHAPE = "t5.json"
_END_ID = 1


def as_piece_codec(codec: dict[str, Any], shape: dict[str, Any]) -> dict[str, Any]:
    """Return the codec of `pretrained`, from the codec and the network's shape that `t5` stored.

    `t5` gave some tokens new ids after the tokeniser's own. Each becomes an alias that has the same id.
    """
    require_extra("The pretrained family")
    from tokenizers import AddedToken, Tokenizer

    # A private character sets these apart from any word of a user's.
    aliases = {token: f"\ue000{number}\ue000" for number, token in enumerate(codec.pop("added"))}
    tokeniser = Tokenizer.from_str(codec["tokeniser"])
    tokeniser.add_tokens([AddedToken(f" {alias}", lstrip=True, normalized=False) for alias in aliases.values()])
    own_output = shape.pop("own_output")
    return {
        **codec,
        "tokeniser": tokeniser.to_str(),
        "shape": {**shape, "model_type": "t5", "is_encoder_decoder": True, "has_own_output_layer": own_output},
        "end_id": _END_ID,
        "target_tokens": [],
        "aliases": aliases,
        "question_aliases": {token: f" {alias}" for token, alias in aliases.items()},
    }
