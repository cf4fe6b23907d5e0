"""A plan: the searches that a study will run, with all their settings resolved and validated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from orchestrator.study.conditions import UnreachableCondition
from orchestrator.study.datasets import Datasets
from orchestrator.study.objectives import Objective
from orchestrator.study.other_systems import OtherSystem
from orchestrator.study.schema import FinalSettings, Resources, SearchSettings
from orchestrator.study.space import Conditions, Space, Value, first_point, space_size
from semparse_core.base.config import TrainingConfig, nested
from semparse_core.base.plugins import Plugin, packed_plugins
from semparse_core.corpora.catalogue import CORPORA
from semparse_core.data.examples import Dataset
from semparse_core.evaluation.metrics import METRICS, needs_database
from semparse_core.logic.languages import LANGUAGES
from semparse_core.parsing.rerankers.contract import RERANKERS
from semparse_core.parsing.trial_config import WITHOUT_PLUGINS, TrialConfig

# Without search.rerun_top, one trial in eight is rerun, up to three.
_MOST_DEFAULT_RERUNS, _TRIALS_FOR_EACH_RERUN = 3, 8


@dataclass(frozen=True)
class SearchPlan:
    """The settings of the search on one data set and variant."""

    dataset: str
    variant: str | None
    settings: dict[str, Any]  # every setting of a trial that is not searched in all trials, by dotted key
    space: Space
    search: SearchSettings
    final: FinalSettings
    objectives: list[Objective]
    metrics: list[str]  # all that are scored besides accuracy, the objectives included
    train_fraction: float
    resources: Resources = field(default_factory=Resources)  # all the searches of a plan have the same
    user_keys: Sequence[str] = ()  # the keys that the user's own study file or command line sets
    conditions: Conditions = field(default_factory=dict)
    unreachable_conditions: Sequence[UnreachableCondition] = ()

    @property
    def trials(self) -> int:
        """The number of trials to run: those asked for, or fewer if the space is smaller."""
        return int(min(self.search.trials, space_size(self.space, self.conditions)))

    @property
    def shortlist(self) -> int:
        """The number of leading trials that are rerun on fresh seeds to choose the winner."""
        if self.search.rerun_top is not None:
            return min(self.search.rerun_top, self.trials)
        # The more trials, the more of the best one's lead is luck. Pausing saves more than this costs.
        affordable = min(_MOST_DEFAULT_RERUNS, self.trials // _TRIALS_FOR_EACH_RERUN)
        is_paused = self.search.pruner == "pause" and len(self.objectives) == 1
        return affordable if is_paused and affordable > 1 else 0

    @property
    def needs_database(self) -> bool:
        return self._may_switch_on("decoding.must_execute") or needs_database(self.metrics)

    @property
    def needs_lexicon(self) -> bool:
        return self._may_switch_on("training.anonymise") and isinstance(self.first_config.training, TrainingConfig)

    @property
    def first_config(self) -> TrialConfig:
        """The configuration of a trial with the first value of each searched key."""
        return trial_config(self.settings, first_point(self.space, self.conditions))

    def seeds_for(self, dataset: Dataset) -> int:
        """Return the number of final runs. A data set without a test part gets one, as the model to deploy."""
        return self.final.seeds if dataset.test else min(1, self.final.seeds)

    def _may_switch_on(self, key: str) -> bool:
        return bool(self.settings.get(key)) or key in self.space


@dataclass(frozen=True)
class Plan:
    """A study, resolved for one profile and command line."""

    name: str
    profile: str
    datasets: Datasets
    searches: list[SearchPlan]
    resources: Resources
    listed_plugins: list[str]  # the names of their modules
    notes: tuple[str, ...] = ()  # what the user should know before it runs
    update: bool = False  # whether a search whose data or settings have changed begins another round
    other_systems: Sequence[OtherSystem] = ()
    left_out: Sequence[tuple[str, str | None]] = ()  # each data set and variant that the command line did not choose
    listed_datasets: Sequence[str] = ()  # the names of all in the file

    def position_of(self, dataset: str) -> int:
        """Return a data set's place in the study file, whichever the command line chose."""
        return self.listed_datasets.index(dataset) if dataset in self.listed_datasets else 0

    @property
    def packages(self) -> list[str]:
        """The optional packages that the plan's families need."""
        return sorted({package for search in self.searches for package in search.first_config.packages})

    @property
    def uses_gpu(self) -> bool:
        return any(search.first_config.uses_gpu for search in self.searches)

    def plugins(self) -> list[Plugin]:
        """Pack the plug-ins that the study lists, and the installed ones that it uses."""
        modules = list(self.listed_plugins)
        modules += [LANGUAGES.module_of(data.language) for data in self.datasets.values() if data and data.language]
        for name in (name for name, own_data in self.datasets.items() if own_data is None):
            modules += [CORPORA.module_of(name), LANGUAGES.module_of(CORPORA[name].language)]
        for search in self.searches:
            modules += [registry.module_of(name) for registry, name in search.first_config.registered_parts()]
            modules += map(RERANKERS.module_of, search.first_config.model.rerankers)  # a searched one may start off
            modules += map(METRICS.module_of, search.metrics)
        return packed_plugins(modules)


def trial_config(settings: Mapping[str, Any], params: Mapping[str, Value]) -> TrialConfig:
    return TrialConfig.model_validate(nested({**settings, **params}))


def stored_trial_config(settings: Mapping[str, Any], params: Mapping[str, Value]) -> TrialConfig:
    """Return a stored trial's configuration, to read and not to train with. Only its family need be loaded."""
    return TrialConfig.model_validate(nested({**settings, **params}), context=WITHOUT_PLUGINS)


def parent_models(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the MODEL of each warm start, by its key. A nested family may have one too."""
    return {key: model for key, model in settings.items() if key.endswith("model.start_from") and model}
