"""How many of a data set's gold queries do not run on its database, and why."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from semparse_core.corpora.databases import sql_database
from semparse_core.data.examples import Dataset
from semparse_core.data.readers.source import excerpt
from semparse_core.logic.answer import NoAnswer
from semparse_core.sql.folder import SqlFolder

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
        shown = "".join(f"\n  {excerpt(one['question'], 100)}: {excerpt(one['reason'], 100)}" for one in self.failures)
        return f"{self.failing:,} of {self.queries:,} gold queries do not run on the database, such as those of:{shown}"


def check_gold(dataset: Dataset, path: Path, skipped: Collection[str] = ()) -> GoldCheck:
    """So that nobody waits on a large database, queries after the first seconds are tried on its schema alone."""
    database, deadline = sql_database(path, dataset.language, skipped), time.monotonic() + _SECONDS_WITH_ROWS
    examples = [one for part in (dataset.train, dataset.dev, *dataset.tests.values()) for one in part]
    reasons = {}
    for name, form in sorted({(one.database or "", one.form) for one in examples}):
        own = database.named(name) if isinstance(database, SqlFolder) else database
        try:
            (own if time.monotonic() < deadline else own.emptied()).run(form)
        except NoAnswer as error:
            reasons[name, form] = str(error)
    found = ((one.question, reasons.get((one.database or "", one.form))) for one in examples)
    failures = [{"question": question, "reason": reason} for question, reason in found if reason]
    return GoldCheck(len(examples), len(failures), failures[:_SHOWN])
