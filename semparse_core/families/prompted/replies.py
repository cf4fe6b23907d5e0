"""A model's replies to a prompt, and the cache that keeps anyone from paying for them twice."""

import hashlib
import json
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Protocol
from weakref import WeakValueDictionary

from semparse_core.base.checksums import checked_json, read_checked_json
from semparse_core.base.storage import Folder, StorageError
from semparse_core.families.prompted.claims import claimed
from semparse_core.families.prompted.payments import Account
from semparse_core.families.prompted.prompts import Messages

FOLDER = ".replies"  # within the storage, where no study can have that name
_CLAIMS = "claims"
_MOST_IN_MEMORY = 10_000

# Why a prompt has no reply.
FILTERED = "The endpoint's content filter blocked the prompt or the reply."
CUT_OFF = "The reply was cut off. Raise decoding.max_length."
NO_ANSWER = (
    "The model gave no answer, or used all its room for thinking. Raise decoding.max_length, "
    "or at an endpoint ask for less thinking, as with model.request.reasoning_effort: low."
)


@dataclass(frozen=True)
class Replies:
    scored: list[tuple[str, float]]  # best first. One that was cut off is not among them
    input_tokens: int
    output_tokens: int
    seconds: float = 0.0
    problem: str | None = None  # why there is none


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
    """What the prompted parsers of a process share with others. A parser keeps those that it was made in."""

    storage: Folder | None = None  # without one, replies are kept only in memory
    account: Account | None = None  # which counts each request against a budget
    machines: int = 1  # among which an endpoint's rate is divided
    node: str = ""  # which of them this is
    warnings: Counter[str] = field(default_factory=Counter)  # each with the number of questions that it applies to


SURROUNDINGS = Surroundings()


@contextmanager
def sharing(storage: Folder, account: Account | None, machines: int = 1, node: str = "") -> Iterator[Surroundings]:
    """Make the prompted parsers that are built or loaded inside use a study's cache of replies, and its account."""
    outside, inside = replace(SURROUNDINGS), Surroundings(storage, account, machines, node)
    vars(SURROUNDINGS).update(vars(inside))
    try:
        yield inside
    finally:
        vars(SURROUNDINGS).update(vars(outside))


class ReplyCache:
    def __init__(self, storage: Folder | None) -> None:
        self._folder = storage and storage / FOLDER
        self._recent: dict[str, Replies] = {}
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._locks_lock = threading.Lock()
        self.has_answers = False  # whether the model is known to answer any question at all

    def get(self, request: object, ask: Callable[[], Replies]) -> tuple[Replies, bool]:
        """Return the replies to a request, and whether they are new. If another process is asking, wait for its."""
        digest = hashlib.sha256(json.dumps(request).encode()).hexdigest()
        name = f"{digest[:2]}/{digest[2:40]}.json"
        with self._locks_lock:
            lock = self._locks.setdefault(name, threading.Lock())
        with lock:
            if known := self._known(name):
                return known, False
            with claimed(self._folder / _CLAIMS, digest[:40]) if self._folder else nullcontext():
                if known := self._known(name):
                    return known, False
                started = time.perf_counter()
                replies = ask()
                replies = replace(replies, seconds=time.perf_counter() - started)
                self._keep(name, replies)
        return replies, True

    def _known(self, name: str) -> Replies | None:
        known = self._recent.get(name) or self._stored(name)
        if known and known.scored:
            self.has_answers = True
        return known

    def _keep(self, name: str, replies: Replies) -> None:
        """An empty reply is stored only if the model answers others. Otherwise the fault is not the question's."""
        if replies.scored:
            self.has_answers = True
        if len(self._recent) >= _MOST_IN_MEMORY:
            self._recent.clear()
        self._recent[name] = replies
        if self._folder and self.has_answers:
            with suppress(StorageError):  # a workspace may be read-only
                self._folder.write(name, checked_json(asdict(replies)))

    def _stored(self, name: str) -> Replies | None:
        """One that is damaged, or is empty and does not say why, is asked for again."""
        with suppress(ValueError, TypeError):
            if self._folder and (content := self._folder.read_if_present(name)):
                replies = Replies(**read_checked_json(content))
                return replies if replies.scored or replies.problem else None
        return None
