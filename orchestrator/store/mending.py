"""Mends what can be mended in a search's folder without training. For the holder of the study's lock."""

from collections.abc import Iterator

from orchestrator.store.run_damage import result_damage, staged_files, stored_plugins, with_remedy
from orchestrator.store.search import Search
from orchestrator.store.search_files import ANONYMISER, MLFLOW_IDS, PARENTS, PLUGINS, RESOURCES, STAGED, TABLES
from semparse_core.base.damage import file_damage
from semparse_core.parsing.manifest import DEV_PREDICTIONS
from semparse_core.runs.recovery import (
    checkpoint_damage,
    dev_predictions_damage,
    mend_progress,
    progress_damage,
    state_damage,
)
from semparse_core.runs.run_files import PROGRESS, PROGRESS_COPY


def mend_records(search: Search, thorough: bool = False) -> Iterator[str]:
    """Yields a sentence for each damaged file. Unless `thorough`, it reads only those whose sizes are amiss."""
    folder = search.folder
    sizes = folder.sizes()
    for name, content in search.copies().items():
        if sizes.get(name) != len(content) or (thorough and folder.read(name) != content):
            if name in sizes and (damage := file_damage(folder, name)):
                yield f"{damage}. It is written again from the ledger."
            folder.write(name, content)
    for name in (MLFLOW_IDS, STAGED):
        if name in sizes and (damage := file_damage(folder, name)):
            yield f"{damage}. It is written again when it is next needed."
            folder.delete(name)
    for run in search.runs.values():
        size, size_of_copy = (sizes.get(f"{run.key}/{name}") for name in (PROGRESS, PROGRESS_COPY))
        has_saved = run.epochs or run.state == "complete"
        if run.state == "running" or not has_saved or (size and size == size_of_copy and not thorough):
            continue  # a run that resumes is seen to by its worker
        files = search.files(run)
        damage = progress_damage(files) or file_damage(files.folder, PROGRESS)
        if size_of_copy and size == size_of_copy:
            damage = damage or file_damage(files.folder, PROGRESS_COPY)
        if size != size_of_copy or damage:
            is_mended = mend_progress(files)
            if damage:
                outcome = "Its other copy stands in" if is_mended else "Its curve is lost, and its scores stand"
                yield f"{damage}. {outcome}."


def remaining_damage(search: Search) -> Iterator[str]:
    """A sentence for each damaged file that only a run can make again."""
    again = "Run the study again, which"
    staged = {*TABLES, *(name for name in search.folder.files() if name.startswith((ANONYMISER, PARENTS, RESOURCES)))}
    saved = staged_files(search)
    for name in sorted(staged | saved.keys()) if search.runs else ():
        if damage := file_damage(search.folder, name, saved.get(name)):
            yield f"{damage}. {again} writes it anew."
    for run in search.runs.values():
        files = search.files(run)
        if run.state == "running":
            progress = files.progress()
            found = (progress_damage(files), checkpoint_damage(files, progress), state_damage(files, progress))
            yield from (f"{damage}. {again} takes that run back to its last good state." for damage in found if damage)
        elif run.state == "complete":
            # Other runs' weights are dropped on purpose.
            has_weights = (
                run.sees_test or run == search.best or any("checkpoint-" in name for name in files.folder.files())
            )
            if has_weights and (damage := result_damage(search, run)):
                yield with_remedy(damage, search, run)
            progress = files.progress()
            if (
                has_weights
                and f"{progress.checkpoint}/{DEV_PREDICTIONS}" in progress.saved
                and (damage := dev_predictions_damage(files, progress))
            ):
                yield f"{damage}. The report and MLflow go without it."
            if run == search.champion and stored_plugins(search, run) is None:
                yield f"A plug-in in {search.folder / PLUGINS} has changed since it was saved. {again} writes it anew."
