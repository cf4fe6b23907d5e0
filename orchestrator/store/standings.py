"""How a search's runs rank, and which of them are its results."""

from operator import attrgetter

from orchestrator.store.definition import Definition
from orchestrator.store.records import Choice, Role, Run, run_key
from orchestrator.study.objectives import epoch_objective


class Standings:
    """The ranking of a search's runs. It reads and writes nothing."""

    def __init__(self, definition: Definition, choice: Choice) -> None:
        self.definition = definition
        self.runs: dict[str, Run] = {}
        self.choice = choice

    @property
    def winner_chosen(self) -> bool:
        """Whether a winner has been chosen from among all the present trials."""
        return self.choice.trials == len(self.trials)

    @property
    def trials(self) -> list[Run]:
        return [run for run in self.runs.values() if run.role == "trial"]

    @property
    def ranking(self) -> list[Run]:
        """The complete trials, best first by the first objective, then by the second, then the earlier first."""
        complete = (run for run in self.trials if run.state == "complete")
        return sorted(complete, key=lambda run: ([-score for score in self._scores(run)], run.number))

    @property
    def pareto_front(self) -> list[Run]:
        """With two objectives, the complete trials that no other beats on one and matches or beats on the other."""
        if len(self.definition.objectives) < 2:
            return []
        front: list[Run] = []
        for run in self.ranking:
            scores = self._scores(run)
            last_scores = self._scores(front[-1]) if front else scores
            if scores == last_scores or scores[1] > last_scores[1]:
                front.append(run)
        return front

    @property
    def best(self) -> Run | None:
        """The trial that the last reruns chose, or without reruns the first of the ranking."""
        if self.choice.rerun_winner is not None:
            return self.runs.get(run_key("trial", self.choice.rerun_winner))
        return next(iter(self.ranking), None)

    @property
    def chosen_number(self) -> int:
        """The best trial's number. Without trials it is 0, so that a trial added later takes over the finals."""
        return best.number if (best := self.best) else 0

    @property
    def reruns(self) -> list[Run]:
        return sorted((run for run in self.runs.values() if run.role == "rerun"), key=attrgetter("number", "seed"))

    @property
    def finals(self) -> list[Run]:
        """The final runs of the current best trial."""
        return self._of_best("final")

    @property
    def seeds_to_start(self) -> int:
        """How many of the final seeds have no run yet."""
        if self.trials and self.best is None:
            return 0
        return len(set(range(1, self.choice.final_seeds + 1)) - {run.seed for run in self.finals})

    @property
    def ensembles(self) -> list[Run]:
        """The ensembles of the current best trial: one for each number of final seeds that the study has had."""
        return self._of_best("ensemble")

    @property
    def champion(self) -> Run | None:
        """The run to deploy: the final seed that is best on dev, the first if they had no dev, else the best trial."""
        finals = (run for run in self.finals if run.state == "complete")
        objective = epoch_objective(self.definition.objectives)
        return max(finals, key=lambda run: run.signed_score(objective), default=self.best)

    def _scores(self, run: Run) -> list[float]:
        """Return its score on each objective, with the sign that makes higher better."""
        return [run.signed_score(objective) for objective in self.definition.objectives]

    def _of_best(self, role: Role) -> list[Run]:
        chosen = self.chosen_number
        runs = (run for run in self.runs.values() if run.role == role and run.number == chosen)
        return sorted(runs, key=attrgetter("seed", "members"))
