"""Says when the rows have changed under a search that reads the user's own database, and not a copy."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from orchestrator.search.schedule import Schedule
from orchestrator.store.search import Search
from orchestrator.store.search_files import GOLD_ANSWERS
from semparse_core.base.checksums import checked_json, read_checked_json
from semparse_core.base.errors import Unavailable
from semparse_core.data.examples import forms
from semparse_core.evaluation.gold_check import answer_digests, unindexed_tables
from semparse_core.sql.executor import SqlDatabase


def note_changed_answers(schedules: Sequence[Schedule], say: Callable[[str], None]) -> None:
    """Record the present answers to each search's gold queries, and warn if they differ from those last recorded.

    It also warns of a table that gold queries read and a parser does not know.
    """
    present: dict[str, dict[str, str]] = {}  # by data set
    for schedule in schedules:
        search, inputs = schedule.search, schedule.inputs
        if not inputs.reads_live_database:
            continue
        name, (recorded_at, recorded) = search.definition.dataset, _recorded(search)
        if name not in present:
            queries = [form for part in inputs.dataset.parts().values() for form in forms(part)]
            database = inputs.trial_data([]).database
            assert isinstance(database, SqlDatabase)
            try:
                if tables := unindexed_tables(queries, database):
                    say(f"Warning: A parser cannot look up values in {', '.join(tables)}. `orch study check` says why.")
                present[name] = answer_digests(database, queries)
            except Unavailable as error:  # the runs wait for it, or have ended
                say(f"Warning: The gold answers of {name} were not checked for changes. {error}.")
                present[name] = {}
        compared = recorded.keys() & present[name].keys()
        changed = sum(recorded[key] != present[name][key] for key in compared)
        if changed and search.has_results:
            say(
                f"Warning: {search.definition.label}: the rows have changed since {recorded_at}. {changed:,} of the "
                f"{len(compared):,} gold queries that were compared now give other answers, so scores from before "
                "and after may differ for that reason alone. To compare runs on the same rows, start another study "
                "with --name."
            )
        if (answers := recorded | present[name]) != recorded:
            record = {"at": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC", "answers": answers}
            search.folder.write(GOLD_ANSWERS, checked_json(record), private=True)


def _recorded(search: Search) -> tuple[str, dict[str, str]]:
    """Return when the answers were recorded, and their digests. There are none if the file is missing or damaged."""
    with suppress(ValueError):
        record = read_checked_json(search.folder.read_if_present(GOLD_ANSWERS) or b"")
        return record["at"], record["answers"]
    return "", {}
