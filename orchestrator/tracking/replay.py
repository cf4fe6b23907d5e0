"""Writes a study's searches and runs to MLflow. Any pass can be cut short and repeated."""

import hashlib
import json
import tempfile
from dataclasses import dataclass, field
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType

from orchestrator.store.checked_files import result_damage, with_remedy
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.store.search_files import MLFLOW_IDS
from orchestrator.store.status import EXPERIMENT
from orchestrator.tracking.contents import RESTARTED, Contents, Point, run_contents, search_contents
from orchestrator.tracking.listing import RUN_NAME, appearance, is_superseded, listing_tags
from orchestrator.tracking.registry import register
from orchestrator.tracking.views import KEY, save_views
from orchestrator.workspace import Workspace
from semparse_core.base.checksums import checked_json
from semparse_core.base.storage import Folder
from semparse_core.parsing.checkpoint import StoredCheckpoint

_SHOWN_AS = "orch.name"
_SYNCED = "orch.synced"  # a digest of the run's state, written last


@dataclass
class _Copy:
    """What MLflow holds of one run."""

    run_id: str
    status: str
    synced: str | None = None
    sent: set[Point] = field(default_factory=set)
    tags: dict[str, str] = field(default_factory=dict)
    params: set[str] = field(default_factory=set)  # their names: MLflow lets none change


