"""The second step of parsing: the family proposes forms for each question that it can read."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from semparse_core.base.candidate import Candidate
from semparse_core.families.contract import Parser, ScoresForms
from semparse_core.parsing.rerankers.contract import Reranker
from semparse_core.parsing.trial_config import TrialConfig

Accepts = Callable[[int, str], bool]  # given the index of a text and a form for it

_N_BEST_ON_RETRY = 32

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Proposer:
    """A family's parser with its settings."""

    parser: Parser
    config: TrialConfig

    def problem_with(self, text: str) -> str | None:
        return self.config.model.problem_with(self.parser, text)

    def propose(self, texts: Sequence[str], n_best: int, accepts: Accepts, retries: bool) -> list[list[Candidate]]:
        """Return up to `n_best` accepted candidates for each text.

        A blank text gets none. Nor does one that the family cannot read, and a warning names it. With `retries`, a text
        whose forms were all rejected is parsed again with a longer list.
        """
        readable = []
        for row, text in enumerate(texts):
            if not text:
                continue
            if problem := self.problem_with(text):
                log.warning("Question %d gets no parse: it %s", row + 1, problem)
            else:
                readable.append(row)
        accepted = self._accepted(texts, readable, n_best, accepts)
        unparsed = [row for row in readable if not accepted[row]]
        if unparsed and retries and self.config.model.more_candidates_are_cheap and n_best < _N_BEST_ON_RETRY:
            accepted |= self._accepted(texts, unparsed, _N_BEST_ON_RETRY, accepts)
        return [accepted.get(row, [])[:n_best] for row in range(len(texts))]

    def with_rerankers_forms(
        self, texts: Sequence[str], parses: list[list[Candidate]], rerankers: Sequence[Reranker], accepts: Accepts
    ) -> list[list[Candidate]]:
        """Add the forms that rerankers propose to the family's.

        The family scores each new form. If it cannot, the form gets the score of the family's last candidate.
        """
        new_forms = []
        for row, (text, candidates) in enumerate(zip(texts, parses, strict=True)):
            forms = dict.fromkeys(form for reranker in rerankers for form in reranker.propose(text))
            if forms and text and not self.problem_with(text):
                known = {candidate.form for candidate in candidates}
                new_forms += [(row, form) for form in forms if form not in known and accepts(row, form)]
        if new_forms and isinstance(self.parser, ScoresForms):
            scores = self.parser.scores([(texts[row], form) for row, form in new_forms])
        else:
            scores = [parses[row][-1].score if parses[row] else 0.0 for row, _ in new_forms]
        extended = [list(candidates) for candidates in parses]
        for (row, form), score in zip(new_forms, scores, strict=True):
            extended[row].append(Candidate(form, score))
        return extended

    def _accepted(
        self, texts: Sequence[str], rows: list[int], n_best: int, accepts: Accepts
    ) -> dict[int, list[Candidate]]:
        parses = self.parser.parse([texts[row] for row in rows], self.config.decoding, n_best)
        return {
            row: [candidate for candidate in candidates if accepts(row, candidate.form)]
            for row, candidates in zip(rows, parses, strict=True)
        }
