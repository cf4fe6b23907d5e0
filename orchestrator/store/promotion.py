"""The stored outcome of a promotion. search/promotion.py makes the comparison."""

from typing import Literal

from pydantic import BaseModel

from orchestrator.formatting import counted


class Promotion(BaseModel):
    """A later round's champion, compared with the model in use on examples that neither was trained on.

    Where there are no such examples, the scores are None and the model in use stays.
    """

    challenger: str  # the key of the champion's run
    holder_round: int  # the round and the run of the model that was in use
    holder: str
    metric: str
    examples: int
    challenger_score: float | None
    holder_score: float | None
    is_won: bool
    part: Literal["dev", "test"] = "test"  # which the examples are from
    uses_of_test: int = 1  # by this comparison, and by the round's earlier ones

    def __str__(self) -> str:
        if self.challenger_score is None or self.holder_score is None:
            return (
                f"no dev or test example is new to both the new champion and that of round {self.holder_round}, so "
                "they were not compared, and the earlier one stays in use. "
                "Give the data set a dev or test part, and add --update."
            )
        scores = (
            f"on the same {counted(self.examples, f'{self.part} example')}, the new champion has {self.metric} "
            f"{self.challenger_score:.4f}, and that of round {self.holder_round} has {self.holder_score:.4f}."
        )
        bias = " Dev also chose its settings and epoch, so these examples favour the new model."
        if self.is_won:
            outcome = "takes over"
        elif self.challenger_score == self.holder_score:
            outcome = "is no better, so the earlier one stays in use"
        else:
            outcome = "is worse, so the earlier one stays in use"
        return f"{scores}{bias if self.part == 'dev' else ''} The new one {outcome}."
