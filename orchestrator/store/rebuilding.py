"""Puts back in the ledger what the runs' folders hold and it lacks. For the holder of the study's lock."""

from orchestrator.formatting import counted
from orchestrator.store.definition import Definition
from orchestrator.store.ledger import Ledger, open_storage
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.store.stored_searches import StoredSearch, stored_searches
from semparse_core.runs.run_files import Progress, RunFiles


def lost_searches(ledger: Ledger, study: str) -> list[StoredSearch]:
    """Those of which the ledger has nothing, or less than their folders. Of several for one round, the latest."""
    by_uid = {search.definition.uid: search for search in ledger.rounds(study)}
    by_round = {(search.definition.label, search.definition.round): search for search in by_uid.values()}
    lost: dict[tuple[str, int], StoredSearch] = {}
    for stored in stored_searches(open_storage(ledger.workspace), study):
        known = by_uid[stored.uid].definition if stored.uid in by_uid else stored.copy and stored.copy.definition
        place = stored.label, known.round if known else 1
        if not _is_lost(stored, by_round.get(place)) or stored.definition is None:
            continue
        if place not in lost or _created_ms(stored) > _created_ms(lost[place]):
            lost[place] = stored
    return sorted(lost.values(), key=_created_ms)


def restore(ledger: Ledger, stored: StoredSearch) -> str:
    """Returns a sentence on what it restored. It writes no file, so it can be cut short and repeated."""
    listed = (search.definition for search in ledger.rounds(stored.study) if search.definition.uid == stored.uid)
    definition = stored.copy.definition if stored.copy else next(listed, stored.definition)
    assert definition is not None
    runs = stored.runs(definition)
    search = ledger.create(definition)
    for run in runs:
        search.insert(run, _scores_by_epoch(run, search.files(run), definition))
    search.insert_choice(stored.choice(runs))
    restored = f"{counted(len(runs), 'run')} back from {stored.folder}"
    return f"The ledger lacked runs of {stored.label}, or had them wrong. It has {restored}."


def _is_lost(stored: StoredSearch, listed: Search | None) -> bool:
    if listed is None:
        return True
    if listed.definition.uid == stored.uid:
        return not listed.runs.keys() >= set(stored.run_keys) or _differs_from_its_copies(stored, listed)
    return stored.uid not in listed.definition.replaces and not listed.has_results


def _differs_from_its_copies(stored: StoredSearch, listed: Search) -> bool:
    """SQLite keeps no checksums, and the copies do. A run that has ended is the same in both, unless a byte changed."""

    def outcome(run: Run) -> object:
        return run.seed, run.epochs, run.best_epoch, run.dev_accuracy, run.dev_metrics, run.test, run.named_tests

    for run in listed.runs.values():
        copy = stored.recorded_run(run.key) if run.ended_ms else None
        if (
            copy
            and copy.ended_ms == run.ended_ms
            and (outcome(copy) != outcome(run) or copy.params | run.params != run.params | copy.params)
        ):
            return True
    return False


def _created_ms(stored: StoredSearch) -> int:
    return stored.definition.created_ms if stored.definition else 0


def _scores_by_epoch(run: Run, files: RunFiles, definition: Definition) -> dict[int, float]:
    """What the pruner compares: at each dev score, the first objective at the best epoch so far."""
    if run.role != "trial":
        return {}
    progress, scores = files.progress(), {}
    so_far = Progress(epoch_metric=progress.epoch_metric, maximise=progress.maximise)
    for epoch in progress.history if run.state == "running" else progress.history[: run.epochs]:
        so_far.history = [*so_far.best_epochs[-1:], epoch]
        if epoch.dev_accuracy is not None and so_far.best:
            scores[epoch.number] = so_far.best.dev_score(definition.objectives[0].name) or 0.0
    return scores
