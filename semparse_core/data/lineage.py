"""Records what a checkpoint and its ancestors were trained on.

A warm start then cannot bring in test questions, and an evaluation can say which shapes of form training lacked.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from semparse_core.data.duplicates import question_key


@dataclass(frozen=True)
class Lineage:
    """The data sets, questions and shapes of form that a model was trained on."""

    datasets: frozenset[str] = frozenset()
    question_hashes: frozenset[str] = frozenset()  # and not the questions, since checkpoints get shared
    # The number of examples of each shape, by its digest. It is empty where an earlier release did not record it.
    shape_counts: Mapping[str, int] = field(default_factory=dict, hash=False)

    @classmethod
    def of(cls, dataset: str, questions: Iterable[str], shape_counts: Mapping[str, int]) -> "Lineage":
        return cls(frozenset([dataset]), frozenset(map(question_hash, questions)), shape_counts)

    def __or__(self, other: "Lineage") -> "Lineage":
        """Join two records. A shape keeps its larger count, since a model and its parent often share examples."""
        shape_counts = Counter(self.shape_counts) | Counter(other.shape_counts)
        return Lineage(self.datasets | other.datasets, self.question_hashes | other.question_hashes, shape_counts)

    def has_question(self, question: str) -> bool:
        return bool(self.question_hashes) and question_hash(question) in self.question_hashes

    def to_bytes(self) -> bytes:
        stored = {
            "datasets": sorted(self.datasets),
            "questions": sorted(self.question_hashes),
            "shapes": dict(sorted(self.shape_counts.items())),
        }
        return json.dumps(stored).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Lineage":
        stored = json.loads(content)
        return cls(frozenset(stored["datasets"]), frozenset(stored["questions"]), stored.get("shapes", {}))


def question_hash(question: str) -> str:
    return hashlib.sha256(question_key(question).encode()).hexdigest()[:12]
