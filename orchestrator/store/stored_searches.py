"""Searches as their folders tell of them, with no ledger."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

from orchestrator.store.definition import Definition
from orchestrator.store.definition_migration import current_definition
from orchestrator.store.migrations import current_run_config
from orchestrator.store.records import (
    FIRST_TRIAL_SEED,
    TRIAL_SEEDS_PER_SEARCH_SEED,
    Choice,
    Role,
    Run,
    SearchCopy,
    progress_fields,
    run_key,
)
from orchestrator.store.search_files import FINAL_TRAIN, RUN_COPY, SEARCH_COPY, TRAIN
from orchestrator.study.schema import SearchSettings
from orchestrator.study.space import first_point
from semparse_core.base.checksums import read_checked_json
from semparse_core.base.config import dotted
from semparse_core.base.damage import file_damage
from semparse_core.base.errors import InputError
from semparse_core.base.storage import Folder
from semparse_core.data.examples import content_hash, from_table
from semparse_core.parsing.checkpoint import StoredCheckpoint, damage_by_manifest
from semparse_core.parsing.manifest import MANIFEST
from semparse_core.runs.run_files import CONFIG, RunFiles

_RUN_KEY = re.compile(r"trial-(\d+)|(rerun|final|ensemble)-(\d+)-seed-(\d+)")
_RUN_FILE = re.compile(rf"([^/]+(?:/[^/]+)?)/([\da-f]{{8}})/({_RUN_KEY.pattern})/")
_MAX_EPOCHS = "training.max_epochs"


@dataclass(frozen=True)
class StoredSearch:
    study: str
    label: str
    uid: str
    folder: Folder
    run_keys: list[str]

    @cached_property
    def copy(self) -> SearchCopy | None:
        """None where that is missing or damaged."""
        try:
            stored = read_checked_json(self.folder.read_if_present(SEARCH_COPY) or b"")
            return SearchCopy.model_validate({**stored, "definition": current_definition(stored["definition"])})
        except InputError:
            raise
        except (ValueError, KeyError, TypeError):
            return None

    @cached_property
    def definition(self) -> Definition | None:
        return self.copy.definition if self.copy else self._inferred_definition()

    def runs(self, definition: Definition) -> list[Run]:
        """The trials first, in order and with no gaps, as Optuna numbers them."""
        runs = {key: self.recorded_run(key) or self._inferred_run(key, definition) for key in self.run_keys}
        numbers = [run.number for run in runs.values() if run.role == "trial"]
        keys = (run_key("trial", number) for number in range(max(numbers, default=-1) + 1))
        trials = [runs.pop(key) if key in runs else self._inferred_run(key, definition) for key in keys]
        return [
            replace(run, params={key: (definition.former_values | run.params)[key] for key in definition.space})
            for run in (*trials, *runs.values())
        ]

    def choice(self, runs: list[Run]) -> Choice:
        if self.copy:
            return self.copy.choice
        finals = sorted((run for run in runs if run.role == "final"), key=lambda run: run.started_ms)
        if not finals:
            return Choice()
        winner, has_reruns = finals[-1].number, any(run.role == "rerun" for run in runs)
        seeds = max(run.seed for run in finals if run.number == winner)
        trials = sum(run.role == "trial" for run in runs)
        return Choice(trials=trials, rerun_winner=winner if has_reruns else None, final_seeds=seeds)

    def recorded_run(self, key: str) -> Run | None:
        with suppress(ValueError):
            return Run.from_stored(read_checked_json((self.folder / key).read_if_present(RUN_COPY) or b""))
        return None

    def _config(self, key: str) -> dict[str, Any] | None:
        """With its seed, by dotted key."""
        files = RunFiles(self.folder / key)
        if file_damage(files.folder, CONFIG, files.progress().saved.get(CONFIG)):
            return None
        return current_run_config(dotted(json.loads(files.folder.read(CONFIG))))

    def _inferred_run(self, key: str, definition: Definition) -> Run:
        """From what its worker saved. One that was not trained to its end resumes, unless it was pruned."""
        found = _RUN_KEY.fullmatch(key)
        assert found is not None
        role, number, last = cast(Role, found[2] or "trial"), int(found[1] or found[3]), int(found[4] or 0)
        files, config = RunFiles(self.folder / key), self._config(key)
        settled = self._config(run_key("trial", number)) or config or first_point(definition.space)
        progress = files.progress()
        times = [epoch.timestamp_ms for epoch in progress.history] or [definition.created_ms]
        run = Run(
            role,
            number,
            config["seed"] if config else last,
            {name: (definition.former_values | settled).get(name, False) for name in definition.space},
            started_ms=times[0],
            members=last if role == "ensemble" else 0,
            **progress_fields(progress),
        )
        if config and run.sees_test and not definition.final_has_dev:
            run = replace(run, overrides={_MAX_EPOCHS: config[_MAX_EPOCHS]})
        if progress.trained and (progress.test or not run.sees_test):
            return replace(run, state="complete", ended_ms=times[-1])
        if role == "trial" and config is None:
            return replace(run, state="failed", ended_ms=times[-1], reason="its settings were lost with the ledger")
        has_weights = any(name.startswith(("checkpoint-", "state-")) for name in files.folder.files())
        if role == "trial" and progress.best and not has_weights:
            return replace(run, state="pruned", ended_ms=times[-1])
        return run

    def _inferred_definition(self) -> Definition | None:
        """The keys in which its trials differ are its space. The next launch supplies what files cannot tell."""
        configs = {key: config for key in self.run_keys if (config := self._config(key))}
        trials = {key: config for key, config in configs.items() if key.startswith("trial")} or configs
        if not trials or any(file_damage(self.folder, name) for name in (TRAIN, FINAL_TRAIN)):
            return None
        first, names = next(iter(trials.values())), dict.fromkeys(name for one in trials.values() for name in one)
        values = {
            name: list(dict.fromkeys(one.get(name, False) for one in trials.values()))
            for name in names
            if name != "seed"
        }
        train, final_train = self.folder.read_table(TRAIN), self.folder.read_table(FINAL_TRAIN)
        protocol = {f"search.{name}": getattr(SearchSettings(), name) for name in ("sampler", "pruner", "holdout")}
        protocol["search.seed"] = max(0, first["seed"] - FIRST_TRIAL_SEED) // TRIAL_SEEDS_PER_SEARCH_SEED
        histories = (RunFiles(self.folder / key).progress().history for key in self.run_keys)
        dataset, _, variant = self.label.partition("/")
        return Definition(
            uid=self.uid,
            study=self.study,
            dataset=dataset,
            variant=variant or None,
            profile="unknown",
            created_ms=min((history[0].timestamp_ms for history in histories if history), default=0),
            settings={name: seen[0] for name, seen in values.items() if len(seen) == 1},
            space={name: seen for name, seen in sorted(values.items()) if len(seen) > 1},
            protocol={**protocol, "final.train_on_dev": False},
            data_hashes={"train": content_hash(from_table(final_train)), "dev": ""},
            held_out=len(final_train) - len(train),
            inferred=True,
            **self._told_by_a_checkpoint(),
        )

    def _told_by_a_checkpoint(self) -> dict[str, Any]:
        for name in self.folder.files():
            checkpoint = self.folder / name.removesuffix(f"/{MANIFEST}")
            if (
                name.endswith(f"/{MANIFEST}")
                and "/checkpoint-" in name
                and not damage_by_manifest(checkpoint, quick=True)
            ):
                manifest = StoredCheckpoint.read(checkpoint).manifest
                states = {saved.name: saved.state for saved in manifest.transforms}
                linkers = [state["linker"] for state in states.values() if state.get("linker")]
                return {
                    "language": manifest.language,
                    "has_context": manifest.has_context,
                    "context_is_question": "context_in_question" in states,
                    "reads_values": any(linker.get("shown_values") is None for linker in linkers),
                }
        return {}


def stored_searches(storage: Folder, study: str) -> list[StoredSearch]:
    """Those that have runs."""
    keys: dict[tuple[str, str], set[str]] = defaultdict(set)
    for name in (storage / study).files():
        if found := _RUN_FILE.match(name):
            keys[found[1], found[2]].add(found[3])
    return [
        StoredSearch(study, label, uid, storage / study / label / uid, sorted(keys[label, uid]))
        for label, uid in sorted(keys)
    ]


def stored_studies(storage: Folder) -> list[str]:
    paths = (name.partition("/") for name in storage.files())
    return sorted({study for study, _, below in paths if _RUN_FILE.match(below)})
