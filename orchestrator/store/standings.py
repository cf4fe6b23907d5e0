"""How a search's runs rank, and which of them are its results."""

from operator import attrgetter

from orchestrator.store.definition import Definition
from orchestrator.store.records import Choice, Role, Run, run_key
from orchestrator.study.objectives import epoch_objective


class Standings:
    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.runs: dict[str, Run] = {}
        self.choice = Choice()

    @property
    def winner_chosen(self) -> bool:
        """From among all the present trials."""
        return self.choice.trials == len(self.trials)

    @property
    def trials(self) -> list[Run]:
        return [run for run in self.runs.values() if run.role == "trial"]

    @property
    def ranking(self) -> list[Run]:
        """Complete trials by the first objective, then by the second; of equals, the earlier first."""
        complete = (run for run in self.trials if run.state == "complete")
        return sorted(complete, key=lambda run: ([-merit for merit in self._merits(run)], run.number))

    @property
    def pareto_front(self) -> list[Run]:
        """With two objectives, the complete trials that no other beats on one and matches or beats on the other."""
        if len(self.definition.objectives) < 2:
            return []
        front: list[Run] = []
        for run in self.ranking:
            merits, last = self._merits(run), self._merits(front[-1] if front else run)
            if merits == last or merits[1] > last[1]:
                front.append(run)
        return front

    @property
    def best(self) -> Run | None:
        """The trial that the last reruns chose, or without reruns the first of the ranking."""
        if self.choice.rerun_winner is not None:
            return self.runs[run_key("trial", self.choice.rerun_winner)]
        return next(iter(self.ranking), None)

    @property
    def chosen_number(self) -> int:
        """The best trial's. Without trials it is 0, so that a trial added later takes over the final runs."""
        return best.number if (best := self.best) else 0

    @property
    def reruns(self) -> list[Run]:
        return sorted((run for run in self.runs.values() if run.role == "rerun"), key=attrgetter("number", "seed"))

    @property
    def finals(self) -> list[Run]:
        """Those of the current best trial."""
        return self._of_best("final")

    @property
    def seeds_to_start(self) -> int:
        if self.trials and self.best is None:
            return 0
        return len(set(range(1, self.choice.final_seeds + 1)) - {run.seed for run in self.finals})

    @property
    def ensembles(self) -> list[Run]:
        """Those of the current best trial: one for each number of final seeds that the study has had."""
        return self._of_best("ensemble")

    @property
    def champion(self) -> Run | None:
        """The run to deploy: the final seed that is best on dev, the first if they had no dev, else the best trial."""
        finals = (run for run in self.finals if run.state == "complete")
        objective = epoch_objective(self.definition.objectives)
        return max(finals, key=lambda run: run.merit(objective), default=self.best)

    def _merits(self, run: Run) -> list[float]:
        return [run.merit(objective) for objective in self.definition.objectives]

    def _of_best(self, role: Role) -> list[Run]:
        chosen = self.chosen_number
        runs = (run for run in self.runs.values() if run.role == role and run.number == chosen)
        return sorted(runs, key=attrgetter("seed", "members"))
