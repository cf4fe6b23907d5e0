"""Measures what each searched key does to the objective on dev, and how many trials would measure it better.

`samples` takes the scores from a study's searches, and `measure_effects` fits them. effect_text.py words the result.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orchestrator.formatting import counted, joined
from orchestrator.report.contrasts import Contrast, contrasts_of, is_categorical, tried_values
from orchestrator.report.report_data import SearchReportData
from orchestrator.store.records import Run
from orchestrator.study.objectives import BY_ACCURACY, Objective
from orchestrator.study.space import Space, Value, size
from semparse_core.evaluation.metrics import ACCURACY
from semparse_core.evaluation.regression import SIGNIFICANCE_LEVEL, Estimate, Fit
from semparse_core.evaluation.significance import holm

DIFFERENCE_TO_DETECT = 0.02  # of a share; for any other objective, of its mean
_TRIALS_FOR_EACH_CONTRAST = 2  # with fewer, no bends are fitted, so that some trials are left to measure noise
_DEV_SIZES = (300, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000)  # to suggest, where dev is too small
_WORTHWHILE_SAVING = 2  # a larger dev is suggested while it divides the trials by more than this


@dataclass(frozen=True, eq=False)
class Sample:
    """The statistical sample of one search: the settings and dev scores of those of its runs that can be compared."""

    dataset: str
    space: Space
    settings: Sequence[Mapping[str, Value]]  # of each run
    scores: NDArray[np.float64]  # a row for each run. It has a column for each dev example, or only the total
    trials: int  # the other runs repeat a trial's settings on other seeds
    groups: Sequence[int] = ()  # equal for dev examples that were drawn together
    variant: str | None = None
    objective: Objective = BY_ACCURACY
    epoch: int | None = None  # at which the runs are compared, if that is not their end
    left_out: Sequence[str] = ()  # the state of each trial that is not among the runs: stopped, failed or unfinished

    @property
    def averaging_key(self) -> tuple[object, ...]:
        """Equal for samples whose effects can be averaged."""
        return self.variant, self.objective, self.epoch

    @property
    def label(self) -> str:
        return "/".join(filter(None, [self.dataset, self.variant]))


@dataclass(frozen=True)
class Effect:
    """The effect of one key in one sample, or its mean over several. Without an estimate, `obstacle` says why."""

    samples: tuple[Sample, ...]
    key: str
    contrast: Contrast | None = None
    estimate: Estimate | None = None
    obstacle: str = ""
    corrected_p: float = 1.0

    @property
    def is_clear(self) -> bool:
        return self.corrected_p < SIGNIFICANCE_LEVEL

    @property
    def objective(self) -> Objective:
        return self.samples[0].objective

    @property
    def epoch(self) -> int | None:
        return self.samples[0].epoch


class SampleSize(NamedTuple):
    """The trials and dev examples that it would take to detect a difference."""

    difference: float
    trials: int | None  # for each sample. It is None if no number would do
    dev_examples: int = 0  # that `trials` assumes, where the present dev seems too small
    is_dev_surely_too_small: bool = False


def samples(searches: list[SearchReportData]) -> list[Sample]:
    """Return a sample of each search's complete runs, and another of all its trials if some were stopped early."""
    found = []
    for search in searches:
        found.append(complete_runs(search))
        if early := _before_any_stopped(search):
            found.append(early)
    return found


def complete_runs(search: SearchReportData) -> Sample:
    """Return the complete trials, with those reruns and final seeds that were scored on the same dev.

    The winner's own trial stays in. It was lucky as much as the others were unlucky, so dropping it would bias the fit.
    """
    objective = search.objective
    runs = [run for run in search.runs if run.state == "complete" and run.role != "ensemble"]
    runs = [run for run in runs if run.dev_score(objective.name) is not None]
    trials = [run for run in search.runs if run.role == "trial"]
    counted_trials = {run.key for run in runs if run.role == "trial"}
    ranks = [search.progress[run.key].dev_ranks for run in runs]
    if objective.name == ACCURACY and all(ranks) and len(set(map(len, ranks))) == 1:
        scores = (np.array(ranks) == 1).astype(float)
        groups = search.dev_groups if len(search.dev_groups) == len(ranks[0]) else ()
    else:
        scores, groups = np.array([run.dev_score(objective.name) for run in runs], dtype=float), ()
    return Sample(
        dataset=search.status.dataset,
        variant=search.status.variant,
        space={key: dimension for key, dimension in search.definition.space.items() if size(dimension) > 1},
        objective=objective,
        settings=[run.params for run in runs],
        scores=scores,
        groups=groups,
        trials=len(counted_trials),
        left_out=[_incomplete_state(run) for run in trials if run.key not in counted_trials],
    )


