"""The stored description of one search.

A search has an identity, which all its trials share so that their scores compare, and an effort, which may change
from one launch to the next. search/identity.py decides what a change of either means.
"""

from typing import Any

from pydantic import BaseModel

from orchestrator.store.definition_migration import DEFINITION_VERSION
from orchestrator.study.objectives import Objective
from orchestrator.study.other_systems import OtherResult
from orchestrator.study.space import Conditions, Space, Value
from semparse_core.data.splits import NO_EARLIER_PARTS, EarlierParts


class Data(BaseModel):
    """Which examples a search has, and how they are read."""

    hashes: dict[str, str]  # of each part, and of the lexicon, the database and the resources
    language: str
    has_context: bool = False
    anonymised: bool | None = None  # whether the examples come with markers; None leaves it to the training forms
    reads_values: bool = False  # whether a question's values are looked up in the database
    skip_columns: list[str] = []
    transforms: dict[str, bool] = {}  # transforms that are switched on or off, by name, for the search's whole life


class Split(BaseModel):
    """How the examples are divided into train, dev and test."""

    rule: str  # the data set's split rule, or "row" where dev is drawn without regard to one
    holdout: float  # the share of train that joins a dev part that is too small
    held_out: int = 0  # the number of training examples that are used as dev
    folds: int | None = None
    train_fraction: float = 1.0
    train_on_dev: bool = False  # whether the final runs do
    file_seed: int | None = None  # the data set's split_seed, where orch divided its file
    new_to_parents: list[str] = []  # the keys of the parents whose training questions are kept out of dev
    earlier_parts: EarlierParts = NO_EARLIER_PARTS  # the questions of earlier rounds, which stay on their side


class Sampling(BaseModel):
    """How trials are proposed and stopped early."""

    sampler: str
    pruner: str
    seed: int  # it also draws the held-out share and the training fraction
    position: int = 0  # of the data set in the study, which decides its share of the opening design


class LastLaunch(BaseModel):
    """What the latest launch noted. None of it bears on a score."""

    user_keys: list[str] = []  # the keys that the user's own study file or command line set
    database_file: str | None = None
    other_results: list[OtherResult] = []  # of the study file's `compare_with`
    not_begun: list[str] = []  # the labels of the study file's searches that no launch has chosen
    warnings: list[str] = []  # for the next launch to show, such as of a setting that no longer exists
    sqlite_file: str | None = None  # the SQLite file that it ran with, by which a copied workspace is recognised


class PluginModel(BaseModel):
    """What a plug-in's family says of itself. It is stored so that showing a study runs none of the plug-in's code."""

    system: str
    pretrained: str | None
    extends: str | None = None  # the built-in family that it is a subclass of


class Definition(BaseModel):
    """One round of the search on one data set and variant."""

    format_version: int = DEFINITION_VERSION
    uid: str
    study: str
    dataset: str
    variant: str | None
    round: int = 1  # each `--update` that finds another identity begins a new round
    profile: str
    created_ms: int
    replaces: list[str] = []  # the uids of this label's earlier searches that were given up without a score

    # The identity.
    data: Data
    split: Split
    settings: dict[str, Any]  # every setting of a trial that is not searched in all trials, by dotted key
    objectives: list[Objective]
    parent_hashes: dict[str, str] = {}  # of each warm start's checkpoint, by the key that names it
    hub_revisions: dict[str, str] = {}  # the commit of each model from Hugging Face, by its name

    # The effort. A key that has been searched stays in the space, with one value if it has been pinned since.
    space: Space
    conditions: Conditions = {}  # a trial that does not meet a key's condition takes its value from `settings`
    sampling: Sampling
    former_values: dict[str, Value] = {}  # the value that each key had in the trials from before it was searched

    plugin_model: PluginModel | None = None
    last_launch: LastLaunch = LastLaunch()

    @property
    def label(self) -> str:
        return search_label(self.dataset, self.variant)

    @property
    def path(self) -> str:
        """The search's folder, relative to the storage."""
        return f"{self.study}/{self.label}/{self.uid}"

    @property
    def final_has_dev(self) -> bool:
        """Whether the final runs have a dev part. Without one, they train for the winner's number of epochs."""
        return not self.split.held_out and not self.split.train_on_dev

    @property
    def protocol(self) -> dict[str, Any]:
        """The settings of the sampling and the split, by their keys in a study file."""
        protocol = {
            "search.sampler": self.sampling.sampler,
            "search.pruner": self.sampling.pruner,
            "search.seed": self.sampling.seed,
            "search.holdout": self.split.holdout,
            "final.train_on_dev": self.split.train_on_dev,
        }
        if self.split.folds:
            protocol["search.folds"] = self.split.folds
        return protocol


def search_label(dataset: str, variant: str | None) -> str:
    return f"{dataset}/{variant}" if variant else dataset
