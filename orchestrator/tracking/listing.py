"""How a run appears in MLflow's lists: its name, its colour, its place, and a remark on how it stands."""

import colorsys
import json
import math
import statistics
import zlib
from decimal import Decimal

from orchestrator.formatting import counted, with_remarks
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from semparse_core.evaluation.metrics import ACCURACY

# These are tags, since they change as a study goes on, and MLflow cannot delete a metric.
ORDER = "orch.order"  # sorting by it lists each search's runs together
REMARK = "orch.remark"  # how far a run has come, or why it was or was not chosen
CHAMPION = "orch.champion"
MEAN_TEST_ACCURACY = "orch.mean_test_accuracy"
RUN_NAME = "mlflow.runName"
_LARGEST_SORTED = 10**16
_LAST_ROUND = 9999
_GOLDEN_ANGLE = 137.508  # degrees of hue, by which neighbouring runs differ most
_LIGHTNESS = {"trial": 0.45, "rerun": 0.72, "final": 0.24, "ensemble": 0.1}


def appearance(search: Search, run: Run, is_champion: bool = False) -> dict[str, str]:
    """Return the tags for a run's name and colour. A narrow list cuts names short, so what differs comes first."""
    remarks = {
        "winner": run.role == "trial" and search.winner_chosen and run == search.best,
        "champion": is_champion,
        "superseded": is_superseded(search, run),
        "paused": run.paused,
        run.state: run.state in ("pruned", "failed"),
    }
    title = with_remarks(run.title, remarks)
    return {RUN_NAME: f"{title}, {round_label(search)}", "mlflow.runColor": _colour(search, run)}


def listing_tags(search: Search, run: Run, is_winner: bool, is_champion: bool) -> dict[str, str]:
    """Return the tags that the prepared tables show and sort by."""
    tags = {ORDER: _order(search, run, is_winner), REMARK: _remark(search, run, is_winner, is_champion)}
    if run.role in ("trial", "final"):
        tags[CHAMPION] = json.dumps(is_champion)
    if run.role == "final":
        scores = [final.test[ACCURACY] for final in search.finals if final.test]
        is_counted = run.test and not is_superseded(search, run)
        tags[MEAN_TEST_ACCURACY] = (
            f"{statistics.mean(scores):.4f} over {counted(len(scores), 'seed')}" if is_counted else ""
        )
    return tags


def round_label(search: Search) -> str:
    definition = search.definition
    return definition.label + (f" round {definition.round}" if definition.round > 1 else "")


def is_superseded(search: Search, run: Run) -> bool:
    """Whether it is a final or an ensemble of a trial that has since been beaten."""
    return run.sees_test and run not in (*search.finals, *search.ensembles)


def descending_text(number: float) -> str:
    """Return digits that sort as text in the opposite order to the numbers, to 12 decimal places."""
    bounded = max(-_LARGEST_SORTED, min(number, _LARGEST_SORTED))
    return f"{_LARGEST_SORTED - Decimal(bounded):030.12f}"


def _colour(search: Search, run: Run) -> str:
    """Return a colour for a run's curves. A rerun is a paler shade of its trial, and the finals are dark."""
    place = run.seed if run.sees_test else run.number
    hue = (zlib.crc32(search.definition.label.encode()) + place * _GOLDEN_ANGLE) % 360
    parts = colorsys.hls_to_rgb(hue / 360, _LIGHTNESS[run.role], 0.7)
    return "#" + "".join(f"{round(255 * part):02x}" for part in parts)


def _order(search: Search, run: Run, is_winner: bool) -> str:
    """Return a text that sorts by search, then by round with the latest first, then by the run's place.

    MLflow sorts by one column only. The text does not depend on the other runs' scores, or each new trial would
    rewrite the tags of all that it beats.
    """
    definition = search.definition
    if run.role == "trial":
        score = run.signed_score(definition.objectives[0]) if run.dev_accuracy is not None else -math.inf
        place = f"0 {int(not is_winner)} {descending_text(score)} {run.number:06}"
    else:
        place = f"{2 if run.members else 1} {run.members or run.seed:06}"
    return f"{definition.label} {_LAST_ROUND - definition.round} {definition.uid} {place}"


def _remark(search: Search, run: Run, is_winner: bool, is_champion: bool) -> str:
    if run.state == "running":
        return _progress_remark(search, run)
    if run.state == "pruned":
        return f"pruned at epoch {run.epochs}"
    if run.state == "failed":
        return (run.reason or "").partition("\n")[0]
    if run.role == "trial":
        return _rerun_remark(search, run, is_winner)
    if is_champion:
        return "best seed on dev" if run.dev_accuracy is not None else "first seed (no dev)"
    return ""


def _progress_remark(search: Search, run: Run) -> str:
    """Say how far an unfinished run has come, and whether it has a score yet."""
    if run.role == "ensemble":
        return ""
    if run.paused:
        return f"paused at epoch {run.epochs}"
    settings = {**search.definition.settings, **run.params, **run.overrides}
    max_epochs = settings.get("training.max_epochs")
    if max_epochs is None:
        return ""
    epoch = f"epoch {run.epochs}/{max_epochs}"
    if run.dev_accuracy is not None:
        return f"best so far, {epoch}"
    has_dev = run.role != "final" or search.definition.final_has_dev
    if run.epochs:
        return f"{epoch}, no score yet"
    # A run is saved only about once a minute, so one that has saved no epoch may be well under way.
    first_evaluation = min(settings.get("training.eval_every", max_epochs), max_epochs) if has_dev else max_epochs
    return f"no score until epoch {first_evaluation}"


def _rerun_remark(search: Search, trial: Run, is_winner: bool) -> str:
    """Give the mean score of a trial's reruns. A failure has the worst score, as in choosing the winner."""
    objective = search.definition.objectives[0]
    reruns = [run for run in search.reruns if run.number == trial.number and run.state in ("complete", "failed")]
    if not reruns:
        return ""
    scores = [run.dev_score(objective.name) if run.state == "complete" else None for run in reruns]
    mean = statistics.fmean(objective.worst_score if score is None else score for score in scores)
    has_won = is_winner and search.choice.rerun_winner is not None
    return f"{'won reruns' if has_won else 'reruns'}: mean {mean:.4f}"
