"""A study's time limit and budget, as the command line gives them."""

import re
import time
from dataclasses import dataclass, field
from typing import Literal

from orchestrator.formatting import dollars, duration
from semparse_core.base.errors import InputError

Unit = Literal["seconds", "gpu_hours", "usd"]

_NUMBER = r"(\d+(?:\.\d+)?|\.\d+)"
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = rf"{_NUMBER}\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)\s*"
_OTHER_UNITS: dict[Unit, str] = {"gpu_hours": rf"{_NUMBER}\s*gpu[-_ ]?h(?:ours?)?", "usd": rf"{_NUMBER}\s*usd"}


@dataclass(frozen=True)
class Budget:
    """The most that a study may spend, in time, GPU-hours or money."""

    amount: float
    unit: Unit

    @classmethod
    def read(cls, given: str | float) -> "Budget":
        """Read a budget such as `2h` or `50usd`. A number from Python means seconds."""
        text = str(given).strip().lower()
        for unit, pattern in _OTHER_UNITS.items():
            if (found := re.fullmatch(pattern, text)) and float(found[1]):
                return cls(float(found[1]), unit)
        if seconds := _seconds(given):
            return cls(seconds, "seconds")
        raise InputError(f"--budget: '{given}' is not a budget. Give its unit, as in 2h, 1h30m, 20gpu-hours or 50usd.")

    def __str__(self) -> str:
        return self.shown(self.amount)

    def as_typed(self) -> str:
        """Return the text that `read` turns into this budget."""
        return f"{self.amount:f}" + {"seconds": "s", "gpu_hours": "gpu-hours", "usd": "usd"}[self.unit]

    def shown(self, amount: float) -> str:
        """Format an amount in this budget's unit."""
        if self.unit == "seconds":
            return duration(amount)
        return dollars(amount) if self.unit == "usd" else f"{amount:,.2f} GPU-hours"


@dataclass(frozen=True)
class LaunchOptions:
    """The options of `orch study run` that bear on this launch, and not on the plan."""

    address: str | None = None
    time_limit: float | None = None  # seconds
    retry_failed: bool = False
    budget: Budget | None = None
    began_at: float = field(default_factory=time.monotonic)

    @classmethod
    def read(
        cls, address: str | None, time_limit: str | float | None, retry_failed: bool, budget: str | float | None
    ) -> "LaunchOptions":
        seconds = None if time_limit is None else read_duration(time_limit, "--time-limit")
        return cls(address, seconds, retry_failed, None if budget is None else Budget.read(budget))

    def as_arguments(self) -> list[str]:
        """Return these options as command-line arguments, except the address."""
        return [
            *([f"--time-limit={self.time_limit:f}s"] if self.time_limit else []),
            *([f"--budget={self.budget.as_typed()}"] if self.budget else []),
            *(["--retry-failed"] if self.retry_failed else []),
        ]


def read_duration(given: str | float, option: str) -> float:
    if seconds := _seconds(given):
        return seconds
    raise InputError(f"{option}: '{given}' is not a duration. Give its unit, as in 90s, 45m, 2h or 1h30m.")


def _seconds(given: str | float) -> float:
    """Return the seconds in a duration such as `1h30m`, or 0 if it is not one."""
    if not isinstance(given, str):
        return max(0, given)
    text = given.strip().lower()
    if not re.fullmatch(f"(?:{_PART})+", text):
        return 0
    return sum(float(number) * _SECONDS_IN[unit[0]] for number, unit in re.findall(_PART, text))