def measure_effects(samples: Sequence[Sample]) -> list[Effect]:
    """Return the effects in each sample, and then their means over data sets. All share one correction by Holm."""
    effects = [effect for sample in samples for effect in _effects_in(sample, samples)]
    effects += _means_over_datasets(effects)
    p_values = {row: effect.estimate.p_value for row, effect in enumerate(effects) if effect.estimate}
    for row, corrected in zip(p_values, holm(list(p_values.values())), strict=True):
        effects[row] = replace(effects[row], corrected_p=corrected)
    return effects


def without_averaged_rows(effects: Sequence[Effect]) -> list[Effect]:
    """Return the means over data sets, and the effects of single searches that are not part of such a mean."""
    pooled = {(sample, effect.contrast) for effect in effects if len(effect.samples) > 1 for sample in effect.samples}
    return [
        effect for effect in effects if len(effect.samples) > 1 or (effect.samples[0], effect.contrast) not in pooled
    ]


def seed_margin(sample: Sample) -> float | None:
    """Return how far the seed alone takes 95% of the runs, or None if they are too few to tell."""
    contrasts = _contrasts(sample, [])
    return _fit(sample, contrasts).run_margin() if contrasts else None


def sample_size_to_detect(effects: Sequence[Effect]) -> SampleSize | None:
    """Return the evenly spread trials that would detect a small effect of any key, on average over the data sets.

    Return None where nothing has been measured at the end of training.
    """
    measured = [effect for effect in without_averaged_rows(effects) if effect.estimate and effect.epoch is None]
    measured = [effect for effect in measured if effect.objective == measured[0].objective]
    if not measured:
        return None
    scores = np.concatenate([sample.scores.ravel() for effect in measured for sample in effect.samples])
    is_share = not measured[0].objective.is_cost and scores.min() >= 0 and scores.max() <= 1
    difference = DIFFERENCE_TO_DETECT * (1.0 if is_share else float(np.abs(scores).mean()))
    # A larger study fits the bends too, and its correction counts them.
    rows = sum(_rows_in_a_larger_study(effect) for effect in effects if effect.epoch is None)

    def trials_with(dev_examples: int, effects: list[Effect] = measured) -> float:
        return max(_trials_to_detect(effect, difference, SIGNIFICANCE_LEVEL / rows, dev_examples) for effect in effects)

    optimistic = [
        replace(effect, estimate=effect.estimate.with_least_example_variance())
        for effect in measured
        if effect.estimate
    ]
    # Near the smallest dev that could do, the number of trials is vast and says little.
    for dev_examples in (0, *_DEV_SIZES):
        trials = trials_with(dev_examples)
        larger = next((larger for larger in _DEV_SIZES if larger > dev_examples), dev_examples)
        if math.isfinite(trials) and (not dev_examples or trials <= _WORTHWHILE_SAVING * trials_with(larger)):
            return SampleSize(difference, int(trials), dev_examples, math.isinf(trials_with(0, optimistic)))
    return SampleSize(difference, None)


def fewest_trials(sample: Sample) -> int:
    """Return the trials that can measure every key: one for each contrast, one for the mean and one for the noise."""
    return sum(len(values) - 1 if is_categorical(values) else 1 for values in sample.space.values()) + 2


def _was_stopped(trial: Run) -> bool:
    return trial.state == "pruned" or bool(trial.paused)


def _incomplete_state(trial: Run) -> str:
    """Return why a trial has no score at the end of training: it is "stopped", "unfinished" or "failed"."""
    if _was_stopped(trial):
        return "stopped"
    return "unfinished" if trial.state == "running" else "failed"


