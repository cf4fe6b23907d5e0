"""Promotion: a later round's champion replaces the model in use only after a comparison on the same examples."""

from dataclasses import replace
from itertools import chain
from typing import Literal

from orchestrator.store.checked_files import checked_checkpoint, checked_table
from orchestrator.store.promotion import Promotion
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.store.search_files import DEV
from orchestrator.study.inputs import Inputs
from orchestrator.study.objectives import Objective, epoch_objective
from semparse_core.data.examples import Example, from_table
from semparse_core.data.lineage import Lineage
from semparse_core.data.splits import MIN_DEV_EXAMPLES
from semparse_core.parsing.checkpoint import StoredCheckpoint

Part = Literal["dev", "test"]


def promote(search: Search, inputs: Inputs) -> str | None:
    """Decide whether the champion of a search that has ended replaces the model in use, and store the decision.

    Returns a sentence on the decision, or None if there was none to make. Raises InputError or Unavailable if a model
    cannot be evaluated; the promotion then waits for the next launch.
    """
    challenger, deployed = search.champion, search.deployed
    if not (search.awaits_promotion and challenger and deployed):
        return None
    promotion = _compare(search, challenger, *deployed, inputs)
    search.record_promotion(promotion)
    return f"{search.definition.label}: {promotion}"


def _compare(search: Search, challenger: Run, holder_round: Search, holder: Run, inputs: Inputs) -> Promotion:
    new_model = StoredCheckpoint.read(checked_checkpoint(search, challenger))
    model_in_use = StoredCheckpoint.read(checked_checkpoint(holder_round, holder))
    part, examples = _examples_to_compare_on(search, new_model, model_in_use, inputs)
    objective = epoch_objective(search.definition.objectives)
    challenger_score, holder_score, is_won = None, None, False
    if examples:
        challenger_score = _score(new_model, examples, objective.name, inputs)
        holder_score = _score(model_in_use, examples, objective.name, inputs)
        is_won = _wins(challenger_score, holder_score, objective, part)
    earlier_uses = search.choice.promotion.uses_of_test if search.choice.promotion else 0
    return Promotion(
        challenger=challenger.key,
        holder_round=holder_round.definition.round,
        holder=holder.key,
        metric=objective.name,
        part=part,
        examples=len(examples),
        challenger_score=challenger_score,
        holder_score=holder_score,
        is_won=is_won,
        uses_of_test=earlier_uses + (part == "test"),
    )


def _wins(challenger_score: float, holder_score: float, objective: Objective, part: Part) -> bool:
    """Whether the new model replaces the one in use.

    The new model was selected on dev, so a tie there counts against it, unless its score is perfect.
    """
    if challenger_score == holder_score:
        return part == "test" or (objective.maximise and challenger_score == 1)
    return (challenger_score > holder_score) == objective.maximise


def _examples_to_compare_on(
    search: Search, new_model: StoredCheckpoint, model_in_use: StoredCheckpoint, inputs: Inputs
) -> tuple[Part, list[Example]]:
    """Return the dev examples that neither model was trained on or, where those are too few, the test examples."""
    earlier = search.definition.split.earlier_parts
    old_lineage, new_lineage = model_in_use.lineage(), new_model.lineage() or Lineage()
    trained_on = new_lineage.question_hashes | (old_lineage.question_hashes if old_lineage else earlier.others)
    dev = earlier.new_to(trained_on, from_table(checked_table(search, DEV)), inputs.dataset)
    test = earlier.new_to(trained_on, chain(*inputs.dataset.tests.values()), inputs.dataset)
    if len(dev) >= MIN_DEV_EXAMPLES or not test:
        return "dev", dev
    return "test", test


def _score(checkpoint: StoredCheckpoint, examples: list[Example], metric: str, inputs: Inputs) -> float:
    from semparse_core.evaluation.metrics import measure
    from semparse_core.parsing.storing import parser_from

    parser = parser_from([checkpoint], "cpu").in_language(inputs.dataset.language)
    if not parser.has_context:  # the data set may have gained one since
        examples = [replace(example, context=None) for example in examples]
    database = inputs.trial_data([]).database
    return measure([metric], parser.predict(examples, database), {})[metric]
