"""What a study lends its prompted parsers: a cache of replies, an account to pay from, and a share of the request rate.

The family contract passes none of these, since no other family needs them. So a study sets them for the whole process
with `study_environment`, and each parser copies them when it is built or loaded.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from semparse_core.base.storage import Folder
from semparse_core.families.prompted.payments import Account


@dataclass
class StudyEnvironment:
    storage: Folder | None = None  # holds the cache. Without it, replies are cached only in memory
    account: Account | None = None  # counts each request against a budget
    machines: int = 1  # the number of cluster nodes among which an endpoint's rate is divided
    node: str = ""  # the name of this one
    warnings: Counter[str] = field(default_factory=Counter)  # parsers count here the questions that each applies to


CURRENT_ENVIRONMENT = StudyEnvironment()


@contextmanager
def study_environment(
    storage: Folder, account: Account | None, machines: int = 1, node: str = ""
) -> Iterator[StudyEnvironment]:
    """Give a study's cache and account to the prompted parsers that are built or loaded inside the block."""
    previous = replace(CURRENT_ENVIRONMENT)
    environment = StudyEnvironment(storage, account, machines, node)
    vars(CURRENT_ENVIRONMENT).update(vars(environment))
    try:
        yield environment
    finally:
        vars(CURRENT_ENVIRONMENT).update(vars(previous))
