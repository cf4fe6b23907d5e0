"""A least-squares fit of runs' scores, whose intervals cover both other seeds and other examples.

Seeds and examples are crossed random effects. The fit is linear, so a coefficient is the mean of the coefficients that
each example would give alone, and its error has two parts:

- The noise between runs. A seed can be bad on many examples at once, so this is estimated from the residuals of the
  runs' total scores, which have few degrees of freedom.
- How much the coefficient differs from one example to the next. The spread that is seen also holds the runs' luck on
  each example, which the first part has counted, so that is taken out.

Each part is scaled by its own quantile of Student's t (Banerjee's interval). Satterthwaite's single t is too narrow
when the residuals have two or three degrees of freedom.

A name that ends in `df` holds degrees of freedom. A run's "luck" is the part of its noise that is independent from one
example to the next.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import fdtrc, ndtri, stdtrit

from semparse_core.evaluation.significance import Interval

SIGNIFICANCE_LEVEL = 0.05
POWER = 0.8
_SMALLEST_P = 1e-12
_ROUNDING = 1e-9  # relative error, below which a number counts as zero
_MOST_RUNS = 100_000
_BISECTIONS = 20
_LEVEL_TO_POOL = 0.25  # of the test for lack of fit, which would have next to no power at 0.05


@dataclass(frozen=True)
class Coefficient:
    """One coefficient of one fit, and the parts of its variance."""

    value: float
    variance_factor: float  # its variance where a run's score has a variance of 1
    run_variance: float  # of one run's score
    run_df: float
    # The rest is known only where each example has its own score.
    examples: float = math.inf
    example_df: float = math.inf
    luck_variance: float = 0.0  # what `run_variance` would be if a run's luck were independent between examples
    example_variance: float = 0.0  # what other examples would add, however many runs there were
    least_example_variance: float = 0.0  # a one-sided 95% bound of that

    @property
    def example_error(self) -> float:
        """The standard error that other examples add.

        Where all examples agree, an unseen one may still differ, so the examples and the runs' luck on them never count
        for less than one example's whole score.
        """
        return math.sqrt(max(self.example_variance, self.examples**-2 - self.variance_factor * self.luck_variance))

    def planned(self, difference: float, variance_factor: float, residual_df: int, examples: float) -> "Coefficient":
        """Return the coefficient to expect of a true `difference`, in a fit with other runs and examples."""
        growth = examples / self.examples if math.isfinite(self.examples) else 1.0
        luck_variance = self.luck_variance / growth
        # A smaller effect differs less between examples.
        shrinkage = difference / max(difference, abs(self.value) - Estimate((self,)).margin(SIGNIFICANCE_LEVEL))
        return Coefficient(
            value=difference,
            variance_factor=variance_factor,
            run_variance=luck_variance + max(0.0, self.run_variance - self.luck_variance),
            run_df=residual_df,
            examples=self.examples * growth,
            example_df=self.example_df * growth,
            luck_variance=luck_variance,
            example_variance=self.example_variance * shrinkage**2 / growth,
        )


@dataclass(frozen=True)
class Estimate:
    """A coefficient, or the mean of those of several data sets.

    The data sets' runs are independent. Their examples may be the same ones in another wording or notation, so the
    errors that come from examples are taken to be perfectly correlated.
    """

    parts: tuple[Coefficient, ...]

    @property
    def value(self) -> float:
        return fmean(part.value for part in self.parts)

    @property
    def covers_examples(self) -> bool:
        return all(math.isfinite(part.examples) for part in self.parts)

    @property
    def interval(self) -> Interval:
        margin = self.margin(SIGNIFICANCE_LEVEL)
        return Interval(self.value, self.value - margin, self.value + margin)

    @property
    def p_value(self) -> float:
        """The two-sided level at which the interval just reaches zero."""
        low, high = math.log(_SMALLEST_P), 0.0  # a bisection, on the level's logarithm
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            if self.margin(math.exp(middle)) < abs(self.value):
                high = middle
            else:
                low = middle
        return math.exp(high)

    def with_least_example_variance(self) -> "Estimate":
        """Return it with only as much of the examples' part as the runs have shown to exist."""
        return Estimate(tuple(replace(part, example_variance=part.least_example_variance) for part in self.parts))

    def margin(self, level: float) -> float:
        """Return half the width of the interval that misses the truth with the chance `level`."""
        parts = self.parts
        of_runs = [part.variance_factor * part.run_variance for part in parts]
        of_luck = [part.variance_factor * part.luck_variance for part in parts]
        of_examples = sum(part.example_error for part in parts) ** 2
        run_t = _t(_welch_df(of_runs, [part.run_df for part in parts]), level)
        example_t = _t(min(part.example_df for part in parts), level)
        # A few residuals can be small by chance, but the runs are never less noisy than their luck on single examples.
        between_runs = max(run_t**2 * sum(of_runs), example_t**2 * sum(of_luck))
        return math.sqrt(between_runs + example_t**2 * of_examples) / len(parts)

    def runs_to_detect(
        self, difference: float, level: float, factor_of_one_run: float, columns: int, examples: int = 0
    ) -> int | None:
        """Return the runs in each fit that would find a true `difference` at `level`, with the chance `POWER`.

        Such a fit has `columns` columns and at least `examples` examples, and the coefficient's variance factor is
        `factor_of_one_run` divided by its runs. Return None if the examples are too few for any number of runs.
        """

        def is_enough(runs: int) -> bool:
            variance_factor, residual_df = factor_of_one_run / runs, runs - columns
            parts = [
                part.planned(difference, variance_factor, residual_df, max(examples, part.examples))
                for part in self.parts
            ]
            # The allowance for an unseen example widens the interval, but does not move the estimate.
            spread = Estimate(tuple(replace(part, examples=math.inf) for part in parts))
            # With the chance POWER, an estimate falls less than this below the truth.
            shortfall = spread.margin(2 * (1 - POWER))
            return Estimate(tuple(parts)).margin(level) + shortfall <= difference

        runs = bisect_left(range(_MOST_RUNS), True, lo=columns + 1, key=is_enough)
        return runs if runs < _MOST_RUNS else None


