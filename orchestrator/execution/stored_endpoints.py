"""Decides whether the endpoints and the database server in a stored study may be sent the user's key or password.

A worker sends to whichever endpoint its job has. So a stored one must pass here before a job is made from it, since
the study may be a colleague's.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from orchestrator.store.definition import search_label
from orchestrator.store.ownership import was_launched_here
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.study.plan import Plan, stored_trial_config
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError
from semparse_core.data.database_locations import TRUSTED_SERVER, is_trusted, trust_server
from semparse_core.families.prompted.keys import key_for, trust

_KEY_ENDING = "model.endpoint"  # a nested family may have one too


def trust_own_endpoints(workspace: Workspace, search: Search) -> None:
    """Trust the endpoints of each round that this user launched here, with a storage that others do not write to."""
    for search_round in search.rounds:
        definition = search_round.definition
        if workspace.owns_storage and definition.last_launch.sqlite_file and was_launched_here(workspace, definition):
            if database := definition.last_launch.database_file:
                trust_server(database)
            for run in search_round.runs.values():
                _trust_all_in(definition.settings | run.params)


def require_trusted_endpoints(workspace: Workspace, search: Search, runs: Iterable[Run]) -> None:
    """Raise InputError if one of these runs has an endpoint that the user has not named."""
    trust_own_endpoints(workspace, search)
    for run in runs:
        for endpoint in stored_trial_config(search.definition.settings, run.params | run.overrides).endpoints:
            key_for(endpoint)


def require_trusted_database(workspace: Workspace, search: Search) -> None:
    """Raise InputError if the search's database is a server that the user has not named."""
    trust_own_endpoints(workspace, search)
    database = search.definition.last_launch.database_file
    if database and not is_trusted(database):
        raise InputError(
            f"This study would connect to {database} with your password. If you trust that address, "
            f"set {TRUSTED_SERVER} to it."
        )


def require_resumable_endpoints(workspace: Workspace, plan: Plan, stored: Iterable[Search]) -> None:
    """Trust the study file's endpoints and this user's earlier ones, for a launch and the promotion that ends it.

    A search that tries several endpoints is checked, since its stored trials may have one that the study file lacks.
    """
    by_label = {search.definition.label: search for search in stored}
    for wanted in plan.searches:
        search = by_label.get(search_label(wanted.dataset, wanted.variant))
        _trust_all_in(wanted.settings)
        _trust_all_in(wanted.space)
        if search is None:
            continue
        trust_own_endpoints(workspace, search)
        if any(key.endswith(_KEY_ENDING) for key in (*wanted.space, *search.definition.space)):
            require_trusted_endpoints(workspace, search, search.runs.values())


def _trust_all_in(settings: Mapping[str, Any]) -> None:
    """Trust each endpoint in these settings. A searched key has a list of them."""
    for key, value in settings.items():
        if key.endswith(_KEY_ENDING):
            for address in filter(None, value if isinstance(value, list) else [value]):
                trust(str(address).rstrip("/").removesuffix("/chat/completions"))  # as a model's config spells it
