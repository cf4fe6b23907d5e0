"""A model's replies to a prompt, and the cache that keeps anyone from paying for them twice."""

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Protocol

from semparse_core.base.checksums import checked_json, read_checked_json
from semparse_core.base.storage import Folder, StorageError
from semparse_core.families.prompted.prompts import Messages

FOLDER = ".replies"  # within the storage, where no study can have that name
_MOST_IN_MEMORY = 10_000


@dataclass(frozen=True)
class Replies:
    scored: list[tuple[str, float]]  # best first. One that was cut off is not among them
    input_tokens: int
    output_tokens: int
    seconds: float = 0.0


class TooLong(Exception):
    """The prompt does not fit the model."""


class LanguageModel(Protocol):
    identity: list[object]  # all that its replies depend on, besides the request

    def fits(self, messages: Messages, reply_tokens: int) -> bool: ...

    def reply_tokens(self, longest_form: str) -> int:
        """Enough for any form like those of training."""

    def reply(self, messages: Messages, count: int, reply_tokens: int) -> Replies: ...


@dataclass
class Surroundings:
    """What a process shares with others. Until it is told, replies are kept only in its memory."""

    storage: Folder | None = None
    machines: int = 1  # among which an endpoint's rate is divided


SURROUNDINGS = Surroundings()


class ReplyCache:
    def __init__(self) -> None:
        self._folder = SURROUNDINGS.storage and SURROUNDINGS.storage / FOLDER
        self._recent: dict[str, Replies] = {}

    def get(self, request: object, ask: Callable[[], Replies]) -> tuple[Replies, bool]:
        """Also says whether they are new."""
        digest = hashlib.sha256(json.dumps(request).encode()).hexdigest()
        name = f"{digest[:2]}/{digest[2:40]}.json"
        if known := self._recent.get(name) or self._stored(name):
            return known, False
        started = time.perf_counter()
        replies = ask()
        replies = replace(replies, seconds=time.perf_counter() - started)
        if len(self._recent) >= _MOST_IN_MEMORY:
            self._recent.clear()
        self._recent[name] = replies
        if self._folder:
            with suppress(StorageError):  # a workspace may be read-only
                self._folder.write(name, checked_json(asdict(replies)))
        return replies, True

    def _stored(self, name: str) -> Replies | None:
        """A damaged one is asked for again."""
        with suppress(ValueError, TypeError):
            if self._folder and (content := self._folder.read_if_present(name)):
                return Replies(**read_checked_json(content))
        return None
