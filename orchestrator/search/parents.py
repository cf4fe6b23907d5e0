"""Finds and checks the parents of a study: the checkpoints that its warm starts begin from."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from orchestrator.store.checked_files import checked_checkpoint
from orchestrator.store.search import Search
from orchestrator.study.inputs import Inputs
from orchestrator.study.plan import parent_models
from semparse_core.base.damage import Damaged
from semparse_core.base.errors import InputError
from semparse_core.base.storage import Folder
from semparse_core.corpora.catalogue import CORPORA
from semparse_core.data.duplicates import question_key
from semparse_core.data.examples import questions
from semparse_core.data.lineage import Lineage
from semparse_core.families.contract import ModelConfig
from semparse_core.parsing.checkpoint import StoredCheckpoint, checkpoint_hash, damage_by_manifest, explaining_damage


class Parents:
    """The checkpoint folder and the hash of each MODEL that a launch names. Each is looked up once."""

    def __init__(self, locate: Callable[[str], Folder], warn: Callable[[str], None]) -> None:
        self.folder = cache(locate)
        self.hash = cache(self._hash)
        self._warn = warn
        self._checked: set[tuple[str, str]] = set()  # pairs of a MODEL and a data set

    def check(self, model: str, child: ModelConfig, dataset: str, inputs: Inputs) -> None:
        """Refuse a parent whose weights do not fit `child`, or which has seen the data set's test questions."""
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


def parent_hashes(settings: Mapping[str, Any], parents: Parents, resumed: Search | None = None) -> dict[str, str]:
    """Return the hash of each checkpoint that the settings start from, by the key that names it.

    A search that is resumed keeps to its own copy of a parent that is gone. It also does where the parent's name, such
    as STUDY/DATASET, has come to mean a model that this very search trained.
    """
    hashes = {}
    for key, model in parent_models(settings).items():
        if resumed and resumed.definition.settings.get(key) == model and _needs_its_copy(resumed, model, parents):
            hashes[key] = resumed.definition.parent_hashes[key]
            continue
        try:
            hashes[key] = parents.hash(model)
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
    return hashes


def lineage_of(checkpoints: Iterable[Folder]) -> Lineage:
    """Return all that these checkpoints were trained on, as far as they record it."""
    lineage = Lineage()
    for folder in checkpoints:
        lineage |= StoredCheckpoint.read(folder).lineage() or Lineage()
    return lineage


def _needs_its_copy(search: Search, model: str, parents: Parents) -> bool:
    """Whether MODEL is gone, or now names the model in use from the search's present round."""
    try:
        digest = parents.hash(model)
    except InputError:
        return True
    if search.deployed is None:
        return False
    deployed_round, run = search.deployed
    try:
        return deployed_round is search and checkpoint_hash(checked_checkpoint(search, run)) == digest
    except Damaged:
        return False


def _refuse_seen_test(model: str, lineage: Lineage, dataset: str, inputs: Inputs) -> None:
    remedy = "so this study's test scores would mean nothing. Start from a model that was trained on other data."
    data = inputs.dataset
    # The public sets repeat some test questions in their own training parts, so a parent adds nothing by those.
    known = {question_key(question) for part in (data.train, data.dev) for question in questions(part)}
    test = [question for part in data.tests.values() for question in questions(part)]
    seen = [question for question in test if lineage.has_question(question) and question_key(question) not in known]
    if seen:
        raise InputError(f"{model} was trained on {len(seen)} of the test questions, such as '{seen[0]}', {remedy}")
    # Anonymising and stemming change a question's text, so the check above misses other splits of the same corpus.
    for other in sorted(lineage.datasets - {dataset}):
        if _source(dataset) and _source(dataset) == _source(other):
            raise InputError(
                f"{model} was trained on {other}, whose training part has test questions of {dataset}, {remedy}"
            )


def _source(dataset: str) -> str | None:
    return CORPORA[dataset].source if dataset in CORPORA else None
