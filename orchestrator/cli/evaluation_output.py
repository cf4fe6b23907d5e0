"""Prints the result of `orch evaluate`: the scores, the table of thresholds, and the errors by shape."""

from dataclasses import asdict, replace
from typing import Any

import click

from orchestrator.api.evaluation import Evaluation
from orchestrator.cli.score import print_scores
from orchestrator.formatting import MISSING, counted
from semparse_core.data.readers.source import printable
from semparse_core.evaluation.error_kinds import error_kind
from semparse_core.evaluation.mistakes import Mistake, ShapeGroup, first_mistakes
from semparse_core.logic.languages import JSON


def print_evaluation(evaluation: Evaluation, show: int, as_json: bool) -> None:
    """Print the figures, and on standard error `show` of the errors. JSON holds them all."""
    if as_json:
        print_scores(_as_json(evaluation), evaluation.request.language, as_json)
        return
    print_scores(dict(evaluation.scores), evaluation.request.language, as_json)
    if not evaluation.thresholds:
        click.echo("No parse has a confidence, so there is no table of thresholds.", err=True)
    for line in _threshold_lines(evaluation):
        click.echo(line)
    for line in _error_lines(evaluation, show) if show else ():
        click.echo(line, err=True)


def _as_json(evaluation: Evaluation) -> dict[str, Any]:
    thresholds = list(map(asdict, evaluation.thresholds))
    described = {**evaluation.scores, "right_by": evaluation.right_by, "thresholds": thresholds}
    if evaluation.request.min_confidence is not None:
        described["min_confidence"] = evaluation.request.min_confidence
    if evaluation.mistakes is not None:
        described["shapes"] = list(map(asdict, evaluation.mistakes))
    return described


def _threshold_lines(evaluation: Evaluation) -> list[str]:
    if not evaluation.thresholds:
        return []
    chosen = evaluation.request.min_confidence
    lines = ["", f"threshold  answered  right by {evaluation.right_by}"]
    width = len(f"right by {evaluation.right_by}")
    for outcome in evaluation.thresholds:
        right = MISSING if outcome.right is None else f"{outcome.right:.2%}"
        threshold = (
            f"{outcome.threshold:.2f}" if round(outcome.threshold, 2) == outcome.threshold else outcome.threshold
        )
        mark = "  <- --min-confidence" if outcome.threshold == chosen else ""
        lines.append(f"{threshold:>9}  {outcome.answered:>8.2%}  {right:>{width}}{mark}")
    if chosen:
        lines.append("The accuracies above the table count a declined question as wrong.")
    return lines


def _error_lines(evaluation: Evaluation, show: int) -> list[str]:
    """List the errors shape by shape. A gold form that does not run is no error of the model's, and is only counted."""
    every_group = evaluation.mistakes or []
    groups = [group for group in map(_where_gold_runs, every_group) if group.mistakes]
    errors, lines = sum(len(group.mistakes) for group in groups), []
    if failing := sum(len(group.mistakes) for group in every_group) - errors:
        verb = "does" if failing == 1 else "do"
        lines += ["", f"{counted(failing, 'gold form')} {verb} not run, so no answer can match."]
    if not groups:
        return lines

    wrong = sum(group.misleading for group in groups)
    answered = sum(bool(reply.candidates) or not evaluation.request.min_confidence for reply in evaluation.replies)
    summary = f"{wrong:,} of {answered:,} {evaluation.right_by}s are wrong."
    if declined := len(evaluation.replies) - answered:
        summary += f" {counted(declined, 'question')} {'was' if declined == 1 else 'were'} declined."
    if lucky := errors - wrong:
        summary += f" {counted(lucky, 'wrong form')} gave the right answer."
    if errors > show:
        summary += f" These are {show} errors; --show N shows more."
    lines += ["", summary, "They are grouped by shape, which is the gold form without its values."]
    whole_groups = {group.shape: group for group in groups}
    for group in first_mistakes(groups, show):
        lines += ["", printable(group.shape), _counts(whole_groups[group.shape], evaluation.right_by)]
        lines += [line for mistake in group.mistakes for line in _mistake_lines(mistake, evaluation.request.language)]
    return lines


def _where_gold_runs(group: ShapeGroup[Mistake]) -> ShapeGroup[Mistake]:
    return replace(group, mistakes=[mistake for mistake in group.mistakes if not mistake.gold_fails])


def _counts(group: ShapeGroup[Mistake], right_by: str) -> str:
    trained = "" if group.training_examples is None else f"; {counted(group.training_examples, 'training example')}"
    return f"{group.misleading} of {counted(group.examples, right_by)} wrong{trained}"


def _mistake_lines(mistake: Mistake, language: str) -> list[str]:
    remarks = [] if mistake.confidence is None else [f"confidence {mistake.confidence:.2f}"]
    if language == JSON:
        remarks.insert(0, error_kind(mistake.gold, mistake.prediction, None, language))
    if mistake.answer_is_right is not None:
        remarks.append(f"{'right' if mistake.answer_is_right else 'wrong'} answer")
    return [
        f"  {printable(mistake.question)}" + (f"  ({', '.join(remarks)})" if remarks else ""),
        f"    gold       {printable(mistake.gold)}",
        f"    predicted  {printable(mistake.prediction) or 'nothing'}",
    ]
