"""`orch study repair`: checks every file of a study, and rebuilds the ledger and MLflow where they are damaged."""

from collections.abc import Iterator
from contextlib import ExitStack

from orchestrator.api.managing import changing_study
from orchestrator.cluster.jobs import detached_job
from orchestrator.environment import environment_kept
from orchestrator.errors import RunError
from orchestrator.sqlite_files import database_damage, set_aside, sqlite_path
from orchestrator.store.ledger import Ledger, open_storage
from orchestrator.store.mending import mend_records, remaining_damage
from orchestrator.store.rebuilding import lost_searches, restore
from orchestrator.store.search import Search
from orchestrator.store.stored_searches import stored_searches, stored_studies
from orchestrator.study.blocks import checked_name
from orchestrator.workspace import Workspace


def repair_study(workspace: Workspace, name: str) -> Iterator[str]:
    """A line for each finding. It trains nothing, and deletes no checkpoint."""
    checked_name(name, "NAME")
    if job := detached_job(workspace, name):
        yield from job[0].call("repair", name=name)
        return
    storage = open_storage(workspace)
    if not stored_searches(storage, name):
        Ledger.of_study(workspace, name)  # raises, unless it is there with no files
    workspace.job_file(name).unlink(missing_ok=True)  # it is damaged, or the study would be detached
    stores = [path for path in map(sqlite_path, (workspace.database, workspace.tracking_uri)) if path]
    damaged = {path: damage for path in stores if (damage := database_damage(path))}
    names = [name]
    if damaged or not all(path.exists() for path in stores):  # each served the workspace's other studies too
        names += (other for other in stored_studies(storage) if other != name and other in workspace.studies())
    with ExitStack() as held:
        for study in names if damaged else [name]:
            held.enter_context(changing_study(workspace, study))
        for path, damage in damaged.items():
            yield f"{damage}. It is kept as {set_aside(path).name}, and made anew."
        ledger = Ledger(workspace)
        for study in names:
            if study == name or damaged or not ledger.lock(study).is_held():
                yield from (restore(ledger, stored) for stored in lost_searches(ledger, study))
        searches = ledger.rounds(name)
        labels = {search.definition.label for search in searches}
        if unknown := [stored.folder for stored in stored_searches(storage, name) if stored.label not in labels]:
            raise RunError(
                f"{unknown[0]} has no readable record of its search, nor the files to work one out from. "
                "Its checkpoints still load by their folders. Run the study again to start that search afresh."
            )
        for search in searches:
            yield from mend_records(search, thorough=True)
            yield from remaining_damage(search)
    for study in (study for study in names if study in ledger.studies()):
        try:
            with environment_kept():
                yield from _repair_mlflow(workspace, study, searches if study == name else [])
        except RunError as error:
            yield f"{study}: {error}"


def _repair_mlflow(workspace: Workspace, name: str, searches: list[Search]) -> list[str]:
    from orchestrator.tracking.follower import sync_now
    from orchestrator.tracking.uploads import remove_damaged_uploads

    findings = list(remove_damaged_uploads(workspace, searches)) if sync_now(workspace, name) else []
    if findings:
        sync_now(workspace, name)
    return findings
