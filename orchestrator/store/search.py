"""One search: its runs, and the writing of what the driver decides about them."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace

from orchestrator.store.definition import Definition
from orchestrator.store.promotion import Promotion
from orchestrator.store.records import Run, SearchRecord, State, trial_seed
from orchestrator.store.run_reader import LEFT_OUT, StoredRun
from orchestrator.store.search_files import MLFLOW_IDS, RUN_RECORD, SEARCH_RECORD, STAGED
from orchestrator.store.standings import Standings
from orchestrator.study.space import Value, active
from semparse_core.base.damage import backup_name, file_damage, mend_record, write_record
from semparse_core.base.storage import Folder
from semparse_core.runs.run_files import PROGRESS, RunFiles


class Search(Standings):
    """A search as its folder was when it was read. Only the holder of the study's lock may change it."""

    def __init__(self, folder: Folder, record: SearchRecord, stored: Mapping[str, StoredRun] | None = None) -> None:
        super().__init__(record.definition, record.choice)
        self.folder = folder
        self.earlier: Search | None = None  # its previous round
        self._record = record
        self._stored = stored or {}
        self._dev_curves = {key: dict(found.dev_curve) for key, found in self._stored.items()}
        # What is wrong with the records that were read, in sentences without their full stops.
        self.restorable = [damage for found in self._stored.values() for damage in found.restorable]
        self.lost = [found.lost for found in self._stored.values() if found.lost]
        runs = [found.run for found in self._stored.values() if found.run]
        self.runs = {run.key: self._in_present_space(run) for run in sorted(runs, key=_trials_first)}

    @property
    def rounds(self) -> list["Search"]:
        """Its rounds, from the first to this one."""
        earlier_rounds = self.earlier.rounds if self.earlier else []
        return [*earlier_rounds, self]

    @property
    def deployed(self) -> "tuple[Search, Run] | None":
        """The model that STUDY/DATASET names, with its round. A later round's champion must first be promoted."""
        if promotion := self.choice.promotion:
            number = self.definition.round if promotion.is_won else promotion.holder_round
            key = promotion.challenger if promotion.is_won else promotion.holder
            for search in self.rounds:
                if search.definition.round == number and key in search.runs:
                    return search, search.runs[key]
        if self.earlier and self.earlier.deployed:
            return self.earlier.deployed
        return (self, self.champion) if self.champion else None

    @property
    def awaits_promotion(self) -> bool:
        """Whether this round's champion has yet to be compared with the model in use."""
        champion, last = self.champion, self.choice.promotion
        if champion is None or self.earlier is None or self.deployed == (self, champion):
            return False
        return last is None or last.challenger != champion.key

    @property
    def promotions_on_test(self) -> int:
        """How many times, in all its rounds, test examples have decided which model is in use."""
        return sum(search.choice.promotion.uses_of_test for search in self.rounds if search.choice.promotion)

    @property
    def has_results(self) -> bool:
        """Whether any run has a score, or is a final that has trained and will have none until its end."""
        return bool(self.lost) or any(map(_has_result, self.runs.values()))

    @property
    def optuna_name(self) -> str:
        """The name of its study in Optuna."""
        definition = self.definition
        name = f"{definition.study}/{definition.label}"
        return f"{name}#{definition.round}" if definition.round > 1 else name

    def files(self, run: Run) -> RunFiles:
        return RunFiles(self.folder / run.key)

    def checkpoint(self, run: Run) -> Folder | None:
        """Return the folder of the run's checkpoint, without checking the files in it."""
        files = self.files(run)
        name = files.progress().checkpoint
        return files.folder / name if name else None

    def dev_curve(self, trial: Run) -> Mapping[int, float]:
        """Return the first objective's score at the best epoch so far, by the epoch of each evaluation."""
        return self._dev_curves.get(trial.key, {})

    def record_score(self, trial: Run) -> None:
        """Extend a trial's dev curve. Its worker has already stored the score."""
        score = trial.dev_score(self.definition.objectives[0].name)
        self._dev_curves.setdefault(trial.key, {})[trial.epochs] = score or 0.0

    def add_trial(self, params: dict[str, Value], retry_of: int | None = None) -> Run:
        number = self._next_trial_number()
        seed = trial_seed(self.definition.protocol["search.seed"], number)
        return self._save_run(Run("trial", number, seed, params, _now_ms(), retry_of=retry_of))

    def add_follow_up_run(self, run: Run) -> Run:
        """Add a rerun, a final or an ensemble, or open again one that has ended."""
        evaluations = self.runs[run.key].test_evaluations if run.key in self.runs else 0
        return self._save_run(replace(run, started_ms=_now_ms(), earlier_test_evaluations=evaluations))

    def set_paused(self, trial: Run, paused: bool) -> Run:
        return self._save_run(replace(trial, paused=paused))

    def finish(self, run: Run, state: State, reason: str | None = None) -> Run:
        """End a run. A `reason` says why it did not end of its own accord: it failed, or the driver stopped it."""
        if reason:  # it is ended from outside, so a worker may still be alive, and must not change its results
            self.files(run).claim()
        return self._save_run(replace(run, state=state, reason=reason, ended_ms=_now_ms(), paused=False))

    def record_winner(self, rerun_winner: int | None, final_seeds: int) -> None:
        self._update_choice(trials=len(self.trials), rerun_winner=rerun_winner, final_seeds=final_seeds)

    def record_promotion(self, promotion: Promotion) -> None:
        self._update_choice(promotion=promotion)

    def redefine(self, definition: Definition) -> None:
        self.definition = definition
        self.runs = {key: self._in_present_space(run) for key, run in self.runs.items()}
        self._save()

    def mend(self, thorough: bool = False) -> Iterator[str]:
        """Restore damaged records from their backups, and yield a sentence for each. Call it before any run starts.

        Unless it is `thorough`, it compares a record with its backup only where their sizes differ.
        """
        sizes = self.folder.sizes()
        records = [SEARCH_RECORD]
        suspects = set(records)
        for key, found in self._stored.items():
            if found.lost:
                yield f"{found.lost}."
                write_record(self.folder / key, RUN_RECORD, found.run.record() if found.run else LEFT_OUT)
            # The worker of an unfinished run restores its progress.
            has_ended = found.run is not None and found.run.state != "running"
            names = [f"{key}/{RUN_RECORD}", f"{key}/{PROGRESS}"] if has_ended else [f"{key}/{RUN_RECORD}"]
            records += names
            suspects.update(names if found.restorable else ())
        for name in records:
            is_suspect = thorough or name in suspects or sizes.get(name) != sizes.get(backup_name(name))
            if is_suspect and (damage := mend_record(self.folder, name)):
                yield f"{damage}. It is restored from its other copy."
        for name in (MLFLOW_IDS, STAGED):
            if name in sizes and (damage := file_damage(self.folder, name)):
                yield f"{damage}. It is written again when it is next needed."
                self.folder.delete(name)
        self.restorable, self.lost = [], []

    def _next_trial_number(self) -> int:
        """Return a number that no trial has had, including any that was lost or deleted but left later runs."""
        stored = [int(key.removeprefix("trial-")) for key in self._stored if key.startswith("trial-")]
        if not self.trials and not stored:
            return 0  # the number that finals have in a search without trials, so the first trial takes them over
        return 1 + max(*stored, *(run.number for run in self.runs.values()), 0)

    def _in_present_space(self, run: Run) -> Run:
        """Give a run the values that it had for keys that were not yet searched when it ran.

        It lacks a key whose condition it does not meet, unless it ran with another value than such trials now have.
        """
        definition = self.definition
        values = definition.settings | definition.former_values | run.params
        point = {key: values[key] for key in definition.space if key in values}
        for key in point.keys() - active(point, definition.conditions).keys():
            if key in definition.settings and point[key] == definition.settings[key]:
                del point[key]
        return replace(run, params=point)

    def _update_choice(self, **decided: object) -> None:
        choice = self.choice.model_copy(update=decided)
        if choice != self.choice:
            self.choice = choice
            self._save()

    def _save(self) -> None:
        self._record = self._record.model_copy(update={"definition": self.definition, "choice": self.choice})
        write_record(self.folder, SEARCH_RECORD, self._record.model_dump(mode="json"))

    def _save_run(self, run: Run) -> Run:
        write_record(self.folder / run.key, RUN_RECORD, run.record())
        self.runs[run.key] = run
        return run


def _has_result(run: Run) -> bool:
    if run.state == "running":
        return run.dev_accuracy is not None or (run.sees_test and run.epochs > 0)
    return run.state != "failed"


def _trials_first(run: Run) -> tuple[bool, int, str]:
    return (False, run.number, "") if run.role == "trial" else (True, 0, run.key)


def _now_ms() -> int:
    return int(time.time() * 1000)
