"""The third step of parsing: rerankers score each candidate, and a weighted sum of the scores orders them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from semparse_core.base.candidate import Candidate, RescoredCandidate
from semparse_core.base.errors import InputError
from semparse_core.evaluation.choice_model import fit_choices
from semparse_core.parsing.rerankers.contract import Reranker

OWN_SCORE = "parser"
_PRIOR_PRECISION = 1.0


def rescored(
    texts: Sequence[str], parses: Sequence[Sequence[Candidate]], rerankers: Sequence[Reranker]
) -> list[list[Candidate]]:
    """An ensemble has each reranker once for each member, and takes the mean of their scores."""
    pairs = [(text, one.form) for text, found in zip(texts, parses, strict=True) for one in found]
    scores: list[dict[str, list[float]]] = [defaultdict(list) for _ in pairs]
    for reranker in rerankers:
        for (_, form), own, named in zip(pairs, scores, reranker.scores(pairs), strict=True):
            for name, score in named.items():
                if not math.isfinite(score):
                    raise InputError(f"the reranker's score '{name}' is {score} for `{form}`; make it a finite number")
                own[name].append(score)
    means = iter({name: fmean(values) for name, values in own.items()} for own in scores)
    return [[RescoredCandidate(one.form, one.score, reranker_scores=next(means)) for one in found] for found in parses]


def reranked(candidates: Sequence[Candidate], weights: Mapping[str, float]) -> list[Candidate]:
    if not any(isinstance(one, RescoredCandidate) for one in candidates):
        return list(candidates)

    def total(candidate: Candidate) -> float:
        return sum(weights.get(name, _prior(name)) * score for name, score in _scores(candidate).items())

    return sorted((Candidate(one.form, total(one)) for one in candidates), key=lambda one: -one.score)


def fit_weights(parses: Sequence[Sequence[Candidate]], right_forms: Sequence[set[str]]) -> dict[str, float]:
    """From the candidates of questions that the parser was not trained on."""
    names = list(dict.fromkeys(name for found in parses for one in found for name in _scores(one)))
    if len(names) < 2:
        return {}
    cases = []
    for found, right in zip(parses, right_forms, strict=True):
        # The first right one against the wrong ones. Later right ones only put its conjuncts in another order.
        if first := next((one for one in found if one.form in right), None):
            options = map(_scores, [first, *(one for one in found if one.form not in right)])
            cases.append(np.array([[scores.get(name, 0.0) for name in names] for scores in options]))
    weights = fit_choices(cases, [0] * len(cases), list(map(_prior, names)), _PRIOR_PRECISION)
    return dict(zip(names, weights, strict=True))


def _prior(name: str) -> float:
    """A reranker counts for nothing until this data set's own dev shows that it should."""
    return float(name == OWN_SCORE)


def _scores(candidate: Candidate) -> dict[str, float]:
    further = candidate.reranker_scores if isinstance(candidate, RescoredCandidate) else {}
    return {**further, OWN_SCORE: candidate.score}
