import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.engines import home, mysql_server, postgres_server  # noqa: F401 (fixtures)

# One thread, as in a trial. Beside a running study, two would spend their time waiting for each other.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def mirror():
    """The folder that mirrors the public corpora. Tests on real data skip without it."""
    folder = os.environ.get("ORCH_DATA_MIRROR", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public corpora: set ORCH_DATA_MIRROR to a folder that mirrors them")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def _no_outside_settings():
    """A developer's own workspace, cluster and tracking server must never be touched."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("ORCH_HOME", "ORCH_STORAGE", "ORCH_DATABASE", "MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
            patch.delenv(name, raising=False)
        for name in ("ORCH_NOTIFY", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
            patch.delenv(name, raising=False)
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("no_proxy", ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1"])))
        yield


@pytest.fixture(autouse=True)
def _no_encoder_for_init(monkeypatch):
    """`study init` acts as it does without the pretrained extra, so that what it writes needs no download."""
    monkeypatch.setattr("orchestrator.cli.init.find_spec", lambda _: None)


@pytest.fixture(autouse=True)
def _no_replies_of_another_test():
    from semparse_core.families.prompted.environment import CURRENT_ENVIRONMENT

    CURRENT_ENVIRONMENT.storage = None


# What `make check` leaves out: whatever trains, keeps a ledger, builds something, or reads the public corpora.
_SLOW_FIXTURES = {"workspace", "finished", "mirror"}
_SLOW_FILES = (
    "core/families/",
    "test_trial",
    "test_outside_services",
    "test_parsing_steps",
    "test_released_checkpoints",
    "test_folds",
    "test_gpu",
    "test_training.",
    "test_kernels",
    "test_storage",
    "test_download",
    "test_makefile",
    "orchestrator/test_languages",
)


def pytest_collection_modifyitems(items):
    for item in items:
        is_in_slow_file = any(name in item.location[0] for name in _SLOW_FILES)
        if is_in_slow_file or _SLOW_FIXTURES & set(item.fixturenames) or item.get_closest_marker("long"):
            item.add_marker("slow")


@pytest.fixture(scope="module")
def larger_first_weights():
    """From the published range, a recurrent network as small as the toy's needs several times the epochs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("semparse_core.families.recurrent.parser._INIT_RANGE", 0.3)
        yield
