"""Guards the user's API key and questions, which go only to an endpoint that the user has named.

A checkpoint may come from anyone, so the endpoint that it names is not trusted for that alone.
"""

import os

from semparse_core.base.errors import InputError

KEY, TRUSTED = "OPENAI_API_KEY", "OPENAI_BASE_URL"  # environment variables
_named_by_the_user: set[str] = set()


def trust(endpoint: str) -> None:
    """Let this process send requests to an endpoint, which the user's own study file must have named."""
    _named_by_the_user.add(endpoint)


def key_for(endpoint: str) -> str | None:
    """Return the user's key, if there is one. Raise InputError for an endpoint that is not trusted."""
    if endpoint not in (*_named_by_the_user, os.environ.get(TRUSTED, "").rstrip("/")):
        raise InputError(
            f"This model would send your questions, and any key in {KEY}, to {endpoint!r}. "
            f"If you trust that address, set {TRUSTED} to it."
        )
    return os.environ.get(KEY, "").strip() or None
