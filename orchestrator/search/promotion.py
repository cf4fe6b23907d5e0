"""Promotion: a later round's champion replaces the model in use if it is no worse on the same examples."""

from dataclasses import replace
from itertools import chain
from typing import Literal

from orchestrator.store.records import Handover, Run
from orchestrator.store.run_damage import checkpoint_damage, with_remedy
from orchestrator.store.search import Search
from orchestrator.store.search_files import DEV
from orchestrator.study.inputs import Inputs
from orchestrator.study.objectives import epoch_objective
from semparse_core.base.errors import InputError, Unavailable
from semparse_core.corpora.databases import open_database
from semparse_core.data.examples import Example, from_table
from semparse_core.data.lineage import Lineage
from semparse_core.data.resource_names import DATABASE
from semparse_core.data.splits import MIN_DEV_EXAMPLES
from semparse_core.parsing.checkpoint import StoredCheckpoint


def hand_over(search: Search, inputs: Inputs) -> str | None:
    """Decide on the promotion of a search that has ended. Returns a sentence on it, if there was one to decide."""
    challenger, held = search.champion, search.deployed
    if not (search.awaits_promotion and challenger and held):
        return None
    try:
        handover = _compared(search, challenger, held, inputs)
    except (InputError, Unavailable) as error:
        return f"Warning: {search.definition.label} keeps its earlier model, since the two were not compared. {error}"
    search.record_handover(handover)
    return f"{search.definition.label}: {handover}"


def _compared(search: Search, challenger: Run, held: tuple[Search, Run], inputs: Inputs) -> Handover:
    new_model, model_in_use = _checkpoint(search, challenger), _checkpoint(*held)
    part, examples = _examples_to_compare_on(search, new_model, model_in_use, inputs)
    objective = epoch_objective(search.definition.objectives)
    challenger_score = _score(new_model, examples, objective.name, inputs)
    holder_score = _score(model_in_use, examples, objective.name, inputs)
    earlier_uses = search.choice.handover.uses_of_test if search.choice.handover else 0
    return Handover(
        challenger=challenger.key,
        holder_round=held[0].definition.round,
        holder=held[1].key,
        metric=objective.name,
        part=part,
        examples=len(examples),
        challenger_score=challenger_score,
        holder_score=holder_score,
        is_won=objective.merit(challenger_score) >= objective.merit(holder_score),
        uses_of_test=earlier_uses + (part == "test"),
    )


def _examples_to_compare_on(
    search: Search, new_model: StoredCheckpoint, model_in_use: StoredCheckpoint, inputs: Inputs
) -> tuple[Literal["dev", "test"], list[Example]]:
    """Return the dev examples that neither model was trained on or, where those are too few, the test examples."""
    earlier = search.definition.split.earlier_parts
    old_lineage, new_lineage = model_in_use.lineage(), new_model.lineage() or Lineage()
    trained_on = new_lineage.question_hashes | (old_lineage.question_hashes if old_lineage else earlier.others)
    dev = earlier.new_to(trained_on, from_table(search.folder.read_table(DEV)), inputs.dataset)
    test = earlier.new_to(trained_on, chain(*inputs.dataset.tests.values()), inputs.dataset)
    if not dev and not test:
        raise InputError("No dev or test example is new to both. Give the data set a dev part, and add --update.")
    return ("dev", dev) if len(dev) >= MIN_DEV_EXAMPLES or not test else ("test", test)


def _score(checkpoint: StoredCheckpoint, examples: list[Example], metric: str, inputs: Inputs) -> float:
    from semparse_core.evaluation.metrics import measure
    from semparse_core.parsing.storing import parser_from

    parser = parser_from([checkpoint], "cpu").in_language(inputs.dataset.language)
    if not parser.has_context:  # the data set may have gained one since
        examples = [replace(example, context=None) for example in examples]
    database = open_database(inputs.resources[DATABASE]) if DATABASE in inputs.resources else None
    return measure([metric], parser.predict(examples, database), {})[metric]


def _checkpoint(search: Search, run: Run) -> StoredCheckpoint:
    damage, folder = checkpoint_damage(search, run), search.checkpoint(run)
    if damage or folder is None:
        raise InputError(with_remedy(str(damage), search, run))
    return StoredCheckpoint.read(folder)
