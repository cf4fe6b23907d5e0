"""Says which searched keys mattered: in a table, and in a few sentences."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from orchestrator.formatting import MISSING, MOST_NAMED, counted, joined, listed, points
from orchestrator.report.effects import (
    Effect,
    Sample,
    fewest_trials,
    measure_effects,
    sample_size_to_detect,
    samples,
    without_averaged_rows,
)
from orchestrator.report.report_data import SearchReportData
from orchestrator.report.tables import Row, TextTable
from orchestrator.study.objectives import Objective
from semparse_core.evaluation.metrics import ACCURACY

_HEADER = (
    *("Search", "Objective", "Parameter", "From", "To"),
    *("Effect", "95% interval", "Holm p", "Runs", "Covers", "Finding"),
)
_MOST_FINDINGS = 3  # in the sentences
_LEFT_OUT = {"stopped": "stopped early", "failed": "failed", "unfinished": "unfinished"}


def searched_effects(searches: list[SearchReportData]) -> list[Effect]:
    """Return the effects in the searches that have begun more than one trial."""
    return measure_effects(samples([search for search in searches if len(search.status.trials) > 1]))


def effects_table(searches: list[SearchReportData]) -> TextTable:
    """Give each key's effect, with the answer as a note. A search that can give none has a row that says why."""
    effects = searched_effects(searches)
    table = table_of(effects)
    rows = list(table.rows)
    with_rows = {effect.samples[0].label for effect in effects}
    for sample in samples([search for search in searches if search.label not in with_rows]):
        finding = f"not measured: it takes {fewest_trials(sample)} complete trials, not {sample.trials}"
        for key in sample.space or [MISSING]:
            cells = (sample.label, sample.objective.name, key, *[MISSING] * 7)
            rows.append((*cells, finding if sample.space else "nothing was searched"))
    return replace(table, rows=rows, notes=(answer(effects), *table.notes) if effects else ())


def table_of(effects: Sequence[Effect]) -> TextTable:
    rows = [_row(effect, effects) for effect in effects]
    return TextTable("The effect of each searched setting on dev", _HEADER, rows, tuple(_notes(effects)))


def question(effects: Sequence[Effect]) -> str:
    """Return the question that the effects answer, such as "Do blocks and heads matter?"."""
    names = list(dict.fromkeys(_name(effect) for effect in effects))
    if len(names) > MOST_NAMED:
        return "Which settings matter?"
    return f"{'Do' if len(names) > 1 else 'Does'} {joined(names)} matter?"


def answer(effects: Sequence[Effect]) -> str:
    """Say what mattered, how large the other effects can be, and what it would take to detect a small one."""
    clear = [effect for effect in effects if effect.is_clear]
    sentences = [_what_mattered(clear), _what_is_unclear(effects), _what_is_unmeasured(effects)]
    return " ".join(filter(None, [*sentences, _what_is_left_out(effects), _what_it_would_take(effects)]))


def where(effect: Effect, effects: Sequence[Effect]) -> str:
    """Name the search of one of the effects, or the data sets that it is the mean over."""
    first, datasets = effect.samples[0], [sample.dataset for sample in effect.samples]
    label = first.label
    if len(datasets) > 1:
        is_all = set(datasets) == {other.samples[0].dataset for other in effects}
        names = f"the {len(datasets)} data sets" if is_all else listed(datasets, "data sets")
        label = "/".join(filter(None, [f"mean of {names}", first.variant]))
    return label if effect.epoch is None else f"{label}, at epoch {effect.epoch}"


def change(effect: Effect) -> str:
    """Name an effect's key and its values, as in "blocks from 6 to 8"."""
    if effect.contrast is None:
        return _name(effect)
    start, end = effect.contrast.shown_values
    if effect.contrast.kind == "bend":
        return f"{_name(effect)} midway, against {start}"
    return f"{_name(effect)} from {start} to {end}"


def signed(objective: Objective, difference: float) -> str:
    return points(difference, 1) if objective.name == ACCURACY else f"{_rounded(difference):+g}"


def _name(effect: Effect) -> str:
    """Return the last part of the key, unless another key ends in the same."""
    name = effect.key.rpartition(".")[2]
    is_shared = sum(key.rpartition(".")[2] == name for key in effect.samples[0].space) > 1
    return effect.key if is_shared else name.replace("_", " ")


def _rounded(number: float) -> float:
    return float(f"{round(number, 12):.3g}") + 0.0


def _amount(objective: Objective, difference: float) -> str:
    if objective.name == ACCURACY:
        amount = round(100 * abs(difference), 1)
        return "1 point" if amount == 1 else f"{amount:g} points"
    return f"{_rounded(abs(difference)):g}"


