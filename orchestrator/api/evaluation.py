"""Evaluates every final seed of a search on a file, with the interval that a report would give."""

import statistics
from collections.abc import Sequence
from typing import Any

from orchestrator.api.models import find_search, with_present_database
from orchestrator.store.checked_files import checked_checkpoint, checked_table
from orchestrator.store.search_files import FINAL_TRAIN
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError
from semparse_core.data.examples import Example, from_table, pairs
from semparse_core.evaluation.metrics import ACCURACY, tree_match
from semparse_core.evaluation.significance import accuracy_interval
from semparse_core.evaluation.slices import template_groups
from semparse_core.logic.answer import Database
from semparse_core.parsing.storing import load_stored
from semparse_core.runs.scoring import score_examples


def score_seeds(
    workspace: Workspace,
    model: str,
    examples: list[Example],
    language: str,
    database_file: str | None,
    answering: Database | None,
    metrics: Sequence[str],
) -> dict[str, Any]:
    """Return the mean of each score over the seeds, with the further keys `seeds`, `sd` and `interval`."""
    try:
        latest = find_search(workspace, model)
    except InputError as error:
        raise InputError(f"--all-seeds needs MODEL to be STUDY/DATASET. {error}") from None
    search = latest.deployed[0] if latest.deployed else latest
    finals = [run for run in search.finals if run.state == "complete"]
    if not finals:
        raise InputError(f"{model} has no complete final seed yet. Leave out --all-seeds to score its best trial.")
    train_table = checked_table(search, FINAL_TRAIN)
    scores_by_seed, correct = [], []
    for folder in [checked_checkpoint(search, run) for run in finals]:
        parser = load_stored(with_present_database(folder, latest), database=database_file)
        predictions, scores = score_examples(parser.in_language(language), examples, metrics, answering)
        scores_by_seed.append(scores)
        correct.append(list(map(tree_match, predictions)))
    train = from_table(train_table)
    groups = template_groups(pairs(examples), pairs(train), language)
    _, low, high = accuracy_interval(correct, groups=groups)
    return {
        **_mean(scores_by_seed),
        "seeds": [{"seed": run.seed, **scores} for run, scores in zip(finals, scores_by_seed, strict=True)],
        "sd": statistics.stdev(scores[ACCURACY] for scores in scores_by_seed) if len(finals) > 1 else None,
        "interval": [low, high],
    }


def _mean(values: list[Any]) -> Any:
    """Return the mean of numbers, or of dicts key by key, to any depth. A count stays a whole number."""
    if isinstance(values[0], dict):
        return {key: _mean([value[key] for value in values]) for key in values[0]}
    return statistics.mean(values)
