from itertools import product

import numpy as np
import pytest

from semparse_core.evaluation.expected_best import expected_best
from semparse_core.evaluation.significance import accuracy_interval, holm, paired_test


def right(count, of):
    return np.arange(of) < count


@pytest.mark.parametrize(
    ("count", "of", "low", "high"), [(80, 100, 0.7138, 0.8691), (10, 10, 0.7828, 1), (0, 10, 0, 0.2172)]
)
def test_one_seed_gives_jeffreys_interval(count, of, low, high):
    assert accuracy_interval([right(count, of)]) == pytest.approx((count / of, low, high), abs=0.004)


def test_with_endless_examples_only_students_interval_over_seeds_is_left():
    results = [right(count, 200_000) for count in (98_000, 100_000, 102_000)]
    half = 4.303 * 0.01 / 3**0.5
    assert accuracy_interval(results) == pytest.approx((0.5, 0.5 - half, 0.5 + half), abs=0.001)


def test_seeds_that_agree_on_every_example_do_not_pass_for_more_examples():
    assert accuracy_interval([right(80, 100)] * 5) == accuracy_interval([right(80, 100)])


def test_copies_of_an_example_in_one_group_do_not_pass_for_more_examples():
    once, worse = np.array([right(80, 100)]), np.array([right(70, 100)])
    copies, worse_copies, groups = once.repeat(5, axis=1), worse.repeat(5, axis=1), [row // 5 for row in range(500)]
    assert accuracy_interval(copies, groups=groups) == pytest.approx(accuracy_interval(once), abs=0.006)
    assert accuracy_interval(copies).low > accuracy_interval(once).low + 0.04
    grouped = paired_test(worse_copies, copies, groups=groups).difference
    assert grouped == pytest.approx(paired_test(worse, once).difference, abs=0.012)


def test_one_seed_each_is_close_to_mcnemars_mid_p_test():
    first, second = right(100, 200), right(112, 200) & ~right(3, 200)  # 12 gained and 3 lost
    difference, p_value = paired_test([first], [second])
    assert difference.mean == pytest.approx(9 / 200) and 0 < difference.low < difference.high
    assert p_value == pytest.approx(0.0213, abs=0.006)
    assert paired_test([second], [first]).difference.mean == pytest.approx(-9 / 200)


def test_a_gain_that_one_lucky_seed_made_is_not_significant():
    first = [right(100, 200)] * 3
    assert paired_test(first, [right(120, 200)] * 3).p_value < 0.001
    assert paired_test(first, [right(count, 200) for count in (100, 100, 160)]).p_value > 0.2
    assert paired_test(first, first).p_value > 0.95


def test_results_depend_only_on_the_seed():
    first, second = np.random.default_rng(0).random((2, 3, 50)) < 0.7
    assert paired_test(first, second) == paired_test(first, second) != paired_test(first, second, seed=1)


def test_equal_systems_are_seldom_told_apart_and_intervals_hold_the_truth():
    rng, alarms, misses = np.random.default_rng(0), 0, 0
    for _ in range(100):
        ease = rng.normal(0, 2, 200)
        first, second = ease + rng.normal(0, 0.3, (2, 3, 1)) + rng.normal(0, 1, (2, 3, 200)) > 0
        _, low, high = accuracy_interval(first)
        alarms += paired_test(first, second).p_value < 0.05
        misses += not low < 0.5 < high
    assert alarms <= 7 and misses <= 7


@pytest.mark.parametrize("second", [[[True]], [], [True, False]])
def test_results_that_cannot_be_paired_are_refused(second):
    with pytest.raises(ValueError, match="example"):
        paired_test([[True, False]], second)


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert (holm([0.6, 0.9]), holm([])) == ([1, 1], [])


@pytest.mark.parametrize("trials", [1, 2, 4])
def test_expected_best_is_the_mean_over_every_way_to_draw(trials):
    scores = [0.5, 0.1, 0.9, 0.5]
    bests = [max(drawn) for drawn in product(scores, repeat=trials)]
    assert expected_best(scores, trials) == pytest.approx((np.mean(bests), np.std(bests)))