def _row(effect: Effect, effects: Sequence[Effect]) -> Row:
    values = effect.contrast.shown_values if effect.contrast else (MISSING, MISSING)
    names = (where(effect, effects), effect.objective.name, effect.key, *values)
    runs = str(sum(effect.key in params for sample in effect.samples for params in sample.settings))
    if effect.estimate is None:
        return (*names, MISSING, MISSING, MISSING, runs, MISSING, f"not measured: {effect.obstacle}")
    value, low, high = (signed(effect.objective, number) for number in effect.estimate.interval)
    p_value = f"{effect.corrected_p:.3f}" if effect.corrected_p >= 0.001 else "<0.001"
    covers = "seeds and questions" if effect.estimate.covers_examples else "seeds only"
    is_better = effect.objective.signed_score(effect.estimate.value) > 0
    finding = ("better" if is_better else "worse") if effect.is_clear else "no clear effect"
    return (*names, value, f"{low} to {high}", p_value, runs, covers, finding)


def _notes(effects: Sequence[Effect]) -> list[str]:
    measured = [effect for effect in effects if effect.estimate]
    kinds = {effect.contrast.kind for effect in measured if effect.contrast}
    applies = {
        "An effect is the change in the objective when one setting goes from one value to another, averaged over the "
        "other settings. Accuracy is in points. Runs are the trials, and any reruns and final seeds that were scored "
        "on dev. Only a row whose p is under 0.05 is called better or worse. That p is corrected for the number "
        "of rows and the interval is not, so an interval can leave out 0 in a row with no clear effect.": measured,
        "A number's effect is that of a straight line, which would miss a best value in the middle of the range.": (
            "line" in kinds and "bend" not in kinds
        ),
        "A row that goes to 'midway' sets the middle of a range against the mean of its two ends.": "bend" in kinds,
        "An interval that covers seeds only is for these dev questions: no score was kept for each of them.": any(
            effect.estimate and not effect.estimate.covers_examples for effect in measured
        ),
        "A row with an epoch compares all trials before any was stopped. A slow learner may win later.": any(
            effect.epoch for effect in measured
        ),
    }
    return [note for note, holds in applies.items() if holds]


def _on(effect: Effect) -> str:
    """Say where an effect was measured, to follow a verb."""
    first = effect.samples[0]
    place = f"on {first.label}"
    if len(effect.samples) > 1:
        place = f"on average over {len(effect.samples)} data sets" + (f" in {first.variant}" if first.variant else "")
    return place if effect.epoch is None else f"{place} at epoch {effect.epoch}"


def _what_mattered(clear: list[Effect]) -> str:
    """Give the broadest and largest finding for each key that has one."""

    def priority(effect: Effect) -> tuple[bool, int, float]:
        return effect.epoch is not None, -len(effect.samples), -abs(effect.estimate.value if effect.estimate else 0)

    leading: dict[str, Effect] = {}
    for effect in sorted(clear, key=priority):
        leading.setdefault(effect.key, effect)
    if not leading:
        return ""
    names = [_name(effect) + (" (early in training)" if effect.epoch else "") for effect in leading.values()]
    sentences = [f"What mattered: {joined(names)}."]
    for effect in list(leading.values())[:_MOST_FINDINGS]:
        assert effect.estimate is not None
        value, low, high = effect.estimate.interval
        objective = effect.objective
        least, most = (_amount(objective, end) for end in sorted((low, high), key=abs))
        sentences.append(
            f"{_as_action(effect)} {'raises' if value > 0 else 'lowers'} dev {objective.name} by "
            f"{_amount(objective, value)} {_on(effect)} "
            f"(95% interval {least.removesuffix(' points').removesuffix(' point')} to {most})."
        )
    return " ".join(sentences)


def _as_action(effect: Effect) -> str:
    """Word an effect's change as the subject of a sentence."""
    if effect.contrast and effect.contrast.kind == "bend":
        return f"Compared with the mean of {effect.contrast.shown_values[0]}, setting {_name(effect)} midway"
    return f"Taking {change(effect)}"


