"""The second step of parsing: the family proposes forms for each question that it can read."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from semparse_core.base.candidate import Candidate
from semparse_core.families.contract import Parser
from semparse_core.parsing.trial_config import TrialConfig

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Proposer:
    parser: Parser
    config: TrialConfig

    def problem_with(self, text: str) -> str | None:
        return self.config.model.problem_with(self.parser, text)

    def propose(self, texts: Sequence[str], n_best: int) -> list[list[Candidate]]:
        """A blank text gets no candidates. Nor does one that the family cannot read, and a warning names it."""
        readable = []
        for row, text in enumerate(texts):
            if text and (problem := self.problem_with(text)):
                log.warning("Question %d gets no parse: it %s", row + 1, problem)
            elif text:
                readable.append(row)
        parses = self.parser.parse([texts[row] for row in readable], self.config.decoding, n_best)
        by_row = dict(zip(readable, parses, strict=True))
        return [list(by_row.get(row, ())) for row in range(len(texts))]
