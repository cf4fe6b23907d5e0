"""A study's state as plain data: what `orch study status --json` prints, and what reports are made from."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import BaseModel

from orchestrator.store.checked_files import result_damage, with_remedy
from orchestrator.store.definition import Definition, search_label
from orchestrator.store.departures import departures_of
from orchestrator.store.locks import study_lock
from orchestrator.store.promotion import Promotion
from orchestrator.store.records import Run, State
from orchestrator.store.run_reader import READS_AT_ONCE
from orchestrator.store.search import Search
from orchestrator.store.search_files import MLFLOW_IDS
from orchestrator.store.store import read_searches
from orchestrator.study.objectives import BY_ACCURACY, Objective
from orchestrator.study.plan import stored_trial_config
from orchestrator.study.space import Value, middle_point
from orchestrator.workspace import Workspace
from semparse_core.base.checksums import read_checked_json
from semparse_core.base.damage import file_damage
from semparse_core.corpora.catalogue import built_in
from semparse_core.corpora.published import published_accuracy
from semparse_core.evaluation.metrics import ACCURACY, THE_THREE_ACCURACIES
from semparse_core.families.published import Departures
from semparse_core.runs.run_files import PREDICTIONS

EXPERIMENT = "experiment"  # the key under which the experiment's id is kept beside those of the runs


class _RunStatus(BaseModel):
    state: State
    seed: int
    epochs: int
    dev_accuracy: float | None
    reason: str | None
    seconds: float
    run_id: str | None
    dev_metrics: dict[str, float] = {}  # those besides accuracy

    def dev_score(self, metric: str) -> float | None:
        return self.dev_accuracy if metric == ACCURACY else self.dev_metrics.get(metric)


class TrialStatus(_RunStatus):
    number: int
    params: dict[str, Value]
    retry_of: int | None = None
    paused: bool = False  # its state is then `running`, since it may go on


class RerunStatus(_RunStatus):
    trial: int


class FinalStatus(_RunStatus):
    test_accuracy: float | None
    test_string_accuracy: float | None
    test_renamed_accuracy: float | None
    checkpoint: str | None
    predictions: str | None
    test_metrics: dict[str, float] = {}  # those besides the three accuracies
    named_tests: dict[str, dict[str, float]] = {}  # every score on each, where the data set names its test sets
    members: int = 0  # of an ensemble


class SearchStatus(BaseModel):
    dataset: str
    variant: str | None
    profile: str
    trials: list[TrialStatus]
    reruns: list[RerunStatus]
    best_trial: int | None
    final: list[FinalStatus]
    seeds_to_start: int = 0
    ensemble: FinalStatus | None
    system: str  # the model's name among the published ones, by default its family
    pretrained: str | None  # the model that was fine-tuned; None when trained from scratch
    test_scorings: int  # how many times test has been evaluated, by earlier winners and rounds too
    paper_accuracy: float | None
    corpus: str | None = None  # the built-in corpus whose published figures hold for its test examples
    departures: Departures = Departures()  # of the winner, from the published form of its family
    run_id: str | None
    objectives: list[Objective] = [BY_ACCURACY]
    pareto_front: list[int] = []  # trials, where there are two objectives
    train_fraction: float = 1.0
    champion_checkpoint: str | None = None
    language: str = "lambda"
    reads_values: bool = False  # whether the parser looks up values in the data set's database
    round: int = 1
    test_hash: str | None = None  # equal for searches that have the same test examples
    winner_chosen: bool = True  # whether it was chosen from among all the present trials
    handover: Promotion | None = None  # the last promotion
    awaits_promotion: bool = False  # whether its champion has yet to be compared with the model in use
    promotions_on_test: int = 0  # each of these is also among the `test_scorings`
    damage: list[str] = []  # each names a file, and what to do

    @property
    def label(self) -> str:
        return search_label(self.dataset, self.variant)

    @property
    def winner(self) -> TrialStatus | None:
        return next((trial for trial in self.trials if trial.number == self.best_trial), None)

    @property
    def as_given(self) -> bool:
        """Whether the final stage ran with no trials before it."""
        return bool(self.final) and not self.trials

    @property
    def test_accuracies(self) -> list[float]:
        return [run.test_accuracy for run in self.final if run.test_accuracy is not None]

    @property
    def token_accuracies(self) -> list[float]:
        """The final seeds' test accuracies, token for token."""
        return [run.test_string_accuracy for run in self.final if run.test_string_accuracy is not None]

    @property
    def unfinished(self) -> bool:
        """Whether another launch would have work to do."""
        runs = (*self.trials, *self.reruns, *self.final, self.ensemble)
        return self.seeds_to_start > 0 or self.awaits_promotion or any(run and run.state == "running" for run in runs)

    def trial_title(self, number: int) -> str:
        return f"trial {number} (best)" if number == self.best_trial else f"trial {number}"

    def rerun_scores(self, trial: int | None, objective: Objective = BY_ACCURACY) -> list[float]:
        """Return the scores of a trial's ended reruns. A failure has the worst score, as in choosing the winner."""
        ended = (run for run in self.reruns if run.trial == trial and run.state in ("complete", "failed"))
        scores = (run.dev_score(objective.name) if run.state == "complete" else None for run in ended)
        return [objective.worst_score if score is None else score for score in scores]


class StudyStatus(BaseModel):
    study: str
    active: bool
    searches: list[SearchStatus]
    not_begun: list[str] = []  # the labels of the study file's searches that no launch has chosen


def read_status(workspace: Workspace, name: str) -> StudyStatus:
    active = study_lock(workspace, name).is_held()  # first, so that "not active" is never said of an earlier state
    return study_status(name, read_searches(workspace, name), active)


