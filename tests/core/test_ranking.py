import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.base.candidate import Candidate, RescoredCandidate
from semparse_core.evaluation.calibration import accuracy_at_coverage, calibration_error
from semparse_core.evaluation.choice_model import chances, fit_choices
from semparse_core.evaluation.error_kinds import error_kind
from semparse_core.evaluation.metrics import Prediction, measure, tree_match
from semparse_core.parsing.calibrate import Calibration
from semparse_core.parsing.ranking import cross_fitted


def test_the_choice_model_recovers_the_weights_that_made_its_data():
    rng, weights = np.random.default_rng(0), [2.0, -1.0]
    cases = [rng.normal(size=(rng.integers(2, 6), 2)) for _ in range(2000)]
    chosen = [rng.choice(len(case), p=chances(case @ weights)) for case in cases]
    assert fit_choices(cases, chosen, [0, 0], 0.1) == pytest.approx(weights, abs=0.15)


def overconfident(count):
    """A lead of m makes the first candidate right with the chance sigmoid(m / 10), where a softmax would say more."""
    rng = random.Random(0)
    for number in range(count):
        lead, forms = rng.uniform(0, 40), (f"( a {number} )", f"( b {number} )")
        is_right = rng.random() < 1 / (1 + np.exp(-lead / 10))
        yield Prediction("", forms[not is_right], [Candidate(forms[0], 0.0), Candidate(forms[1], -lead)])


def test_confidences_are_calibrated_out_of_fold_and_leave_the_order_alone():
    predictions = list(overconfident(1500))
    ranking, ranked = cross_fitted(predictions)
    assert ranked == predictions
    scored = [one.candidates[0].confidence for one in ranked], [bool(tree_match(one)) for one in ranked]
    assert calibration_error(*scored) < 0.03 < 0.1 < calibration_error([1.0] * 1500, scored[1])
    assert accuracy_at_coverage(*scored, 0.5) > accuracy_at_coverage(*scored, 1.0) + 0.08
    familiar, foreign = (
        ranking.ranked(predictions[0].candidates, novelty, "lambda")[0].confidence for novelty in (0, 1)
    )
    assert familiar > 0.8 > 0.2 > foreign


def test_confidences_follow_an_accuracy_that_falls_quickly_with_the_score_and_then_levels_off():
    rng, predictions = random.Random(0), []
    for number in range(2000):
        doubt = rng.lognormvariate(0, 1)
        form = f"( a {number if rng.random() < 0.2 + 0.8 / (1 + doubt**3 / 20) else 'b'} )"
        predictions.append(Prediction("", f"( a {number} )", [Candidate(form, -doubt)]))
    ranking, ranked = cross_fitted(predictions)
    right, softmax_alone = (
        [bool(tree_match(one)) for one in ranked],
        replace(ranking, calibration=replace(ranking.calibration, beta=[1, 1, 0])),
    )
    unshaped = [softmax_alone.ranked(one.candidates, 0, "lambda")[0].confidence for one in predictions]
    error = calibration_error([one.candidates[0].confidence for one in ranked], right)
    assert error < 0.04 < 0.06 < calibration_error(unshaped, right)


@given(
    st.lists(st.floats(-60, 60), min_size=2, max_size=6),
    st.tuples(st.floats(0, 5), st.floats(0, 5), st.floats(-5, 5)),
)
def test_reshaped_chances_keep_their_order_and_sum_to_at_most_one(utilities, reshaping):
    candidates = [Candidate(f"( a {at} )", score) for at, score in enumerate(sorted(utilities[1:], reverse=True))]
    calibration = Calibration([1, 0, utilities[0], 0, 0, 0, 0], list(reshaping))
    after = np.array([one.confidence for one in calibration.calibrated(candidates, 0, "lambda")])
    assert after.min() >= 0 and after.sum() <= 1 + 1e-6 and (np.diff(after) <= 1e-9).all()


def test_a_lower_score_or_more_unknown_words_never_raise_the_confidence_whatever_dev_suggests():
    rng = random.Random(0)
    doubts = [rng.random() for _ in range(200)]
    perverse = [
        Prediction("", f"( a {number} )", [Candidate(f"( a {number if doubt > 0.5 else 'b'} )", -doubt)], novelty=doubt)
        for number, doubt in enumerate(doubts)
    ]
    ranking, _ = cross_fitted(perverse)
    usual, unlikely, foreign = (
        ranking.ranked([Candidate("( a b )", score)], novelty, "lambda")[0].confidence
        for score, novelty in ((-0.5, 0), (-30, 0), (-0.5, 1))
    )
    assert max(unlikely, foreign) <= usual < 0.7


