"""`orch study repair`: checks every file of a study, restores its records, and makes its copies again."""

from collections.abc import Iterator
from contextlib import ExitStack

from orchestrator.api.managing import changing_study
from orchestrator.cluster.jobs import detached_job
from orchestrator.environment import environment_kept
from orchestrator.errors import RunError
from orchestrator.sqlite_files import database_damage, set_aside, sqlite_path
from orchestrator.store.checked_files import every_damaged_file
from orchestrator.store.search import Search
from orchestrator.store.store import Store
from orchestrator.study.blocks import checked_name
from orchestrator.workspace import Workspace


def repair_study(workspace: Workspace, name: str) -> Iterator[str]:
    """Yield a line for each finding. It trains nothing, and deletes no checkpoint."""
    checked_name(name, "NAME")
    if job := detached_job(workspace, name):
        yield from job[0].call("repair", name=name)
        return
    store = Store(workspace)
    if not store.search_folders(name):
        raise store.no_such_study(name)
    workspace.job_file(name).unlink(missing_ok=True)  # it is damaged, or the study would be detached

    database_files = [path for path in map(sqlite_path, (workspace.database, workspace.tracking_uri)) if path]
    damaged = {path: damage for path in database_files if (damage := database_damage(path))}
    # A database that has to be made again held the workspace's other studies too.
    is_any_lost = damaged or not all(path.exists() for path in database_files)
    others = [study for study in store.studies() if study != name] if is_any_lost else []
    with ExitStack() as locks:
        for study in [name, *others] if damaged else [name]:
            locks.enter_context(changing_study(workspace, study))
        for path, damage in damaged.items():
            yield f"{damage}. It is kept as {set_aside(path).name}, and made anew."
        yield from store.prepare(name, take_over=True)
        searches = store.rounds(name)
        if not searches:
            raise store.no_such_study(name)
        for search in searches:
            yield from search.mend(thorough=True)
            yield from every_damaged_file(search)
    for study in [name, *others]:
        try:
            with environment_kept():
                yield from _repair_copies(workspace, study, searches if study == name else [])
        except RunError as error:
            yield f"{study}: {error}"


def _repair_copies(workspace: Workspace, name: str, searches: list[Search]) -> list[str]:
    """Sync a study, and upload again whatever MLflow holds damaged of these searches."""
    from orchestrator.tracking.sync import sync_now
    from orchestrator.tracking.uploads import remove_damaged_uploads

    if not sync_now(workspace, name):
        return []
    findings = list(remove_damaged_uploads(workspace, searches))
    if findings:
        sync_now(workspace, name)
    return findings
