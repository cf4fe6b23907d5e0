"""Checks a search before its first epoch: whether it can train, and whether it searches any key in vain."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import product

from orchestrator.search.parents import Parents
from orchestrator.store.definition import search_label
from orchestrator.study.inputs import Inputs
from orchestrator.study.plan import SearchPlan, trial_config
from orchestrator.study.space import Value, first_point, point_with, probes, size
from semparse_core.base.errors import InputError, Unavailable
from semparse_core.base.plugins import is_built_in
from semparse_core.data.resource_names import DATABASE, LEXICON, NO_PUBLIC_LEXICON
from semparse_core.evaluation.metrics import METRICS
from semparse_core.families.neural_config import NeuralConfig
from semparse_core.parsing.trial_config import TrialConfig

_EVALUATED_ONCE = "each trial is evaluated only once"


def check_can_train(search: SearchPlan, inputs: Inputs, parents: Parents | None) -> None:
    """Raise InputError if the search cannot train on this data. Without `parents`, warm starts are not checked."""
    if search.needs_database and DATABASE not in inputs.resources:
        raise InputError(
            "it runs forms, and the data set has no database. The GEO sets have one; "
            "for your own SQL, add `database: FILE_OR_URL` to the data set."
        )
    if search.needs_lexicon and LEXICON not in inputs.resources:
        raise InputError(NO_PUBLIC_LEXICON)
    data = inputs.trial_data(inputs.dataset.train)
    task = data.bare_task()
    for config in configs_to_check(search):
        data.check(config)
        config.model.check_task(task, config.training)
    for config in _varied_configs(search, amounts_too=True):
        if parents and (model := config.model.parent_model):
            parents.check(model, config.model, search.dataset, inputs)


def configs_to_check(search: SearchPlan) -> Iterator[TrialConfig]:
    """Yield enough of the space's configurations to check all of it.

    Those are the first, and each in which a key switches something on or names another thing. Amounts change no check.
    """
    return _varied_configs(search, amounts_too=False)


def inert_keys(search: SearchPlan) -> list[str]:
    """Return a warning for each searched key that has no effect, whatever value any other one takes."""
    label = search_label(search.dataset, search.variant)
    searched = [key for key, dimension in search.space.items() if size(dimension) > 1]
    return [
        f"{label} searches {key}, which has no effect: {reason}. "
        + ("Correct its `when`." if key in search.conditions else "Take it out of search.space.")
        for key in searched
        if (reason := _why_inert(key, searched, search))
    ]


def _why_inert(key: str, searched: list[str], search: SearchPlan) -> str | None:
    """Return why a key has no effect, or None if it has one beside some value of another searched key."""
    reason = None
    for other_key in searched:
        for other_value, value in product(_ends(probes(search.space[other_key])), _ends(probes(search.space[key]))):
            point = point_with({other_key: other_value, key: value}, search.space, search.conditions)
            if key not in point:
                continue
            reason = _inert_settings(trial_config(search.settings, point), search).get(key)
            if not reason:
                return None
    return reason


def idle_rerankers(search: SearchPlan, has_dev: bool) -> list[str]:
    """Return a warning if the search has rerankers, but no run that would learn their weights."""
    if search.trials or has_dev or not search.first_config.model.reranker_names:
        return []
    label = search_label(search.dataset, search.variant)
    return [f"{label} has no dev part and no trial, so its rerankers count for nothing. Set search.trials to 1."]


def idle_pruner(search: SearchPlan) -> list[str]:
    """Return a warning if the user has asked for a pruner that can stop no trial."""
    is_asked_for = "search.pruner" in search.user_keys and search.search.pruner != "none"
    if not is_asked_for or not search.trials or not (reason := why_never_pruned(search)):
        return []
    remedy = "Lower training.eval_every, or set" if reason == _EVALUATED_ONCE else "Set"
    label = search_label(search.dataset, search.variant)
    return [f"{label} stops no trial early, since {reason}. {remedy} search.pruner to none."]


def why_never_pruned(search: SearchPlan) -> str | None:
    """Return why every trial must run to its end whatever the pruner, or None if some may not."""
    if len(search.objectives) > 1:
        return "there are two objectives"
    if search.objectives[0].is_cost:
        return "the objective is a cost"

    def values_of(key: str) -> list[int]:
        searched = probes(search.space[key]) if key in search.space else []
        return [value for value in (*searched, search.settings.get(key)) if isinstance(value, int)]

    return _EVALUATED_ONCE if max(values_of("training.max_epochs")) <= min(values_of("training.eval_every")) else None


def _inert_settings(config: TrialConfig, search: SearchPlan) -> dict[str, str]:
    """Return the keys that have no effect in this configuration, each with the reason."""
    inert = config.model.inert_settings(config.training, config.decoding)
    if config.training.patience >= config.training.max_epochs:
        inert["training.patience"] = "it is not below training.max_epochs"
    chooses = config.decoding.must_execute or config.model.reranker_names
    if not chooses and all(is_built_in(METRICS.module_of(objective.name)) for objective in search.objectives):
        inert["decoding.n_best"] = "only the first candidate is scored"
    return inert


def _ends(values: list[Value]) -> list[Value]:
    """Return the least and the greatest if the values are numbers, and otherwise all of them."""
    numbers = [value for value in values if isinstance(value, int | float)]
    return [min(numbers), max(numbers)] if len(numbers) == len(values) else values


def _varied_configs(search: SearchPlan, amounts_too: bool) -> Iterator[TrialConfig]:
    """Yield the first configuration, those that differ from it in one key, and the families nested in each."""
    first = first_point(search.space, search.conditions)
    points = [first]
    for key, dimension in search.space.items():
        values = probes(dimension)
        is_amount = all(isinstance(value, int | float) and not isinstance(value, bool) and value for value in values)
        if amounts_too or not is_amount or key not in first:
            others = (value for value in _ends(values) if key not in first or value != first[key])
            points += (point_with({key: value}, search.space, search.conditions) for value in others)
    for point in points:
        yield from trial_config(search.settings, point).with_nested()


def check_networks(search: SearchPlan, inputs: Inputs | None, warn: Callable[[str], None]) -> None:
    """Raise InputError for what a worker would find wrong as it builds its network.

    A launch leaves this check to the workers, since a cluster's head may lack the packages or the memory.
    """
    task = inputs.task() if inputs else None
    for config in configs_to_check(search):
        try:
            if isinstance(config.model, NeuralConfig):
                config.model.check_network(task, config.training)
            else:
                config.model.check_hub_models()
        except Unavailable as error:
            warn(f"{error}, so the model was not checked.")
        except InputError as error:
            raise InputError(f"{search_label(search.dataset, search.variant)}: {error}") from None


def check_hub_models(search: SearchPlan, warn: Callable[[str], None]) -> None:
    """Raise InputError if a pretrained model that the search names cannot be used."""
    if not any(config.model.hub_models for config in configs_to_check(search)):
        return
    if find_spec("transformers"):
        check_networks(search, None, warn)
    else:  # a head need not have what only the workers use
        warn("The pretrained model was not checked, since this machine lacks the pretrained extra.")
