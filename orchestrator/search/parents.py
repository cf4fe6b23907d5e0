"""The checkpoints that a study's warm starts name, and whether each may be used."""

from collections.abc import Callable, Iterable
from functools import cache, reduce
from operator import or_

from orchestrator.study.inputs import Inputs
from semparse_core.base.errors import InputError
from semparse_core.base.storage import Folder
from semparse_core.corpora.catalogue import CORPORA
from semparse_core.data.duplicates import question_key
from semparse_core.data.examples import questions
from semparse_core.data.lineage import Lineage
from semparse_core.families.contract import ModelConfig
from semparse_core.parsing.checkpoint import StoredCheckpoint, checkpoint_hash, damage_by_manifest, explaining_damage


class Parents:
    def __init__(self, locate: Callable[[str], Folder], warn: Callable[[str], None]) -> None:
        """`locate` gives a MODEL's checkpoint folder."""
        self.folder = cache(locate)
        self.hash = cache(self._hash)
        self._warn = warn
        self._checked: set[tuple[str, str]] = set()  # each MODEL and data set

    def check(self, model: str, child: ModelConfig, dataset: str, inputs: Inputs) -> None:
        """Refuses a parent whose weights do not fit `child`, or which knows the data set's test questions."""
        with explaining_damage(self.folder(model)):
            parent = StoredCheckpoint.read(self.folder(model))
            lineage = parent.lineage()
        child.check_parent(parent.config.model)
        if (model, dataset) in self._checked:
            return
        self._checked.add((model, dataset))
        if lineage is None:
            self._warn(
                f"{model} does not record what it was trained on. "
                f"Make sure that it has not seen the dev or test questions of {dataset}."
            )
        else:
            _refuse_seen_test(model, lineage, dataset, inputs)

    def _hash(self, model: str) -> str:
        with explaining_damage(self.folder(model)):
            digest = checkpoint_hash(self.folder(model))
            if damage := damage_by_manifest(self.folder(model)):
                raise ValueError(damage)
            return digest


def lineage_of(checkpoints: Iterable[Folder]) -> Lineage:
    return reduce(or_, (StoredCheckpoint.read(folder).lineage() or Lineage() for folder in checkpoints), Lineage())


def _refuse_seen_test(model: str, lineage: Lineage, dataset: str, inputs: Inputs) -> None:
    remedy = "so this study's test scores would mean nothing. Start from a model that was trained on other data."
    data = inputs.dataset
    # The public sets repeat some test questions in their own training parts, so a parent adds nothing by those.
    own = {question_key(question) for part in (data.train, data.dev) for question in questions(part)}
    test = [question for part in data.tests.values() for question in questions(part)]
    if seen := [question for question in test if lineage.has_question(question) and question_key(question) not in own]:
        raise InputError(f"{model} was trained on {len(seen)} of the test questions, such as '{seen[0]}', {remedy}")
    # Anonymising and stemming change a question's text, so the check above would miss these.
    for other in sorted(lineage.datasets - {dataset}):
        if _source(dataset) and _source(dataset) == _source(other):
            raise InputError(
                f"{model} was trained on {other}, whose training part has test questions of {dataset}, {remedy}"
            )


def _source(dataset: str) -> str | None:
    return CORPORA[dataset].source if dataset in CORPORA else None
