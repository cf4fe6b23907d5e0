"""Counts a data set's gold queries that do not run on its database, and says why they fail."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from semparse_core.data.examples import Dataset
from semparse_core.data.readers.source import excerpt
from semparse_core.logic.answer import NoAnswer
from semparse_core.sql.folder import SqlFolder
from semparse_core.sql.opening import sql_database

_SECONDS_WITH_ROWS = 10.0
_SHOWN = 3


@dataclass(frozen=True)
class GoldCheck:
    queries: int
    failing: int
    failures: list[dict[str, str]]  # the first few: each question, and the database's reason

    def __str__(self) -> str:
        if not self.failing:
            return f"All {self.queries:,} gold queries run on the database; 0 fail."
        shown = "".join(
            f"\n  {excerpt(failure['question'], 100)}: {excerpt(failure['reason'], 100)}" for failure in self.failures
        )
        return f"{self.failing:,} of {self.queries:,} gold queries do not run on the database, such as those of:{shown}"


def check_gold(dataset: Dataset, path: Path, skipped: Collection[str] = ()) -> GoldCheck:
    """Run every gold query.

    So that nobody waits on a large database, the queries after the first seconds are tried on its schema alone.
    """
    databases = sql_database(path, dataset.language, skipped)
    deadline = time.monotonic() + _SECONDS_WITH_ROWS
    examples = [example for part in (dataset.train, dataset.dev, *dataset.tests.values()) for example in part]
    reasons = {}
    for name, form in sorted({(example.database or "", example.form) for example in examples}):
        database = databases.named(name) if isinstance(databases, SqlFolder) else databases
        try:
            if time.monotonic() >= deadline:
                database = database.emptied()
            database.run(form)
        except NoAnswer as error:
            reasons[name, form] = str(error)
    failures = []
    for example in examples:
        if reason := reasons.get((example.database or "", example.form)):
            failures.append({"question": example.question, "reason": reason})
    return GoldCheck(len(examples), len(failures), failures[:_SHOWN])
