"""Makes the job for one run."""

import os
from collections.abc import Mapping, Sequence

from orchestrator.execution.messages import Demand, Job
from orchestrator.provenance import code_version
from orchestrator.store.checked_files import staged_files
from orchestrator.store.records import Run, run_key
from orchestrator.store.search import Search
from orchestrator.study.plan import trial_config
from semparse_core.base.addresses import Address
from semparse_core.base.plugins import Plugin
from semparse_core.base.storage import parquet_bytes
from semparse_core.data.database_locations import is_url, password_variable
from semparse_core.data.examples import Example, to_table
from semparse_core.families.hub.names import own_token
from semparse_core.families.prompted.keys import KEY
from semparse_core.parsing.ranking import Ranking
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.runs.run_files import RunFiles


def job_for(
    search: Search,
    run: Run,
    files: RunFiles,
    storage: Address,
    demand: Demand,
    device: str,
    metrics: Sequence[str],
    plugins: Sequence[Plugin] = (),
    tests: Mapping[str, list[Example]] | None = None,
) -> Job:
    """Build the job for a new attempt at a run. This claims `files`, so that no earlier attempt can write to them."""
    config = trial_config(search.definition.settings, run.params | run.overrides)
    trial_files = RunFiles(search.folder / run_key("trial", run.number))
    return Job(
        storage=storage.reveal(),
        definition=search.definition,
        key=files.folder.path.rpartition("/")[2],
        attempt=files.claim(),
        config=config.model_dump(),
        seed=run.seed,
        sees_test=run.sees_test,
        tests={name: parquet_bytes(to_table(test)) for name, test in (tests or {}).items() if run.sees_test},
        staged=staged_files(search),
        metrics=tuple(metrics),
        plugins=list(plugins),
        members=[run_key("final", run.number, seed) for seed in range(1, run.members + 1)],
        demand=demand,
        device=device if config.uses_gpu else "cpu",
        code=code_version(),
        ranking=trial_files.progress().ranking if run.sees_test else Ranking(),
        credentials=_credentials(config, search.definition.last_launch.database_file),
    )


def _credentials(config: TrialConfig, database: str | None) -> dict[str, str]:
    """Return the secrets that a run of this configuration needs. On a cluster, only the head may have them."""
    uses_hub = any(nested.model.hub_models for nested in config.with_nested())
    secrets = {"HF_TOKEN": own_token() if uses_hub else None, KEY: os.environ.get(KEY) if config.endpoints else None}
    if database and is_url(database):
        secrets[password_variable(database)] = os.environ.get(password_variable(database))
    return {name: secret for name, secret in secrets.items() if secret}