def _what_is_unclear(effects: Sequence[Effect]) -> str:
    """Name the keys that were measured without a finding, and the largest effect that each could have."""
    mattered = {effect.key for effect in effects if effect.is_clear}
    unclear = [effect for effect in without_averaged_rows(effects) if effect.estimate and effect.key not in mattered]
    if not unclear:
        return ""
    names = list(dict.fromkeys(_name(effect) for effect in unclear))
    if mattered:
        opening = f"No effect of {_either(names)} can be told from noise."
    else:
        opening = f"Nothing can be told apart: any effect of {_either(names)} is within the noise."
    # Stopping takes out the trials that would show a large effect, so it leaves no bound.
    is_bounded = not any("stopped" in sample.left_out or sample.epoch for row in unclear for sample in row.samples)
    if not is_bounded or len({effect.objective for effect in unclear}) > 1:
        return opening
    bounds: dict[str, float] = {}
    for effect in unclear:
        assert effect.estimate is not None
        _, low, high = effect.estimate.interval
        bounds[_name(effect)] = max(bounds.get(_name(effect), 0.0), -low, high)
    objective = unclear[0].objective
    limits = [f"{_amount(objective, bound)} for {name}" for name, bound in bounds.items()]
    if len(bounds) > MOST_NAMED or len(bounds) == 1:
        limits = [_amount(objective, max(bounds.values()))]
    places = {_on(effect) for effect in unclear}
    place = f", {places.pop()}" if len(places) == 1 and len(unclear[0].samples) > 1 else ""
    these = "" if all(row.estimate and row.estimate.covers_examples for row in unclear) else " on these questions"
    # Without a bend, a value in the middle of a range could differ from both ends by more.
    kinds = {effect.contrast.kind for effect in unclear if effect.contrast}
    ends = "Between the lowest and the highest values, that" if kinds == {"line"} else "That"
    if kinds == {"line", "choice"}:
        ends = "Between categories, and between a number's lowest and highest values, that"
    return f"{opening} {ends} rules out a change in dev {objective.name}{these} of more than {joined(limits)}{place}."


def _either(names: list[str]) -> str:
    if len(names) > MOST_NAMED:
        return f"{len(names)} settings"
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _what_is_unmeasured(effects: Sequence[Effect]) -> str:
    """Name the keys that no search could measure, with the first reason."""
    measured = {effect.key for effect in effects if effect.estimate}
    unmeasured = [effect for effect in effects if effect.key not in measured]
    if not unmeasured:
        return ""
    names = list(dict.fromkeys(_name(effect) for effect in unmeasured))
    first = unmeasured[0]
    has_one_reason = len({effect.obstacle for effect in unmeasured}) == 1
    example = "" if has_one_reason else f"for {_name(first)} on {first.samples[0].label}, "
    return f"The trials cannot tell the effect of {_either(names)}: {example}{first.obstacle}."


def _what_is_left_out(effects: Sequence[Effect]) -> str:
    states = Counter(state for sample in _samples_of(effects) for state in sample.left_out)
    if not states:
        return ""
    counts = joined([f"{states[state]} {words}" for state, words in _LEFT_OUT.items() if states[state]])
    sentence = f"The scores at the end of training leave out {counted(states.total(), 'trial')} ({counts})"
    if states["stopped"]:
        return f"{sentence}, so they understate the effects; search.pruner=none runs every trial to its end."
    return f"{sentence}."


def _samples_of(effects: Sequence[Effect]) -> list[Sample]:
    return list(dict.fromkeys(sample for effect in effects for sample in effect.samples))


def _what_it_would_take(effects: Sequence[Effect]) -> str:
    if (needed := sample_size_to_detect(effects)) is None:
        return ""
    measured = _samples_of([effect for effect in effects if effect.estimate and effect.epoch is None])
    difference = f"a difference of {_amount(measured[0].objective, needed.difference)}"
    if all(sample.scores.ndim == 1 for sample in measured):
        difference += " on these questions"
    if needed.trials is None:
        return f"No practical number of trials could detect {difference}."
    each = ""
    if len(measured) > 1:
        each = " of each search" if any(sample.variant for sample in measured) else " on each data set"
    roughly = round(needed.trials, 2 - len(str(needed.trials)))  # to two significant figures
    trials = f"{roughly} trials or reruns{each}"
    if not needed.dev_examples:
        if needed.trials <= min(sample.trials for sample in measured):
            return f"The study has enough trials for an 80% chance of detecting {difference}."
        return f"An 80% chance of detecting {difference} would take about {trials}."
    sizes = sorted(sample.scores.shape[1] for sample in measured if sample.scores.ndim > 1)
    size = str(sizes[0]) if sizes[0] == sizes[-1] else f"{sizes[0]} to {sizes[-1]}"
    verdict = "No" if needed.is_dev_surely_too_small else "Probably no"
    return (
        f"{verdict} number of trials could reliably detect {difference}, because dev has only {size} questions. "
        f"Detecting it would take about {needed.dev_examples} dev questions and {trials}; "
        "search.folds adds train's questions to dev."
    )
