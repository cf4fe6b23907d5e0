"""Tables of plain text, and those that the terminal shows. They need only a study's status."""

import re
from dataclasses import dataclass, replace

from orchestrator.report.formatting import MISSING, counted, deviation_percent, duration, mean_percent, percent, setting
from orchestrator.search.status import FinalStatus, RerunStatus, SearchStatus, StudyStatus, TrialStatus

Row = tuple[str, ...]
RUN_COLUMNS = ("Run", "State", "Setting", "Epochs", "Dev", "Test", "Time", "Reason")
_FIGURE = re.compile(r"[-+<]?\d[\d.hms]*( to [-+]?[\d.]+)?")


@dataclass(frozen=True)
class TextTable:
    title: str
    header: Row
    rows: list[Row]
    notes: tuple[str, ...] = ()
    verbatim: tuple[str, ...] = ()  # the columns that hold questions and forms

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds only figures."""
        return [
            name not in self.verbatim and all(_FIGURE.fullmatch(cell) for cell in self._filled(index))
            for index, name in enumerate(self.header)
        ]

    def without(self, *names: str) -> "TextTable":
        kept = [index for index, name in enumerate(self.header) if name not in names]
        header, *rows = (tuple(row[index] for index in kept) for row in (self.header, *self.rows))
        return replace(self, header=header, rows=rows)

    def compact(self) -> "TextTable":
        """Without the columns that say nothing."""
        empty = [name for index, name in enumerate(self.header) if self.rows and not self._filled(index)]
        return self.without(*(name for name in empty if name not in self.verbatim))

    def _filled(self, index: int) -> list[str]:
        return [row[index] for row in self.rows if row[index] not in ("", MISSING)]


def results_table(status: StudyStatus) -> TextTable:
    header = ("Search", "Best setting", "Dev", "Reruns", "Test", "SD", "Seeds", "Paper")
    rows = [row for search in status.searches for row in _results(search)]
    published = any(search.paper_accuracy for search in status.searches)
    notes = ("Paper is the Transformer of Ferraro and Suominen (2020).",) * published
    table = TextTable(f"{status.study}: accuracy in percent", header, rows, notes)
    return table if any(search.reruns for search in status.searches) else table.without("Reruns")


def runs_table(search: SearchStatus) -> TextTable:
    title = f"{search.label} (profile {search.profile}; test scored {counted(search.test_scorings, 'time')})"
    return TextTable(title, RUN_COLUMNS, run_rows(search)).compact()


def all_tables(status: StudyStatus) -> list[TextTable]:
    return [results_table(status), *map(runs_table, status.searches)]


def run_rows(search: SearchStatus) -> list[Row]:
    rows = [
        _run(f"trial {run.number}" + " (best)" * (run.number == search.best_trial), run, setting(run.params))
        for run in search.trials
    ]
    rows += [_run(f"rerun of {run.trial}", run, f"seed {run.seed}") for run in search.reruns]
    rows += [_run(f"final seed {run.seed}", run) for run in search.final]
    return rows + ([_run(f"ensemble of {search.ensemble.seed}", search.ensemble)] if search.ensemble else [])


def _run(name: str, run: TrialStatus | RerunStatus | FinalStatus, described: str = "") -> Row:
    test = run.test_accuracy if isinstance(run, FinalStatus) else None
    figures = (str(run.epochs or MISSING), percent(run.dev_accuracy), percent(test), duration(run.seconds))
    return (name, run.state, described, *figures, run.reason or "")


def _results(search: SearchStatus) -> list[Row]:
    best, scores, ensemble = search.winner, search.test_accuracies, search.ensemble
    label = search.label + " (synthetic)" * (search.dataset == "demo") + " (pretrained)" * bool(search.pretrained)
    paper = percent(search.paper_accuracy)
    chosen = setting(best.params) if best else setting({}) if search.as_given else None
    dev_scores = [run.dev_accuracy for run in search.final if run.state == "complete" and run.dev_accuracy is not None]
    seeds = (
        label,
        " ".join(filter(None, [search.pretrained, chosen])) if chosen else MISSING,
        percent(best.dev_accuracy) if best else mean_percent(dev_scores),
        mean_percent(search.rerun_scores(search.best_trial)),
        mean_percent(scores),
        deviation_percent(scores),
        str(len(scores)),
        paper,
    )
    if ensemble is None:
        return [seeds]
    dev, test = percent(ensemble.dev_accuracy), percent(ensemble.test_accuracy)
    return [seeds, (label, f"ensemble of {ensemble.seed}", dev, MISSING, test, MISSING, MISSING, paper)]