def _before_any_stopped(search: SearchReportData) -> Sample | None:
    """Compare the trials at the last evaluation that all of them reached, or return None if none was stopped early.

    Stopping removes the poor trials, so the complete ones alone would hide a value that does harm.
    """
    objective = search.objective
    curves: dict[str, dict[int, float]] = {}
    for key, progress in search.progress.items():
        scores = {epoch.number: epoch.dev_score(objective.name) for epoch in progress.history}
        curves[key] = {number: score for number, score in scores.items() if score is not None}
    trials = [run for run in search.runs if run.role == "trial" and curves[run.key]]
    stopped = [run for run in trials if _was_stopped(run)]
    if not stopped:
        return None
    epoch = min(max(curves[run.key]) for run in stopped)
    reached = [run for run in trials if run.state == "complete" or max(curves[run.key]) >= epoch]
    reached = [run for run in reached if min(curves[run.key]) <= epoch]
    latest = [curves[run.key][max(number for number in curves[run.key] if number <= epoch)] for run in reached]
    return replace(
        complete_runs(search),
        settings=[run.params for run in reached],
        scores=np.array(latest),
        groups=(),
        trials=len(reached),
        epoch=epoch,
        left_out=(),
    )


def _contrasts(sample: Sample, samples: Sequence[Sample]) -> list[Contrast]:
    """Return the contrasts to fit in one of the samples."""
    contrasts = []
    for key, dimension in sample.space.items():
        peers = [
            peer for peer in samples if peer.averaging_key == sample.averaging_key and peer.space.get(key) == dimension
        ]
        elsewhere = [value for peer in peers for value in tried_values(key, peer.settings)]
        contrasts += contrasts_of(key, dimension, tried_values(key, sample.settings), elsewhere)
    lines_and_choices = [contrast for contrast in contrasts if contrast.kind != "bend"]
    has_one_key = len({contrast.key for contrast in contrasts}) == 1
    if not contrasts or not (has_one_key or sample.trials >= _TRIALS_FOR_EACH_CONTRAST * len(contrasts)):
        return lines_and_choices
    fit = _fit(sample, contrasts)
    return contrasts if all(map(fit.coefficient, range(len(contrasts)))) else lines_and_choices


def _fit(sample: Sample, contrasts: list[Contrast]) -> Fit:
    columns = [contrast.column(sample.space[contrast.key], sample.settings) for contrast in contrasts]
    return Fit(np.transpose(columns), sample.scores, sample.groups)


def _effects_in(sample: Sample, samples: Sequence[Sample]) -> Iterator[Effect]:
    contrasts = _contrasts(sample, samples)
    fit = _fit(sample, contrasts) if contrasts else None
    too_few = f"it takes {fewest_trials(sample)} complete trials, not {sample.trials}"
    has_too_few = sample.trials < fewest_trials(sample)
    for key in sample.space:
        columns = [column for column, contrast in enumerate(contrasts) if contrast.key == key]
        if fit is None or not columns:
            tried = counted(len(tried_values(key, sample.settings)), "value")
            yield Effect((sample,), key, obstacle=too_few if has_too_few else f"the complete trials have {tried} of it")
            continue
        for column in columns:
            if coefficient := fit.coefficient(column):
                yield Effect((sample,), key, contrasts[column], Estimate((coefficient,)))
                continue
            others = list(dict.fromkeys(contrasts[other].key for other in fit.confounded_with(column)))
            confounded = f"it always changed together with {joined([other for other in others if other != key])}"
            yield Effect((sample,), key, contrasts[column], obstacle=too_few if has_too_few else confounded)


def _means_over_datasets(effects: list[Effect]) -> list[Effect]:
    shared: dict[object, list[Effect]] = defaultdict(list)
    for effect in effects:
        if effect.estimate:
            shared[effect.samples[0].averaging_key, effect.contrast].append(effect)
    means = []
    for same in shared.values():
        if len(same) > 1:
            parts = tuple(effect.estimate.parts[0] for effect in same if effect.estimate)
            means.append(
                replace(same[0], samples=tuple(effect.samples[0] for effect in same), estimate=Estimate(parts))
            )
    return means


def _rows_in_a_larger_study(effect: Effect) -> int:
    """Return the rows that an effect stands for in a study with trials enough to fit the bends."""
    kind = effect.contrast.kind if effect.contrast else "line"
    if kind == "bend":
        return 0
    return 2 if kind == "line" and size(effect.samples[0].space[effect.key]) > 2 else 1


def _trials_to_detect(effect: Effect, difference: float, level: float, dev_examples: int) -> float:
    if effect.contrast is None or effect.estimate is None or effect.contrast.kind == "bend":
        return 0
    sample = effect.samples[0]
    share_with_key = fmean(effect.key in params for params in sample.settings)
    variance_factor = effect.contrast.variance_factor_of_one_run(sample.space[effect.key]) / share_with_key
    runs = effect.estimate.runs_to_detect(difference, level, variance_factor, fewest_trials(sample) - 1, dev_examples)
    return math.inf if runs is None else runs
