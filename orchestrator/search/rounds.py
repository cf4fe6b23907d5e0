"""When a study is taken on to changed data, each search begins another round. This is what a round inherits."""

from orchestrator.ledger.records import Definition
from orchestrator.ledger.run_damage import staged_files
from orchestrator.ledger.search import Search
from orchestrator.ledger.search_files import RESOURCES, TABLES
from orchestrator.search.changes import incomparable
from orchestrator.study.inputs import Inputs
from semparse_core.base.damage import first_damage
from semparse_core.base.errors import InputError
from semparse_core.data.earlier_parts import NO_EARLIER_PARTS, EarlierParts
from semparse_core.data.examples import from_table, questions
from semparse_core.data.lineage import question_hash
from semparse_core.data.resource_names import DATABASE
from semparse_core.grounding.schema import Schema
from semparse_core.runs.recovery import predictions_damage
from semparse_core.runs.run_files import PREDICTIONS


def earlier_parts(stored: list[Search], is_update: bool) -> dict[str, EarlierParts]:
    """By data set. An update adds what the present round has trained on and tested on."""
    parts: dict[str, EarlierParts] = {}
    for search in stored:
        definition = search.definition
        own = _own_parts(search) if is_update and search.has_results else NO_EARLIER_PARTS
        parts[definition.dataset] = parts.get(definition.dataset, NO_EARLIER_PARTS) | definition.earlier_parts | own
    return parts


def needs_another_round(begun: Search, wanted: Definition, inputs: Inputs) -> bool:
    """Other examples, settings or columns need one. Other rows do not."""
    if incomparable(begun.definition, wanted, has_finals=any(run.sees_test for run in begun.runs.values())):
        return True
    if not wanted.reads_values:
        return False
    copy = begun.folder.read_if_present(f"{RESOURCES}/{DATABASE}") if begun.definition.reads_values else None
    return copy is None or Schema.read(copy).fields.keys() != Schema.read(inputs.resources[DATABASE]).fields.keys()


def _own_parts(search: Search) -> EarlierParts:
    """Test is not stored, but its questions are in the predictions. If it was never scored, nothing depends on it."""
    saved = staged_files(search)
    if damage := first_damage(search.folder, {name: saved.get(name) for name in TABLES}):
        raise InputError(
            f"{damage}, so it is not known which examples were trained on. "
            "Run the study with its earlier data, which writes that file anew, or start another with --name."
        )
    others = {question for name in TABLES for question in questions(from_table(search.folder.read_table(name)))}
    scored = (search.files(run) for run in search.runs.values() if run.test)
    whole = next(
        (files for files in scored if files.progress().test and not predictions_damage(files, files.progress())), None
    )
    test = whole.folder.read_table(PREDICTIONS)["question"].to_pylist() if whole else []
    return EarlierParts(frozenset(map(question_hash, test)), frozenset(map(question_hash, others)))
