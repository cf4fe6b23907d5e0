"""Works out from a stored search how its winner departs from the published system. It runs no plug-in's code."""

from collections.abc import Mapping
from typing import Any

from orchestrator.store.definition import Definition
from orchestrator.study.plan import stored_trial_config, trial_config
from orchestrator.study.space import Value
from semparse_core.corpora.catalogue import built_in
from semparse_core.families.contract import FAMILIES, built_in_families, setting_keys
from semparse_core.families.published import Departures, Difference, additions, differences

_FAMILY = "model.family"


def departures_of(definition: Definition, params: Mapping[str, Value]) -> Departures:
    """Compare the run that has these values of the searched keys with the published form of its family."""
    settings, plugin = {**definition.settings, **params}, definition.plugin_model
    if plugin is None:
        config = stored_trial_config(settings, {})
        inert = config.model.inert_settings(config.training, config.decoding)
        settings = {key: value for key, value in settings.items() if key not in inert}
        found = _of_built_in_family(settings, config.model.family, config.model.system, definition)
    elif plugin.extends:
        found = _of_extending_plugin(settings, plugin.extends, definition)
    else:
        found = Departures(adds=_additions_of_own_family(settings))

    if plugin and plugin.pretrained and not any(plugin.pretrained in name for name in found.adds):
        found.adds.insert(0, f"the pretrained model {plugin.pretrained}")
    uses = {
        "a lexicon": "lexicon" in definition.data.hashes and not definition.data.anonymised,
        "the database's values": definition.data.reads_values,
        "training on dev": definition.split.train_on_dev,
    }
    found.adds += [name for name, is_used in uses.items() if is_used and name not in found.adds]
    if definition.split.train_fraction < 1:
        found.scaled_down.append(Difference(name="share of train", ours=definition.split.train_fraction, published=1))
    return found


def _of_built_in_family(settings: Mapping[str, Any], family: str, system: str, definition: Definition) -> Departures:
    published = _published_values(family, system, definition)
    scaled_down, changed = differences(settings, published)
    return Departures(
        published_system=system if published else None,
        adds=additions(settings, published),
        scaled_down=scaled_down,
        changed=changed,
    )


def _of_extending_plugin(settings: Mapping[str, Any], family: str, definition: Definition) -> Departures:
    """Describe a plug-in's subclass of a built-in family as that family, to which it adds itself and its own keys."""
    known = setting_keys(FAMILIES[family])
    own = {key: value for key, value in settings.items() if ".".join(key.split(".")[:2]) not in known}
    inherited = {key: value for key, value in settings.items() if key not in own}
    found = _of_built_in_family(inherited, family, family, definition)
    own_values = ", ".join(f"{key.partition('.')[2]}={value}" for key, value in own.items())
    found.adds.insert(0, f"the plug-in {settings[_FAMILY]}" + (f" ({own_values})" if own else ""))
    return found


def _additions_of_own_family(settings: Mapping[str, Any]) -> list[str]:
    """Name the additions of a plug-in's own family, and of the families nested in it.

    Its own `model.*` keys are passed over, since one that is called `encoder`, say, need not mean what ours does.
    """
    shared = ("model.rerankers", "model.start_from", "training.", "decoding.")
    names = additions({key: value for key, value in settings.items() if key.startswith(shared)}, {})
    for key, family in settings.items():
        if key.endswith(f".{_FAMILY}") and family in built_in_families():
            prefix = key.removesuffix(_FAMILY)
            nested = {name.removeprefix(prefix): value for name, value in settings.items() if name.startswith(prefix)}
            names += additions(nested, {})
    return list(dict.fromkeys(names))


def _published_values(family: str, system: str, definition: Definition) -> dict[str, list[Any]]:
    """Return the values that were published for each key, on the search's data set. It is empty for other families."""
    form = FAMILIES[family].published
    if form is None:
        return {}
    sections = trial_config({_FAMILY: family}, {}).model_dump()
    values = {f"{section}.{name}": [value] for section, fields in sections.items() for name, value in fields.items()}
    values |= {key: list(published) for key, published in form.values.items()}
    if corpus := built_in(definition.dataset, definition.data.language):
        values |= {key: [value] for key, value in corpus.paper_settings.get(system, {}).items()}
    return {key: published for key, published in values.items() if key not in form.left_open}
