"""Which changes to a study its searches can resume after, and which would make their scores incomparable."""

from typing import Any

from orchestrator.store.definition import Definition
from orchestrator.study.plan import trial_config
from orchestrator.study.space import describe, first_point, size
from semparse_core.base.config import dotted
from semparse_core.base.errors import InputError

_UNSET = "not set"


def differences(stored: Definition, wanted: Definition) -> dict[str, str]:
    """What each was and is now, by its key."""
    before, after = _comparable(stored, wanted), _comparable(wanted, stored)
    if stored.anonymised is None:
        before["anonymised"] = after["anonymised"]
    return {
        key: f"{key}: was {before.get(key, _UNSET)}, is now {after.get(key, _UNSET)}"
        for key in sorted(before.keys() | after.keys())
        if before.get(key) != after.get(key)
    }


def incomparable(stored: Definition, wanted: Definition, has_finals: bool) -> dict[str, str]:
    """The differences after which the trials so far would be of another recipe, other data or another measure."""
    before, after = _config(stored, wanted), _config(wanted, stored)
    searched = {key for space in (stored.space, wanted.space) for key in space if size(space[key]) > 1}
    free = {"search.sampler", "search.pruner", *(searched & before.keys() & after.keys())}
    if not stored.held_out or stored.inferred or "search.folds" in stored.protocol:
        free.add("search.holdout")
    if not stored.held_out and stored.train_fraction == 1:  # it then draws no examples
        free.add("search.seed")
    if not has_finals or stored.inferred:
        free.add("final.train_on_dev")
    if stored.inferred:  # its folder holds the training data alone, which has dev in it where the finals train on that
        unknown = wanted.data_hashes.keys() - ([] if wanted.protocol["final.train_on_dev"] else ["train"])
        free |= {"skip_columns", *map(_hash_key, unknown)}
    return {key: difference for key, difference in differences(stored, wanted).items() if key not in free}


def refuse_incomparable(stored: Definition, wanted: Definition, has_finals: bool) -> None:
    changes = incomparable(stored, wanted, has_finals)
    if not changes:
        return
    profile = f" (it ran with --profile {stored.profile})" if stored.profile != wanted.profile else ""
    remedy = f"Undo the change to resume{profile}, or start another study with --name {stored.study}-2."
    if not profile:
        remedy += " To take this study on to the change, under its own name, add --update."
    if not profile and changes.keys() <= stored.settings.keys() & wanted.settings.keys():
        remedy += " To have this study try both values, list them under search.space."
    raise InputError(
        f"The study '{stored.study}' has trials on {stored.label} that would not compare with new ones:\n"
        + "".join(f"  {change}\n" for change in changes.values())
        + remedy
    )


def carried_on(stored: Definition, wanted: Definition) -> Definition:
    """The stored search with the wanted space and protocol, in which every trial so far keeps its own values."""
    before, after = _config(stored, wanted), _config(wanted, stored)
    space = {key: wanted.space.get(key, [after[key]]) for key in sorted(stored.space.keys() | wanted.space.keys())}
    former = {key: before[key] for key in space.keys() - stored.space.keys()}
    update: dict[str, Any] = {
        "settings": {key: value for key, value in stored.settings.items() if key not in space},
        "space": space,
        "protocol": wanted.protocol,
        "former_values": {**former, "search.seed": stored.protocol["search.seed"], **stored.former_values},
    }
    if stored.inferred:
        update |= {"inferred": False, "profile": wanted.profile, "data_hashes": wanted.data_hashes}
        update["skip_columns"] = wanted.skip_columns
        update["held_out"] = stored.held_out if wanted.held_out else 0
    return stored.model_copy(update=update)


def _config(definition: Definition, other: Definition) -> dict[str, Any]:
    """Through today's config, so that a setting which did not exist when it was stored takes its default.

    A reranker that only the `other` names is off.
    """
    off = {key: False for key in (*other.settings, *other.space) if key.startswith("model.rerankers.")}
    return off | dotted(trial_config(definition.settings, first_point(definition.space)).model_dump())


def _hash_key(part: str) -> str:
    return f"the {part} data's hash"


def _comparable(definition: Definition, other: Definition) -> dict[str, Any]:
    """The database is left out, since a search keeps to its own copy."""
    return {
        **_config(definition, other),
        **{key: f"searched over {describe(values)}" for key, values in definition.space.items() if size(values) > 1},
        **{key: f"the checkpoint with hash {value}" for key, value in definition.parent_hashes.items()},
        **definition.protocol,
        **{_hash_key(part): value for part, value in definition.data_hashes.items() if part != "database"},
        "skip_columns": definition.skip_columns,
        "search.objective": " and ".join(map(str, definition.objectives)),
        "train_fraction": definition.train_fraction,
        "anonymised": definition.anonymised,
        "language": definition.language,
    }
