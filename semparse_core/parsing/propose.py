"""The second step of parsing: the family proposes forms for each question that it can read."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from semparse_core.base.candidate import Candidate
from semparse_core.families.contract import Parser, ScoresForms
from semparse_core.parsing.rerankers.contract import Reranker
from semparse_core.parsing.trial_config import TrialConfig

Accepts = Callable[[int, str], bool]  # is asked of a text's number and a form

_WIDER_N_BEST = 32  # for a question all of whose forms were refused

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Proposer:
    parser: Parser
    config: TrialConfig

    def problem_with(self, text: str) -> str | None:
        return self.config.model.problem_with(self.parser, text)

    def propose(self, texts: Sequence[str], n_best: int, accepts: Accepts | None = None) -> list[list[Candidate]]:
        """A blank text gets no candidates. Nor does one that the family cannot read, and a warning names it."""
        readable = []
        for row, text in enumerate(texts):
            if text and (problem := self.problem_with(text)):
                log.warning("Question %d gets no parse: it %s", row + 1, problem)
            elif text:
                readable.append(row)
        by_row = self._accepted(texts, readable, n_best, accepts)
        can_widen = accepts and self.config.model.more_candidates_are_cheap and n_best < _WIDER_N_BEST
        if can_widen and (refused := [row for row in readable if not by_row[row]]):
            by_row |= self._accepted(texts, refused, _WIDER_N_BEST, accepts)
        return [by_row.get(row, [])[:n_best] for row in range(len(texts))]

    def with_others(
        self,
        texts: Sequence[str],
        parses: list[list[Candidate]],
        rerankers: Sequence[Reranker],
        accepts: Accepts | None,
    ) -> list[list[Candidate]]:
        """With the forms that rerankers propose. A family that cannot score a form counts it as its own last."""
        further = []
        for row, (text, found) in enumerate(zip(texts, parses, strict=True)):
            forms = dict.fromkeys(form for one in rerankers for form in one.propose(text))
            if forms and text and not self.problem_with(text):
                own = {one.form for one in found}
                further += [(row, form) for form in forms if form not in own and (not accepts or accepts(row, form))]
        if further and isinstance(self.parser, ScoresForms):
            scores = self.parser.scores([(texts[row], form) for row, form in further])
        else:
            scores = [parses[row][-1].score if parses[row] else 0.0 for row, _ in further]
        joined = list(map(list, parses))
        for (row, form), score in zip(further, scores, strict=True):
            joined[row].append(Candidate(form, score))
        return joined

    def _accepted(
        self, texts: Sequence[str], rows: list[int], n_best: int, accepts: Accepts | None
    ) -> dict[int, list[Candidate]]:
        parses = self.parser.parse([texts[row] for row in rows], self.config.decoding, n_best)
        return {
            row: [one for one in found if accepts is None or accepts(row, one.form)]
            for row, found in zip(rows, parses, strict=True)
        }
