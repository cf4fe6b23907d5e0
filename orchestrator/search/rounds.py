"""Rounds: `--update` begins another for each search that has changed. Test questions stay in test across them."""

from orchestrator.formatting import counted
from orchestrator.search.identity import changes_to
from orchestrator.store.checked_files import staged_files
from orchestrator.store.definition import Definition
from orchestrator.store.search import Search
from orchestrator.store.search_files import RESOURCES, TABLES
from orchestrator.study.inputs import Inputs
from orchestrator.study.plan import Plan
from semparse_core.base.damage import first_damage
from semparse_core.base.errors import InputError
from semparse_core.data.examples import from_table, questions
from semparse_core.data.own_data import load_own_data
from semparse_core.data.resource_names import DATABASE
from semparse_core.data.splits import NO_EARLIER_PARTS, EarlierParts
from semparse_core.runs.recovery import predictions_damage
from semparse_core.runs.run_files import PREDICTIONS, predictions_file
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.opening import open_stored


def earlier_parts(stored: list[Search], is_update: bool) -> dict[str, EarlierParts]:
    """Return the questions that earlier rounds tested and trained on, by data set.

    For an update, the present round counts as an earlier one.
    """
    parts: dict[str, EarlierParts] = {}
    for search in stored:
        dataset = search.definition.dataset
        parts[dataset] = parts.get(dataset, NO_EARLIER_PARTS) | search.definition.split.earlier_parts
        if is_update and search.has_results:
            parts[dataset] |= _present_parts(search)
    return parts


def notes_on_kept_test(plan: Plan, inputs: dict[str, Inputs]) -> list[str]:
    """Say how many rows of the user's train and dev files an update leaves out, because they were in test before."""
    notes = []
    for name, own_data in plan.datasets.items():
        if not (plan.update and own_data and inputs[name].earlier_parts.test and inputs[name].split_seed is None):
            continue
        used = inputs[name].dataset
        as_given = load_own_data(own_data.model_copy(update={"language": used.language}))
        if left_out := len(as_given.train) + len(as_given.dev) - len(used.train) - len(used.dev):
            notes.append(
                f"{name}: {counted(left_out, 'row')} of train and dev will not be trained on, because the study has "
                "already tested on the same questions. To train on them, start another study with --name."
            )
    return notes


def needs_another_round(search: Search, wanted: Definition, inputs: Inputs) -> bool:
    """Whether an update has anything to train again for: another identity, or other columns in the database.

    Other rows need no training, since a model looks its values up when it is asked.
    """
    if changes_to(search, wanted).identity:
        return True
    if not wanted.data.reads_values:
        return False
    if not search.definition.data.reads_values:
        return True
    copy = search.folder.read_if_present(f"{RESOURCES}/{DATABASE}")
    return copy is None or _columns(copy) != _columns(inputs.resources[DATABASE])


def _columns(stored: bytes) -> set[tuple[str, str]]:
    database = open_stored(stored)
    tables = database.engine.tables() if isinstance(database, SqlDatabase) else {}
    return {(name, column.lower()) for name, table in tables.items() for column in table.columns}


def refuse_another_split(stored: Definition, wanted: Definition) -> None:
    """Refuse a new rule or seed for dividing a file, since every round keeps the test part that the first one drew."""
    before, after = stored.split, wanted.split
    if after.file_seed is None:  # the user's own files say what is test
        return
    has_other_rule = before.rule not in ("row", after.rule)
    if has_other_rule or before.file_seed not in (None, after.file_seed):
        seed = "" if has_other_rule else f" with split_seed {before.file_seed}"
        raise InputError(
            f"its test part is from a {before.rule} split{seed}, and a study keeps its test part. "
            f"Undo the change, or start another study with --name {stored.study}-2."
        )


def _present_parts(search: Search) -> EarlierParts:
    """Return the questions of the search's present round.

    Test is not stored, but its questions are in the predictions. If it was never scored, nothing depends on it.
    """
    saved = staged_files(search)
    if damage := first_damage(search.folder, {name: saved.get(name) for name in TABLES}):
        raise InputError(
            f"{damage}, so it is not known which examples were trained on. "
            "Run the study with its earlier data, which writes that file anew, or start another with --name."
        )
    others = {question for name in TABLES for question in questions(from_table(search.folder.read_table(name)))}
    return EarlierParts.of(_tested_questions(search), others)


def _tested_questions(search: Search) -> dict[str, list[str]]:
    """Read each test set's questions, by its name, from the first run whose predictions are whole."""
    for files in (search.files(run) for run in search.runs.values() if run.test):
        progress = files.progress()
        if progress.test and not predictions_damage(files, progress):
            first, *further = list(progress.named_tests) or [""]
            file_names = {first: PREDICTIONS, **{name: predictions_file(name) for name in further}}
            return {name: files.folder.read_table(file)["question"].to_pylist() for name, file in file_names.items()}
    if any(run.test_evaluations for run in search.runs.values()):
        raise InputError(
            f"The predictions of {search.definition.label}'s final runs are damaged, so it is not known which "
            "questions were in test. Run the study with its earlier data, which writes them anew, or start another "
            "with --name."
        )
    return {}