class Replay:
    """One study's experiment. It remembers what MLflow holds, so after any error make a new one."""

    def __init__(self, client: MlflowClient, workspace: Workspace, study: str) -> None:
        self._client, self._model_schema = client, workspace.model_schema
        self._experiment = self._open_experiment(workspace, study)
        self._copies: dict[str, _Copy] = {}
        self.damage: dict[str, str] = {}  # what keeps a search's results from being uploaded, by the run's key
        self._viewed: set[tuple[str, str]] = set()  # each search's uid, with the roles that the saved views know of
        self._stored_ids: dict[str, dict[str, str]] = {}
        for run in all_runs(client, self._experiment):
            tags, params = run.data.tags, set(run.data.params)
            if KEY in tags:
                self._copies[tags[KEY]] = _Copy(
                    run.info.run_id, run.info.status, tags.get(_SYNCED), set(), tags, params
                )

    def sync(self, search: Search, live: bool) -> None:
        """Bring a search's rounds up to date. Unfinished runs are RUNNING if a driver is `live`, or else KILLED."""
        deployed_round, deployed_run = search.deployed or (None, None)
        for its_round in search.rounds:
            # Until the latest round has ended, its champion is only the best run so far.
            may_change = its_round is search and (search.seeds_to_start or not _is_settled(search))
            champion = deployed_run if its_round is deployed_round and not may_change else None
            self._sync_round(its_round, champion, live)

    def register_champion(self, search: Search) -> None:
        """Register each round's champion as a version of the model, and give the alias to the deployed one."""
        deployed = search.deployed
        for its_round in search.rounds:
            champion = its_round.champion if _is_settled(its_round) else None
            for run in its_round.runs.values():
                is_deployed = deployed == (its_round, run)
                if run == champion or (is_deployed and search.earlier):
                    run_id = self._copies[f"{its_round.definition.uid}/{run.key}"].run_id
                    register(self._client, its_round, run, run_id, self._model_schema, is_deployed, search.definition)

    def _sync_round(self, search: Search, champion: Run | None, live: bool) -> None:
        for key in [key for key in self._copies if key.partition("/")[0] in search.definition.replaces]:
            self._client.delete_run(self._copies.pop(key).run_id)
        if not search.runs:
            return
        uid, winner = search.definition.uid, search.best if search.winner_chosen else None
        summary = search_contents(search, live)
        parent = self._write(f"{uid}/search", summary, _digest(summary), None, search.folder)
        on_front = {run.key for run in search.pareto_front}
        for run in search.runs.values():
            self._sync_run(search, run, winner, on_front, live, parent)
            copy = self._copies[f"{uid}/{run.key}"]
            tags = listing_tags(search, run, run == winner, run == champion)
            looks = appearance(search, run, run == champion)
            if copy.tags.get(_SHOWN_AS) != looks[RUN_NAME]:  # otherwise a name or a colour that a user chose stays
                tags |= {**looks, _SHOWN_AS: looks[RUN_NAME]}
            self._update_tags(copy, tags)
        roles = {(uid, run.role) for run in search.runs.values()}
        if not roles <= self._viewed:
            save_views(self._client, self._client.get_experiment(self._experiment))
            self._viewed |= roles
        # These come last, since the driver takes them to mean that the links to the views work.
        ids = {key: self._copies[f"{uid}/{key}"].run_id for key in ("search", *search.runs)}
        ids[EXPERIMENT] = self._experiment
        if self._stored_ids.get(uid) != ids:
            search.folder.write(MLFLOW_IDS, checked_json(ids))
            self._stored_ids[uid] = ids

    def _sync_run(
        self, search: Search, run: Run, winner: Run | None, on_front: set[str], live: bool, parent: str
    ) -> None:
        key, files = f"{search.definition.uid}/{run.key}", search.files(run)
        progress = files.progress() if run.state == "running" else None
        # All that a finished run's contents depend on, so that it is skipped without reading its files.
        standing: tuple[object, ...] = (run == winner, is_superseded(search, run))
        if run.key in on_front:
            standing += ("pareto",)
        so_far = progress and (live, len(progress.history), progress.environment, progress.restarted_ms)
        digest = _digest((run.state, run.ended_ms, standing, so_far))
        self.damage.pop(key, None)
        if key in self._copies and self._copies[key].synced == digest:
            return
        has_artifacts = run.state == "complete" and (run.sees_test or run == winner)
        if has_artifacts and (damage := result_damage(search, run)):
            has_artifacts, digest = False, _digest((digest, damage))  # so that a later pass tries again
            if run in (*search.finals, *search.ensembles[-1:], search.champion):
                self.damage[key] = with_remedy(f"{damage}, so it was not uploaded", search, run)
        progress = progress or files.progress()
        self._write(key, run_contents(search, run, progress, has_artifacts, live), digest, parent, files.folder)

    def _update_tags(self, copy: _Copy, tags: dict[str, str]) -> None:
        if any(copy.tags.get(name) != value for name, value in tags.items()):
            self._client.log_batch(copy.run_id, tags=[RunTag(*tag) for tag in tags.items()])
            copy.tags |= tags

    def _write(self, key: str, contents: Contents, digest: str, parent: str | None, folder: Folder) -> str:
        """Create or update an MLflow run, unless its `digest` is the one last written. Returns the run's id."""
        client, restarted = self._client, contents.tags.get(RESTARTED)
        if restarted and key in self._copies and self._copies[key].tags.get(RESTARTED) != restarted:
            client.delete_run(self._copies.pop(key).run_id)  # or each of its steps would be there twice
        if key not in self._copies:
            tags = {KEY: key, **contents.tags} | ({"mlflow.parentRunId": parent} if parent else {})
            created = client.create_run(self._experiment, contents.started_ms, tags, contents.name)
            self._copies[key] = _Copy(created.info.run_id, "RUNNING", tags=tags)
        copy = self._copies[key]
        if copy.synced == digest:
            return copy.run_id
        client.log_batch(
            copy.run_id,
            metrics=[Metric(*point) for point in contents.metrics if point not in copy.sent],
            params=[Param(name, _text(value)) for name, value in contents.params.items() if name not in copy.params],
            tags=[RunTag(name, value) for name, value in contents.tags.items() if copy.tags.get(name) != value],
        )
        if contents.artifacts or contents.checkpoint:
            self._upload(copy.run_id, folder, contents)
        if contents.status != copy.status or contents.ended_ms:
            client.set_terminated(copy.run_id, contents.status, contents.ended_ms)
        running = contents.status == "RUNNING"
        if not running or copy.status != "RUNNING":
            client.set_tag(copy.run_id, _SYNCED, "" if running else digest)
        copy.status = contents.status
        copy.synced = digest
        copy.sent = set(contents.metrics) if running else set()
        copy.tags |= contents.tags
        copy.params |= contents.params.keys()
        return copy.run_id

    def _upload(self, run_id: str, folder: Folder, contents: Contents) -> None:
        with tempfile.TemporaryDirectory(prefix="orch-upload-") as scratch:
            if contents.checkpoint:
                StoredCheckpoint.read(folder / contents.checkpoint).copy_to(Folder.at(scratch) / "checkpoint")
            for target, source in contents.artifacts.items():
                Folder.at(scratch).write(target, folder.read_chunks(source))
            self._client.log_artifacts(run_id, scratch)

    def _open_experiment(self, workspace: Workspace, study: str) -> str:
        name = workspace.experiment_name(study)
        experiment = self._client.get_experiment_by_name(name)
        if experiment is None:
            served = workspace.tracking_uri.is_http or workspace.on_databricks
            return self._client.create_experiment(name, None if served else (workspace.artifacts / study).as_uri())
        if experiment.lifecycle_stage == "deleted":  # its name cannot be used again
            self._client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id


def all_runs(client: MlflowClient, experiment: str, view: int = ViewType.ACTIVE_ONLY) -> list[Any]:
    runs, token = [], None
    while True:
        page = client.search_runs([experiment], run_view_type=view, max_results=1000, page_token=token)
        runs += page
        token = page.token
        if not token:
            return runs


def _is_settled(search: Search) -> bool:
    return search.winner_chosen and not any(run.state == "running" for run in search.runs.values())


def _digest(state: object) -> str:
    return hashlib.sha256(repr(state).encode()).hexdigest()[:12]


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
