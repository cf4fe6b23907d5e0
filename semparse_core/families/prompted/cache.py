"""The cache of replies, which keeps every run and study in a storage from paying for the same prompt twice."""

import hashlib
import json
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict, replace
from typing import Any
from weakref import WeakValueDictionary

from semparse_core.base.checksums import checked_json, read_checked_json
from semparse_core.base.storage import Folder, StorageError
from semparse_core.families.prompted.claims import claimed
from semparse_core.families.prompted.replies import Failure, Replies

_FOLDER = ".replies"  # within the storage. No study can have this name
_MAX_IN_MEMORY = 10_000


class CacheFile:
    """One JSON file of the cache, named after the hash of its key. Without a storage, it keeps nothing.

    Only its owner can read it, since a reply may repeat values from a private database.
    """

    def __init__(self, storage: Folder | None, key: object) -> None:
        self.digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:40]
        self._folder = storage / _FOLDER if storage else None
        self._name = f"{self.digest[:2]}/{self.digest[2:]}.json"

    def read(self) -> dict[str, Any] | None:
        """Return the file's content, or None where it is missing, damaged or another user's."""
        with suppress(ValueError, StorageError):
            if self._folder and (content := self._folder.read_if_present(self._name)):
                self._folder.make_private(self._name)  # an earlier release may have written it
                return read_checked_json(content)
        return None

    def write(self, content: dict[str, Any]) -> None:
        if self._folder:
            with suppress(StorageError):  # a workspace may be read-only
                self._folder.write(self._name, checked_json(content), private=True)

    def delete(self) -> None:
        if self._folder:
            with suppress(StorageError):
                self._folder.delete(self._name)

    def claimed(self) -> AbstractContextManager[None]:
        """Wait until no other process is working on this file, and keep the others waiting."""
        return claimed(self._folder / "claims", self.digest) if self._folder else nullcontext()


class ReplyCache:
    def __init__(self, storage: Folder | None) -> None:
        self._storage = storage
        self._in_memory: dict[str, Replies] = {}
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._locks_lock = threading.Lock()
        self.has_answers = False  # whether the model is known to have answered any question

    def get(self, key: object, ask: Callable[[], Replies]) -> tuple[Replies, bool]:
        """Return the cached replies, or else those of `ask`, and whether they are new.

        Where another thread or process is asking for the same key, this waits for its replies.
        """
        file = CacheFile(self._storage, key)
        with self._locks_lock:
            lock = self._locks.setdefault(file.digest, threading.Lock())
        with lock:
            if cached := self._look_up(file):
                return cached, False
            with file.claimed():
                if cached := self._look_up(file):
                    return cached, False
                started = time.perf_counter()
                replies = ask()
                replies = replace(replies, seconds=time.perf_counter() - started)
                self._save(file, replies)
        return replies, True

    def _look_up(self, file: CacheFile) -> Replies | None:
        replies = self._in_memory.get(file.digest) or _stored_replies(file)
        if replies and replies.scored:
            self.has_answers = True
        return replies

    def _save(self, file: CacheFile, replies: Replies) -> None:
        """Cache replies, unless they are a failure that is not the question's fault.

        An empty reply may be transient. Any other failure is stored once the model has answered another question.
        """
        if replies.failure is Failure.EMPTY:
            return
        if replies.scored:
            self.has_answers = True
        if len(self._in_memory) >= _MAX_IN_MEMORY:
            self._in_memory.clear()
        self._in_memory[file.digest] = replies
        if self.has_answers:
            file.write(asdict(replies))


def _stored_replies(file: CacheFile) -> Replies | None:
    """Return the replies in a file. A failure whose cause is not recorded counts as missing."""
    content = file.read()
    if not content or not (content.get("scored") or content.get("failure")):
        return None
    try:
        failure = Failure(content["failure"]) if content.get("failure") else None
        return Replies(**{**content, "failure": failure})
    except (TypeError, ValueError):
        return None
