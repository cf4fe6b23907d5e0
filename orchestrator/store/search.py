"""One search's runs, as the ledger stores them."""

import time
from collections.abc import Mapping
from dataclasses import asdict, replace

import optuna
from optuna.pruners import BasePruner
from optuna.trial import FrozenTrial

from orchestrator.store import trials
from orchestrator.store.definition import Definition
from orchestrator.store.records import Choice, Handover, Run, SearchCopy, State, trial_seed
from orchestrator.store.search_files import RUN_COPY, SEARCH_COPY
from orchestrator.store.standings import Standings
from orchestrator.study.space import Value
from semparse_core.base.checksums import checked_json
from semparse_core.base.storage import Folder
from semparse_core.runs.recovery import whole_checkpoints
from semparse_core.runs.run_files import Progress, RunFiles

DEFINITION = "orch.definition"
_FOLLOW_UP = "orch.later."  # before the key of every run that is no trial
# In the order of writing: the last says that the others are settled.
_CHOICE = {
    "handover": "orch.handover",
    "final_seeds": "orch.final_seeds",
    "rerun_winner": "orch.winner",
    "trials": "orch.settled",
}


class Search(Standings):
    """One search's trials and final runs. Only the holder of the driver's lock may change them."""

    def __init__(
        self,
        study: optuna.Study,
        definition: Definition,
        study_folder: Folder,
        storage: optuna.storages.BaseStorage,
    ) -> None:
        super().__init__(definition)
        self.folder = study_folder / definition.label / definition.uid
        self._study = study
        self._storage = storage
        self._id = storage.get_study_id_from_name(study.study_name)
        self.earlier: Search | None = None  # its previous round
        self.refresh()

    def refresh(self) -> None:
        attributes = self._study.user_attrs  # first, so that no final is seen without its trial
        runs = [trials.as_run(trial, self.definition) for trial in self.optuna_trials()]
        for name in sorted(name for name in attributes if name.startswith(_FOLLOW_UP)):
            run = Run.from_stored(attributes[name])
            values = self.definition.former_values | run.params
            runs.append(replace(run, params={key: values[key] for key in self.definition.space}))
        self.runs = {run.key: run for run in runs}
        self.choice = Choice(**{field: attributes[name] for field, name in _CHOICE.items() if name in attributes})

    @property
    def rounds(self) -> list["Search"]:
        """From the first to this one."""
        return [*(self.earlier.rounds if self.earlier else ()), self]

    @property
    def deployed(self) -> "tuple[Search, Run] | None":
        """The model that STUDY/DATASET names, with its round. A later round's champion must first win its handover."""
        if handover := self.choice.handover:
            number = self.definition.round if handover.is_won else handover.holder_round
            key = handover.challenger if handover.is_won else handover.holder
            for search in self.rounds:
                if search.definition.round == number and key in search.runs:
                    return search, search.runs[key]
        held = self.earlier.deployed if self.earlier else None
        return held or ((self, self.champion) if self.champion else None)

    @property
    def awaits_promotion(self) -> bool:
        """Whether this round's champion has yet to be compared with the model in use."""
        champion, last = self.champion, self.choice.handover
        if champion is None or self.earlier is None or self.deployed == (self, champion):
            return False
        return last is None or last.challenger != champion.key

    @property
    def promotions_on_test(self) -> int:
        """How many times, in all its rounds, test examples have decided which model is in use."""
        return sum(search.choice.handover.uses_of_test for search in self.rounds if search.choice.handover)

    @property
    def has_results(self) -> bool:
        """A score, or the epochs of a final run that will have none until its end."""
        if any(run.state in ("complete", "pruned") for run in self.runs.values()):
            return True
        unfinished = ((run, self.files(run).progress()) for run in self.runs.values() if run.state == "running")
        return any(run.epochs or progress.best or (run.sees_test and progress.history) for run, progress in unfinished)

    def files(self, run: Run) -> RunFiles:
        return RunFiles(self.folder / run.key)

    def saved_progress(self, run: Run) -> Progress:
        """Of a complete run. Where that is lost, it has no history, and names what the folder still holds."""
        progress = self.files(run).progress()
        if progress.checkpoint:
            return progress
        latest = next(reversed(whole_checkpoints(self.files(run))), None)
        return Progress(checkpoint=latest, trained=True, test=run.test, named_tests=run.named_tests)

    def checkpoint(self, run: Run) -> Folder | None:
        name = self.saved_progress(run).checkpoint
        return self.files(run).folder / name if name else None

    @property
    def optuna_name(self) -> str:
        """The name of its study in Optuna."""
        return self._study.study_name

    def dev_curve(self, trial: Run) -> Mapping[int, float]:
        """Return the first objective's score at the best epoch so far, by the epoch of each evaluation."""
        return self._storage.get_trial(self._trial_id(trial)).intermediate_values

    def optuna_trials(self) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False)

    def copies(self) -> dict[str, bytes]:
        """What its folder should hold of the ledger, by each file's name."""
        return {SEARCH_COPY: self._own_copy(), **{f"{key}/{RUN_COPY}": _copy(run) for key, run in self.runs.items()}}

    def redefine(self, definition: Definition) -> None:
        self._study.set_user_attr(DEFINITION, definition.model_dump(mode="json"))
        self.definition = definition
        self.refresh()
        self.folder.write(SEARCH_COPY, self._own_copy())

    def add_trial(self, params: dict[str, Value], retry_of: int | None = None) -> Run:
        number = len(self.trials)
        seed = trial_seed(self.definition.protocol["search.seed"], number)
        return self._copied(self.insert(Run("trial", number, seed, params, _now_ms(), retry_of=retry_of), {}))

    def add_follow_up_run(self, run: Run) -> Run:
        scorings = self.runs[run.key].test_scorings if run.key in self.runs else 0
        return self._copied(self.insert(replace(run, started_ms=_now_ms(), earlier_scorings=scorings), {}))

    def insert(self, run: Run, scores_by_epoch: Mapping[int, float]) -> Run:
        """Into the ledger alone. One transaction writes a trial, so a kill never leaves half of one."""
        if run.role == "trial":
            trial = trials.as_trial(run, self.definition, self.optuna_trials(), scores_by_epoch)
            run = self._read_trial(self._storage.create_new_trial(self._id, trial))
        else:
            self._study.set_user_attr(_FOLLOW_UP + run.key, asdict(run))
        self.runs[run.key] = run
        return run

    def record_winner(self, rerun_winner: int | None, final_seeds: int) -> None:
        self._record_choice(trials=len(self.trials), rerun_winner=rerun_winner, final_seeds=final_seeds)

    def record_handover(self, handover: Handover) -> None:
        self._record_choice(handover=handover)

    def insert_choice(self, choice: Choice) -> None:
        for field, name in _CHOICE.items():
            self._study.set_user_attr(name, choice.model_dump()[field])
        self.choice = choice

    def record_score(self, trial: Run) -> None:
        """Its first objective, at its best epoch so far."""
        score = trial.dev_score(self.definition.objectives[0].name)
        self._storage.set_trial_intermediate_value(self._trial_id(trial), trial.epochs, score or 0.0)

    def should_prune(self, trial: Run, pruner: BasePruner) -> bool:
        return pruner.prune(self._study, self._storage.get_trial(self._trial_id(trial)))

    def set_paused(self, trial: Run, paused: bool) -> Run:
        self._storage.set_trial_user_attr(self._trial_id(trial), trials.PAUSED, paused and trials.outcome(trial))
        self.runs[trial.key] = replace(trial, paused=paused)
        return self.runs[trial.key]

    def finish(self, run: Run, state: State, reason: str | None = None) -> Run:
        run = replace(run, state=state, reason=reason, ended_ms=_now_ms(), paused=False)
        if run.role != "trial":
            return self._copied(self.insert(run, {}))
        trial_id = self._trial_id(run)
        self._storage.set_trial_user_attr(trial_id, trials.OUTCOME, trials.outcome(run))
        values = trials.objective_values(run, self.definition)
        self._storage.set_trial_state_values(trial_id, trials.STATES[state], values)
        self.runs[run.key] = self._read_trial(trial_id)
        return self._copied(self.runs[run.key])

    def _record_choice(self, **decided: object) -> None:
        if (choice := self.choice.model_copy(update=decided)) != self.choice:
            self.insert_choice(choice)
            self.folder.write(SEARCH_COPY, self._own_copy())

    def _copied(self, run: Run) -> Run:
        self.files(run).folder.write(RUN_COPY, _copy(run))
        return run

    def _own_copy(self) -> bytes:
        return checked_json(SearchCopy(definition=self.definition, choice=self.choice).model_dump(mode="json"))

    def _trial_id(self, run: Run) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._id, run.number)

    def _read_trial(self, trial_id: int) -> Run:
        return trials.as_run(self._storage.get_trial(trial_id), self.definition)


def _copy(run: Run) -> bytes:
    return checked_json(asdict(run))


def _now_ms() -> int:
    return int(time.time() * 1000)
