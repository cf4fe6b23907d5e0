"""Records what a checkpoint and its ancestors were trained on, so that a warm start cannot bring in test questions."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass

from semparse_core.data.duplicates import question_key


@dataclass(frozen=True)
class Lineage:
    """The data sets and questions that a model was trained on."""

    datasets: frozenset[str] = frozenset()
    question_hashes: frozenset[str] = frozenset()  # and not the questions, since checkpoints get shared

    @classmethod
    def of(cls, dataset: str, questions: Iterable[str]) -> "Lineage":
        return cls(frozenset([dataset]), frozenset(map(question_hash, questions)))

    def __or__(self, other: "Lineage") -> "Lineage":
        return Lineage(self.datasets | other.datasets, self.question_hashes | other.question_hashes)

    def has_question(self, question: str) -> bool:
        return bool(self.question_hashes) and question_hash(question) in self.question_hashes

    def to_bytes(self) -> bytes:
        return json.dumps({"datasets": sorted(self.datasets), "questions": sorted(self.question_hashes)}).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Lineage":
        stored = json.loads(content)
        return cls(frozenset(stored["datasets"]), frozenset(stored["questions"]))


def question_hash(question: str) -> str:
    return hashlib.sha256(question_key(question).encode()).hexdigest()[:12]
