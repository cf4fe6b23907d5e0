"""What a budget lets any process of a study pay an endpoint, and where those payments are recorded."""

from dataclasses import dataclass

from orchestrator.store.definition import Definition
from semparse_core.base.storage import Folder
from semparse_core.families.prompted.payments import Account

SPENT, _PAYMENTS = "spent.json", ".payments"  # in a study's folder


@dataclass(frozen=True)
class Allowance:
    round: int
    most_usd: float | None  # for all the round's requests together. None under a budget of time

    def account(self, study_folder: Folder, payer: str) -> Account:
        return Account(payments_folder(study_folder, self.round), payer, self.most_usd)


def payments_folder(study_folder: Folder, round_: int) -> Folder:
    return study_folder / f"{_PAYMENTS}/round-{round_}"


def forget_spending(study_folder: Folder) -> None:
    """Delete what a study's budgets have counted, so that a new study of its name starts from nothing."""
    (study_folder / _PAYMENTS).remove()
    study_folder.delete(SPENT)


def run_as_payer(definition: Definition, key: str) -> str:
    """Return the name under which a run's requests are recorded."""
    return f"{definition.uid}-{key}"