def test_no_example_is_judged_by_what_it_taught():
    predictions = list(overconfident(40))
    hopeless = [
        replace(predictions[0], candidates=[Candidate("( c d )", 0.0), Candidate("( d )", -9.0)]),
        *predictions[1:],
    ]
    certain = [
        replace(hopeless[0], candidates=[Candidate(predictions[0].gold, 0.0), Candidate("( d )", -9.0)]),
        *predictions[1:],
    ]
    (one_ranking, one), (other_ranking, other) = cross_fitted(hopeless), cross_fitted(certain)
    assert one_ranking != other_ranking and one[0].candidates[0].confidence == other[0].candidates[0].confidence


def test_another_order_of_conjuncts_is_no_rival():
    ranking, forms = cross_fitted(list(overconfident(100)))[0], ("( and ( a ) ( b ) )", "( and ( b ) ( a ) )")
    both, alone = (ranking.ranked([Candidate(form, -1.0) for form in own], 0, "lambda") for own in (forms, forms[:1]))
    assert [one.confidence for one in both] == [alone[0].confidence] * 2


def test_a_review_that_tells_gets_weight_and_one_that_does_not_gets_little():
    rng = random.Random(0)

    def reviewed(one):
        reviews = ({"tells": 2.0 * (own.form == one.gold), "noise": rng.gauss(0, 2)} for own in one.candidates)
        pairs = zip(one.candidates, reviews, strict=True)
        return replace(
            one, candidates=[RescoredCandidate(own.form, own.score / 40, reranker_scores=its) for own, its in pairs]
        )

    predictions = list(map(reviewed, overconfident(300)))
    ranking, ranked = cross_fitted(predictions)
    assert ranking.weights["tells"] > 1 > 0.15 > abs(ranking.weights["noise"])
    assert sum(map(tree_match, predictions)) < 270 < 297 < sum(map(tree_match, ranked))


def test_a_reranker_counts_for_nothing_until_this_data_sets_own_dev_shows_that_it_should():
    scores = dict.fromkeys(("question", "right to left", "symbols explained", "words explained", "names kept"), 9.0)
    found = [
        RescoredCandidate("( a )", -1.0, reranker_scores={}),
        RescoredCandidate("( b )", -2.0, reranker_scores=scores),
    ]
    _, (ranked,) = cross_fitted([Prediction("", "( b )", found)])
    assert ranked.candidates == [Candidate("( a )", -1.0), Candidate("( b )", -2.0)]


def test_precision_counts_only_the_questions_that_have_a_parse():
    predictions = [Prediction("", "a", candidates) for candidates in ([Candidate("a", 0)], [Candidate("b", 0)], [], [])]
    assert measure(["accuracy", "precision"], predictions, {}) == {"accuracy": 0.25, "precision": 0.5}


@pytest.mark.parametrize(
    ("gold", "prediction", "cause"),
    [
        ("( size new york )", "( size ohio )", "entity"),
        ("( the $0 ( and ( a $0 ) ( in $0 ohio ) ) )", "( the $0 ( and ( near $0 ohio ) ( z $0 ) ) )", "predicate"),
        ("( the $0 ( and ( a $0 ) ( in $0 ohio ) ) )", "( the $0 ( a $0 ) )", "structure"),
        ("( the $0 ( in $0 ohio ) )", "( the $0 ( in ohio $0 ) )", "structure"),
        ("( size ohio )", "( size", "structure"),
        ("( size ohio )", "", "structure"),
        ("( weight ohio )", "( size ohio )", "predicate"),  # a symbol that training lacks is no typo
        ("( size: ohio )", "( size ohio )", "gold defect"),
        ("( the $1 ( a $1 ) )", "( the $0 ( a $0 ) )", "variable names"),
        ("( the $0 ( a $1 ) )", "( the $0 ( a $0 ) )", "gold defect"),
    ],
)
def test_errors_by_cause(gold, prediction, cause):
    known = {"(", ")", "size", "the", "and", "a", "in", "ohio", "$0", "$1"}
    assert error_kind(gold, prediction, known) == cause
