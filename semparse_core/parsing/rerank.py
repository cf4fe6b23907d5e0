"""The third step of parsing: rerankers score each candidate, and a weighted sum of the scores orders them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from semparse_core.base.candidate import Candidate, RescoredCandidate
from semparse_core.base.errors import InputError
from semparse_core.evaluation.choice_model import fit_choices
from semparse_core.parsing.rerankers.contract import VOUCHED_FOR, Reranker

OWN_SCORE, OMISSIONS = "parser", "omissions"
# A reranker's weight starts at zero, so it counts for nothing until dev shows that it should.
# A form that one vouches for comes first until dev shows that it should not.
_PRIORS = {OWN_SCORE: 1.0, OMISSIONS: -3.0, VOUCHED_FOR: 5.0}
_PRIOR_PRECISION = 1.0


def rescored(
    texts: Sequence[str], parses: Sequence[Sequence[Candidate]], rerankers: Sequence[Reranker]
) -> list[list[Candidate]]:
    """Attach every reranker's scores to each candidate.

    An ensemble has each reranker once for each member, and takes the mean of their scores.
    """
    pairs = [(text, candidate.form) for text, candidates in zip(texts, parses, strict=True) for candidate in candidates]
    collected: list[dict[str, list[float]]] = [defaultdict(list) for _ in pairs]
    for reranker in rerankers:
        for (_, form), by_name, scores in zip(pairs, collected, reranker.scores(pairs), strict=True):
            for name, score in scores.items():
                if not math.isfinite(score):
                    raise InputError(f"the reranker's score '{name}' is {score} for `{form}`; make it a finite number")
                by_name[name].append(score)
    means = ({name: fmean(values) for name, values in by_name.items()} for by_name in collected)
    return [[_with_scores(candidate, next(means), candidates) for candidate in candidates] for candidates in parses]


def _with_scores(candidate: Candidate, scores: dict[str, float], rivals: Sequence[Candidate]) -> RescoredCandidate:
    """Attach scores to a candidate. One that a reranker vouches for gets the family's best score as its own.

    A network finds a form that is longer than those it knows hopeless, by a margin that no weight from dev makes up.
    The vouching counts only where it overrules the family, so its weight is learned from those cases alone.
    """
    if not scores.get(VOUCHED_FOR):
        return RescoredCandidate(candidate.form, candidate.score, reranker_scores=scores)
    best = max(rival.score for rival in rivals)
    overruling = scores[VOUCHED_FOR] if candidate.score < best else 0.0
    return RescoredCandidate(candidate.form, best, reranker_scores=scores | {VOUCHED_FOR: overruling})


def reranked(candidates: Sequence[Candidate], weights: Mapping[str, float]) -> list[Candidate]:
    """Order the candidates by the weighted sum of their scores, which becomes their score."""
    if all(len(_scores(candidate)) == 1 for candidate in candidates):
        return list(candidates)

    def total(candidate: Candidate) -> float:
        return sum(weights.get(name, _PRIORS.get(name, 0.0)) * score for name, score in _scores(candidate).items())

    weighed = [
        Candidate(candidate.form, total(candidate), readings=candidate.readings, omissions=candidate.omissions)
        for candidate in candidates
    ]
    return sorted(weighed, key=lambda candidate: -candidate.score)


def fit_weights(parses: Sequence[Sequence[Candidate]], right_forms: Sequence[set[str]]) -> dict[str, float]:
    """Fit each score's weight to the candidates of questions that the parser was not trained on."""
    all_candidates = (candidate for candidates in parses for candidate in candidates)
    names = list(dict.fromkeys(name for candidate in all_candidates for name in _scores(candidate)))
    if len(names) < 2:
        return {}
    cases = []
    for candidates, right_set in zip(parses, right_forms, strict=True):
        right = [candidate for candidate in candidates if candidate.form in right_set]
        wrong = [candidate for candidate in candidates if candidate.form not in right_set]
        # The first right one competes with the wrong ones. Later right ones only put its conjuncts in another order.
        if right:
            options = map(_scores, [right[0], *wrong])
            cases.append(np.array([[scores.get(name, 0.0) for name in names] for scores in options]))
    weights = fit_choices(cases, [0] * len(cases), [_PRIORS.get(name, 0.0) for name in names], _PRIOR_PRECISION)
    return dict(zip(names, weights, strict=True))


def _scores(candidate: Candidate) -> dict[str, float]:
    scores = dict(candidate.reranker_scores) if isinstance(candidate, RescoredCandidate) else {}
    # Unknown words are left out, since a form could account for one only by copying it.
    if omitted := sum(omission.weight for omission in candidate.omissions if omission.kind != "unknown word"):
        scores[OMISSIONS] = omitted
    return {**scores, OWN_SCORE: candidate.score}
