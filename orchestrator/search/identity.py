"""The rule for a study that has changed since its last launch.

A search has an identity (its data, split, fixed settings and objective) and an effort (its space, sampling and number
of trials). The same identity resumes, from the resolved study that was stored with it, and takes on the new effort.
Any other identity needs `--update`, which begins another round, or a new name.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from orchestrator.store.definition import Definition
from orchestrator.store.search import Search
from orchestrator.study.plan import Plan, stored_trial_config
from orchestrator.study.planner import StudyPlanner
from orchestrator.study.resuming import StoredStudy, resolved_values
from orchestrator.study.space import describe, first_point, size
from semparse_core.base.config import dotted
from semparse_core.base.errors import InputError

_UNSET = "not set"


class Changes(NamedTuple):
    """How a search differs from the stored one. Each key has a line that says what it was, and what it is now."""

    identity: dict[str, str]
    effort: dict[str, str]

    @property
    def exist(self) -> bool:
        return bool(self.identity or self.effort)


def resumed_plan(study: StudyPlanner, profile: str, stored: list[Search]) -> Plan:
    """Plan the study so that each search that has begun keeps its stored value of every key that the user leaves out.

    With `--update`, the plan is the one that a new study would get.
    """
    if study.request.update:
        return study.plan(profile)
    begun = [search for search in stored if any(run.state != "failed" for run in search.runs.values())]
    return study.plan(
        profile, {(search.definition.dataset, search.definition.variant): _stored_study(search) for search in begun}
    )


def _stored_study(search: Search) -> StoredStudy:
    definition, choice = search.definition, search.choice
    values = resolved_values(definition.settings, definition.space, definition.conditions)
    values |= {"search.folds": None, **definition.protocol}
    values["search.objective"] = [objective.name for objective in definition.objectives]
    values["train_fraction"] = definition.split.train_fraction
    has_only_finals = choice.trials == 0 and not definition.space
    return StoredStudy(
        definition.label,
        definition.profile,
        values,
        definition.last_launch.user_keys,
        search.has_results,
        run_counts={"search.trials": 0, "final.seeds": choice.final_seeds} if has_only_finals else {},
    )


def changes_to(search: Search, wanted: Definition) -> Changes:
    """Compare the stored search with the one that the plan asks for."""
    stored = search.definition
    before, after = _compared_values(stored, wanted), _compared_values(wanted, stored)
    for key in _keys_without_bearing(stored):
        del before[key], after[key]
    effort_keys = _effort_keys(search, wanted)
    changes = Changes({}, {})
    for key in sorted(before.keys() | after.keys()):
        if before.get(key) != after.get(key):
            kind = changes.effort if key in effort_keys else changes.identity
            kind[key] = f"{key}: was {before.get(key, _UNSET)}, is now {after.get(key, _UNSET)}"
    # A trial does not store a key that it did not search, so that key's value must stay as it is.
    unsearched = _unsearched_values(stored, wanted)
    for key in wanted.conditions.keys() & unsearched.keys():
        if unsearched[key] != (now := wanted.settings.get(key, _UNSET)):
            changes.identity[key] = f"{key}, where it is not searched: was {unsearched[key]}, is now {now}"
    return changes


def refusal(stored: Definition, wanted: Definition, changes: Mapping[str, str]) -> InputError:
    """Return the error for a search whose identity has changed, with the ways to go on."""
    another_study = f"start another study with --name {stored.study}-2"
    if stored.profile != wanted.profile:
        remedy = f"Undo the change to resume (it ran with --profile {stored.profile}), or {another_study}."
    else:
        remedy = f"Undo the change to resume, or {another_study}."
        remedy += " To keep this study's name and train again with the change, add --update."
        if changes.keys() <= stored.settings.keys() & wanted.settings.keys():
            remedy += " To have this study try both values, list them under search.space."
    listed = "".join(f"  {change}\n" for change in changes.values())
    return InputError(
        f"The study '{stored.study}' has trials on {stored.label} that would not compare with new ones:\n"
        f"{listed}{remedy}"
    )


def with_effort_of(wanted: Definition, stored: Definition) -> Definition:
    """Return the stored definition with the wanted effort. Every trial so far keeps the values that it ran with."""
    after = _trial_settings(wanted, stored)
    space = {key: wanted.space.get(key, [after[key]]) for key in sorted(stored.space.keys() | wanted.space.keys())}
    settings = {key: value for key, value in stored.settings.items() if key not in space}
    settings |= {key: value for key, value in wanted.settings.items() if key in wanted.conditions}
    unsearched = _unsearched_values(stored, wanted)
    split = stored.split.model_copy(update={"holdout": wanted.split.holdout, "train_on_dev": wanted.split.train_on_dev})
    update: dict[str, Any] = {
        "settings": settings,
        "space": space,
        "conditions": wanted.conditions,
        "sampling": wanted.sampling,
        "split": split,
        "former_values": {key: value for key, value in unsearched.items() if key in space and value != _UNSET},
    }
    return stored.model_copy(update=update)


def _unsearched_values(stored: Definition, wanted: Definition) -> dict[str, Any]:
    """Return the value that each key had in the stored trials that did not search it."""
    fixed = {key: value for key, value in _trial_settings(stored, wanted).items() if key not in stored.space}
    return fixed | {key: stored.settings.get(key, _UNSET) for key in stored.conditions} | stored.former_values


def _searched(definition: Definition) -> dict[str, str]:
    """Describe each key whose value differs between the points of the space."""
    return {
        key: f"searched over {describe(dimension, definition.conditions.get(key))}"
        for key, dimension in definition.space.items()
        if size(dimension) > 1 or key in definition.conditions
    }


def _keys_without_bearing(stored: Definition) -> list[str]:
    """Return the keys that the stored search did not record, or that have had no effect on it."""
    keys = []
    if stored.data.anonymised is None:
        keys.append("anonymised")
    if stored.split.rule == "row" or not stored.split.held_out:
        keys.append("split")
    if not stored.data.reads_values:  # a database may be added just to score answers
        keys.append("database")
    return keys


def _effort_keys(search: Search, wanted: Definition) -> set[str]:
    """Return the keys that can change while the trials so far stay comparable with new ones."""
    stored = search.definition
    split = stored.split
    searched = _searched(stored).keys() | _searched(wanted).keys()
    shared = _trial_settings(stored, wanted).keys() & _trial_settings(wanted, stored).keys()
    keys = {"search.sampler", "search.pruner", *(searched & shared)}
    # A setting of the split belongs to the identity only once it has had an effect.
    if not split.held_out or split.folds:
        keys.add("search.holdout")
    if not split.held_out and split.train_fraction == 1:
        keys.add("search.seed")
    if not any(run.sees_test for run in search.runs.values()):
        keys.add("final.train_on_dev")
    return keys


def _compared_values(definition: Definition, other: Definition) -> dict[str, Any]:
    """Return the definition's identity and effort, by the names that messages use.

    The database's hash is left out, since a search keeps to its own copy of the database.
    """
    data = definition.data
    return {
        **_trial_settings(definition, other),
        **_searched(definition),
        **{key: f"the checkpoint with hash {digest}" for key, digest in definition.parent_hashes.items()},
        **definition.protocol,
        **{_hash_key(part): digest for part, digest in data.hashes.items() if part != "database"},
        "split": definition.split.rule,
        "database": "used to look up values" if data.reads_values else "not used for that",
        "skip_columns": data.skip_columns,
        "search.objective": " and ".join(map(str, definition.objectives)),
        "train_fraction": definition.split.train_fraction,
        "anonymised": data.anonymised,
        "language": data.language,
    }


def _trial_settings(definition: Definition, other: Definition) -> dict[str, Any]:
    """Return all the settings of the first trial in the space, by dotted key.

    A setting that did not exist when the search was stored has its default. A reranker that only `other` names is off.
    """
    rerankers_off = {key: False for key in (*other.settings, *other.space) if key.startswith("model.rerankers.")}
    config = stored_trial_config(definition.settings, first_point(definition.space, definition.conditions))
    settings = dict.fromkeys(definition.conditions, _UNSET) | rerankers_off | dotted(config.model_dump())
    if "decoding.n_best" not in definition.space.keys() | other.space.keys():
        settings["decoding.n_best"] = config.decoding.candidates_kept  # leaving it out is the same as the whole beam
    return settings


def _hash_key(part: str) -> str:
    return f"the {part} data's hash"
