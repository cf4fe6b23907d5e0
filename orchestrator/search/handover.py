"""Whether a later round's champion takes over from the model in use. It does if it is no worse on the same examples."""

from orchestrator.ledger.records import Handover, Run
from orchestrator.ledger.run_damage import checkpoint_damage, with_remedy
from orchestrator.ledger.search import Search
from orchestrator.study.inputs import Inputs
from orchestrator.study.objectives import epoch_objective
from semparse_core.answers import open_database
from semparse_core.base.errors import InputError
from semparse_core.data.lineage import Lineage
from semparse_core.data.resource_names import DATABASE
from semparse_core.parsing.checkpoint import StoredCheckpoint


def hand_over(search: Search, inputs: Inputs) -> str | None:
    """For a search that has ended. Returns a sentence on what it decided, if there was anything to decide."""
    challenger, held, last = search.champion, search.deployed, search.choice.handover
    if not challenger or not held or not search.earlier or held == (search, challenger):
        return None
    if last and last.challenger == challenger.key:
        return None
    try:
        handover = _compared(search, challenger, held, inputs)
    except InputError as error:
        return f"Warning: {search.definition.label} keeps its earlier model, since the two were not compared. {error}"
    search.record_handover(handover)
    return f"{search.definition.label}: {handover}"


def _compared(search: Search, challenger: Run, held: tuple[Search, Run], inputs: Inputs) -> Handover:
    from semparse_core.evaluation.metrics import measure
    from semparse_core.parsing.storing import parser_from

    checkpoints = [_checkpoint(search, challenger), _checkpoint(*held)]
    known = [one.lineage() or Lineage() for one in checkpoints]
    tests = [one for test in inputs.dataset.tests.values() for one in test]
    examples = [one for one in tests if not any(lineage.has_question(one.text) for lineage in known)]
    if not examples:
        raise InputError("No test example is new to both. Give the data set a test part, and add --update.")
    objective = epoch_objective(search.definition.objectives)
    database = open_database(inputs.resources[DATABASE]) if DATABASE in inputs.resources else None
    scores = []
    for checkpoint in checkpoints:
        parser = parser_from([checkpoint], "cpu").in_language(inputs.dataset.language)
        predictions = parser.predict(examples, inputs.anonymised, database)
        scores.append(measure([objective.name], predictions, {})[objective.name])
    return Handover(
        challenger=challenger.key,
        holder_round=held[0].definition.round,
        holder=held[1].key,
        metric=objective.name,
        examples=len(examples),
        challenger_score=scores[0],
        holder_score=scores[1],
        is_won=objective.merit(scores[0]) >= objective.merit(scores[1]),
    )


def _checkpoint(search: Search, run: Run) -> StoredCheckpoint:
    damage, folder = checkpoint_damage(search, run), search.checkpoint(run)
    if damage or folder is None:
        raise InputError(with_remedy(str(damage), search, run))
    return StoredCheckpoint.read(folder)
