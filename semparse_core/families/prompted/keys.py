"""Which endpoints may be sent questions and the user's key. A checkpoint's own word does not count."""

import os

from semparse_core.base.errors import InputError

KEY, TRUSTED = "OPENAI_API_KEY", "OPENAI_BASE_URL"
_named_by_the_user: set[str] = set()


def trust(endpoint: str) -> None:
    """For one that the user's own study file names."""
    _named_by_the_user.add(endpoint)


def key_for(endpoint: str) -> str | None:
    if endpoint not in (*_named_by_the_user, os.environ.get(TRUSTED, "").rstrip("/")):
        raise InputError(
            f"This model would send your questions, and any key in {KEY}, to {endpoint!r}. "
            f"If you trust that address, set {TRUSTED} to it."
        )
    return os.environ.get(KEY, "").strip() or None
