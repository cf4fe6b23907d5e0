"""What a Ray job carries to its cluster."""

import stat
import tempfile
from pathlib import Path

import pytest
from ray._private.runtime_env.packaging import create_package, unzip_package

from orchestrator.cluster.bundle import bundle_study
from orchestrator.study.planner import Request, StudyPlanner
from tests.support.shop import EXAMPLES, write_examples, write_shop


@pytest.mark.parametrize(("mode", "is_readable_by_others"), [(0o600, False), (0o644, True)])
def test_a_database_is_as_private_on_the_head_as_it_was_here(workspace, mode, is_readable_by_others):
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are closed to other users
        folder = Path(name)
        folder.chmod(0o755)
        Path(write_shop(folder)).chmod(mode)
        write_examples(folder / "shop.csv", EXAMPLES)
        (folder / "shop.yaml").write_text("datasets: [{name: shop, train: shop.csv, database: shop.sqlite}]")
        Path("job").mkdir()
        bundle_study(Path("job"), StudyPlanner(Request(str(folder / "shop.yaml"))), workspace.data_cache, {})

    create_package("job", Path("job.zip"), include_gitignore=False)
    unzip_package("job.zip", "head", remove_top_level_directory=False, unlink_zip=True)

    (database,) = Path("head").rglob("shop.sqlite")
    assert bool(database.stat().st_mode & stat.S_IROTH) == is_readable_by_others