def study_status(name: str, searches: list[Search], active: bool) -> StudyStatus:
    """Describe searches that have been read. `active` says whether a driver holds the study's lock."""
    begun = {search.definition.label for search in searches}
    waiting = [label for search in searches for label in search.definition.last_launch.not_begun if label not in begun]
    with ThreadPoolExecutor(READS_AT_ONCE) as pool:
        statuses = list(pool.map(_search_status, searches))
    return StudyStatus(study=name, active=active, searches=statuses, not_begun=list(dict.fromkeys(waiting)))


def mlflow_ids(search: Search) -> dict[str, str]:
    """Return MLflow's id for each run, by its key. It is empty until a sync has written their file whole."""
    with suppress(ValueError):
        return read_checked_json(search.folder.read_if_present(MLFLOW_IDS) or b"")
    return {}


def _search_status(search: Search) -> SearchStatus:
    definition, best, run_ids = search.definition, search.best, mlflow_ids(search)
    last_ensemble = search.ensembles[-1:]
    with ThreadPoolExecutor(READS_AT_ONCE) as pool:  # each of these waits for several files
        finals = pool.map(partial(_final_status, search, run_ids), search.finals)
        ensembles = pool.map(partial(_final_status, search, run_ids), last_ensemble)
        champion_checkpoint = pool.submit(_checkpoint_location, *search.deployed) if search.deployed else None
        results = {run.key: run for run in (*search.finals, *last_ensemble, search.champion) if run}
        result_warnings = pool.map(partial(_result_warning, search), results.values())
    trials = [
        TrialStatus(
            **_run_fields(run, run_ids), number=run.number, params=run.params, retry_of=run.retry_of, paused=run.paused
        )
        for run in search.trials
    ]
    test_evaluations = sum(run.test_evaluations for its_round in search.rounds for run in its_round.runs.values())
    params = best.params if best else middle_point(definition.space, definition.conditions)
    system, pretrained = _system_and_pretrained_model(definition, params)
    corpus = built_in(definition.dataset, definition.data.language)
    return SearchStatus(
        dataset=definition.dataset,
        variant=definition.variant,
        profile=definition.profile,
        trials=trials,
        reruns=[RerunStatus(**_run_fields(run, run_ids), trial=run.number) for run in search.reruns],
        best_trial=best.number if best else None,
        final=list(finals),
        seeds_to_start=search.seeds_to_start,
        ensemble=next(ensembles, None),
        system=system,
        pretrained=pretrained,
        test_scorings=test_evaluations + search.promotions_on_test,
        paper_accuracy=published_accuracy("transformer", definition.dataset),
        corpus=corpus.name if corpus else None,
        departures=departures_of(definition, params),
        run_id=run_ids.get("search"),
        objectives=definition.objectives,
        pareto_front=[run.number for run in search.pareto_front],
        train_fraction=definition.split.train_fraction,
        language=definition.data.language,
        champion_checkpoint=champion_checkpoint.result() if champion_checkpoint else None,
        reads_values=definition.data.reads_values,
        round=definition.round,
        test_hash=definition.data.hashes.get("test"),
        winner_chosen=search.winner_chosen,
        handover=search.choice.promotion,
        awaits_promotion=search.awaits_promotion,
        promotions_on_test=search.promotions_on_test,
        damage=[*_record_warnings(search, run_ids), *filter(None, result_warnings)],
    )


def _run_fields(run: Run, run_ids: dict[str, str]) -> dict[str, Any]:
    """Return the fields that the status of every kind of run has."""
    return {
        "state": run.state,
        "seed": run.seed,
        "epochs": run.epochs,
        "dev_accuracy": run.dev_accuracy,
        "dev_metrics": run.dev_metrics,
        "reason": run.reason,
        "seconds": round(run.busy_seconds, 2),
        "run_id": run_ids.get(run.key),
    }


def _final_status(search: Search, run_ids: dict[str, str], run: Run) -> FinalStatus:
    test = run.test or {}
    return FinalStatus(
        **_run_fields(run, run_ids),
        members=run.members,
        test_metrics={name: score for name, score in test.items() if name not in ("examples", *THE_THREE_ACCURACIES)},
        named_tests=run.named_tests,
        test_accuracy=test.get("accuracy"),
        test_string_accuracy=test.get("string_accuracy"),
        test_renamed_accuracy=test.get("renamed_accuracy"),
        checkpoint=_checkpoint_location(search, run),
        predictions=f"{search.files(run).folder}/{PREDICTIONS}" if test else None,
    )


def _checkpoint_location(search: Search, run: Run) -> str | None:
    folder = search.checkpoint(run) if run.state == "complete" else None
    return str(folder) if folder else None


def _record_warnings(search: Search, run_ids: dict[str, str]) -> Iterator[str]:
    for damage in search.restorable:
        yield f"{damage}. The next run of the study, or `orch study repair`, deals with it."
    for damage in search.lost:
        yield f"{damage}. Run the study again."
    if not run_ids and search.folder.size(MLFLOW_IDS) is not None and (cause := file_damage(search.folder, MLFLOW_IDS)):
        yield f"{cause}, so MLflow's run ids are not known. `orch study sync` writes it again."


def _result_warning(search: Search, run: Run) -> str | None:
    damage = result_damage(search, run, quick=True) if run.state == "complete" else None
    return with_remedy(damage, search, run) if damage else None


def _system_and_pretrained_model(definition: Definition, params: dict[str, Value]) -> tuple[str, str | None]:
    """Return the name of the winner's model, and of the pretrained model that it uses, if any."""
    if definition.plugin_model:
        return definition.plugin_model.system, definition.plugin_model.pretrained
    model = stored_trial_config(definition.settings, params).model
    return model.system, model.pretrained_model