class Fit:
    """The fit of `scores` to the columns of `design` and a constant. Both have a row for each run.

    `scores` has a column for each example, with scores from 0 to 1. Examples with the same number in `groups` were
    drawn together. Where `scores` is a vector of totals, or there is only one group, intervals cover only the seeds.
    """

    def __init__(self, design: ArrayLike, scores: ArrayLike, groups: Sequence[int] = ()) -> None:
        self._scores = np.array(scores, dtype=float).reshape(len(np.asarray(scores)), -1)
        self._design = np.column_stack([np.asarray(design, dtype=float), np.ones(len(self._scores))])
        self._weights = np.linalg.pinv(self._design, _ROUNDING)
        # It is the identity, except among columns that the runs cannot tell apart.
        self._aliases = self._weights @ self._design
        self.residual_df = len(self._scores) - round(np.trace(self._aliases))
        _, self._group_of = np.unique(groups or range(self._scores.shape[1]), return_inverse=True)
        self._shares = np.bincount(self._group_of) / len(self._group_of)  # of the examples, for each group
        self._residuals = self._scores - self._design @ (self._weights @ self._scores)
        self._covers_examples = len(self._shares) > 1

    def confounded_with(self, column: int) -> list[int]:
        """Return the other columns whose coefficients the runs cannot separate from this one's."""
        aliased = np.flatnonzero(np.abs(self._aliases[column, :-1]) > math.sqrt(_ROUNDING))
        return [int(other) for other in aliased if other != column]

    def coefficient(self, column: int) -> Coefficient | None:
        """Return a column's coefficient, or None if it is confounded or no residual is left to measure noise by."""
        if self.residual_df < 1 or not math.isclose(self._aliases[column, column], 1, rel_tol=_ROUNDING):
            return None
        by_example = self._weights[column] @ self._scores
        variance_factor = float(self._weights[column] @ self._weights[column])
        found = replace(self._one_run, value=float(by_example.mean()), variance_factor=variance_factor)
        if not self._covers_examples:
            return found
        seen, by_luck = self._variance_of_mean(by_example), variance_factor * found.luck_variance
        error = math.sqrt(2 / found.example_df * (seen**2 + by_luck**2 / self.residual_df))  # of their difference
        return replace(
            found,
            examples=len(by_example),
            example_variance=max(0.0, seen - by_luck),
            least_example_variance=max(0.0, seen - by_luck - _t(math.inf, 2 * SIGNIFICANCE_LEVEL) * error),
        )

    def run_margin(self) -> float | None:
        """Return how far noise alone takes 95% of the runs from the fit, or None if no residual is left."""
        return Estimate((self._one_run,)).margin(SIGNIFICANCE_LEVEL) if self.residual_df > 0 else None

    @cached_property
    def _one_run(self) -> Coefficient:
        """The noise in one run's score, on these examples."""
        noise = Coefficient(0.0, 1.0, *self._run_noise())
        if not self._covers_examples:
            return noise
        return replace(
            noise,
            luck_variance=sum(map(self._variance_of_mean, self._residuals)) / self.residual_df,
            example_df=max(1.0, 1 / float(self._shares @ self._shares) - 1),  # unequal groups count as fewer
        )

    def _run_noise(self) -> tuple[float, int]:
        """Return the variance of a run's total score about the fit, and its degrees of freedom.

        Runs that repeat a setting are pooled with the rest, unless the F-test for lack of fit says that the
        settings' means lie further from the fit than seeds explain. More seeds do not average that out, so the lack of
        fit then counts alone.
        """
        residuals = self._residuals.mean(axis=1)
        settings, setting_of = np.unique(self._design, axis=0, return_inverse=True)
        setting_of = setting_of.ravel()
        setting_means = (np.bincount(setting_of, residuals) / np.bincount(setting_of))[setting_of]
        lack_of_fit, pure_error = float(setting_means @ setting_means), float(((residuals - setting_means) ** 2).sum())
        pure_error_df = len(residuals) - len(settings)
        lack_of_fit_df = self.residual_df - pure_error_df
        rounding = (_ROUNDING * float(np.abs(self._scores).max())) ** 2
        if pure_error_df and lack_of_fit_df and lack_of_fit > rounding:
            ratio = (lack_of_fit / lack_of_fit_df) / (pure_error / pure_error_df + rounding)
            if fdtrc(lack_of_fit_df, pure_error_df, ratio) < _LEVEL_TO_POOL:
                return lack_of_fit / lack_of_fit_df, lack_of_fit_df
        return (lack_of_fit + pure_error) / self.residual_df + rounding, self.residual_df

    def _variance_of_mean(self, values: NDArray[np.float64]) -> float:
        """Return the variance of a mean over the examples, from their groups' sums (the CR2 estimator)."""
        deviations = np.bincount(self._group_of, values - values.mean()) / len(values)
        return float((deviations**2 / (1 - self._shares)).sum())


def _t(df: float, level: float) -> float:
    """Return the two-sided critical value of Student's t."""
    return float(-stdtrit(df, level / 2) if math.isfinite(df) else -ndtri(level / 2))


def _welch_df(variances: list[float], dfs: list[float]) -> float:
    """Return the degrees of freedom of a sum of independent variances."""
    if not (total := sum(variances)):
        return min(dfs)
    return 1 / sum((variance / total) ** 2 / df for variance, df in zip(variances, dfs, strict=True))
