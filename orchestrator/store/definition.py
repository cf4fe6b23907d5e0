"""What a search is."""

from typing import Any

from pydantic import BaseModel

from orchestrator.store.definition_migration import LEDGER_VERSION
from orchestrator.study.objectives import BY_ACCURACY, Objective
from orchestrator.study.other_systems import OtherResult
from orchestrator.study.space import Space, Value
from semparse_core.data.splits import NO_EARLIER_PARTS, EarlierParts


class PluginModel(BaseModel):
    """What a plug-in's family says of itself, kept so that showing a study runs none of its code."""

    system: str
    pretrained: str | None


class Definition(BaseModel):
    """A search's settings, space and data. The space may change, and a key that has been in it stays in it."""

    format_version: int = LEDGER_VERSION
    uid: str
    study: str
    dataset: str
    variant: str | None
    profile: str
    created_ms: int
    settings: dict[str, Any]
    space: Space
    protocol: dict[str, Any]
    data_hashes: dict[str, str]
    held_out: int
    objectives: list[Objective] = [BY_ACCURACY]
    train_fraction: float = 1.0
    anonymised: bool | None = None  # None leaves it to the training forms
    parent_hashes: dict[str, str] = {}  # by the key that names the parent
    plugin_model: PluginModel | None = None
    language: str = "lambda"
    held_out_by: str = "row"  # or the data set's split rule
    split_seed: int | None = None  # where orch divided the data set's file
    dev_is_new_to_parents: bool = True
    has_context: bool = False
    context_is_question: bool = False  # and so is anonymised with it
    hub_revisions: dict[str, str] = {}  # the commit of each model from Hugging Face, by its name
    recipe: str = ""  # a digest of what the study file said when it began
    database_file: str | None = None  # where the data set's database was at the last launch
    reads_values: bool = False  # whether a question's values are looked up in that database
    skip_columns: list[str] = []
    round: int = 1  # each `--update` that finds a change begins another, and the earlier ones are kept
    earlier_parts: EarlierParts = NO_EARLIER_PARTS  # of those rounds
    other_results: list[OtherResult] = []  # as the study file had them at the last launch
    not_begun: list[str] = []  # labels that the study file had at the last launch, and no launch had chosen
    ledger_file: str | None = None  # the SQLite ledger that it was run in, by which a copy knows that it is one
    former_values: dict[str, Value] = {}  # what the trials that do not record one of these keys ran with
    replaces: list[str] = []  # the uids of earlier searches of this label, which were given up with no score
    inferred: bool = False  # from the runs' files, where the ledger was lost with no copy; a launch completes it

    @property
    def label(self) -> str:
        return search_label(self.dataset, self.variant)

    @property
    def path(self) -> str:
        """Of its folder, within the storage."""
        return f"{self.study}/{self.label}/{self.uid}"

    @property
    def final_has_dev(self) -> bool:
        """Otherwise the final stage trains on what the search chose on, for the winner's number of epochs."""
        return not self.held_out and not self.protocol["final.train_on_dev"]


def search_label(dataset: str, variant: str | None) -> str:
    return f"{dataset}/{variant}" if variant else dataset
