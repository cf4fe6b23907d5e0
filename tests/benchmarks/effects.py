"""Checks the table of effects on simulated studies, whose true effects are known.

    python -m tests.benchmarks.effects [STUDIES]

A question is answered rightly where a sum is above zero: its own ease, the settings' effect on it, the luck of the
run's seed, and the run's luck on that question. All are normal, so each setting's true accuracy is known exactly.
The data sets share their questions. Each tries balanced settings, and repeats its best trial on three more seeds.
"""

import sys
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations, product
from statistics import fmean, median

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from orchestrator.report.effects import Sample, measure_effects, sample_size_to_detect, without_averaged_rows

SPACE = {"model.blocks": [6, 7, 8], "model.heads": [4, 8], "model.dropout": [0.05, 0.1, 0.15]}
SETTINGS = [dict(zip(SPACE, values, strict=True)) for values in product(*SPACE.values())]
CODES = np.array(list(product(*(np.linspace(-0.5, 0.5, len(values)) for values in SPACE.values()))))
HEADS = 1  # its column of the codes
MEAN_EASE, EASE_SD = 2.7, 3.0  # 80% are right, and two seeds disagree on 14% of the questions


@dataclass(frozen=True)
class World:
    shifts: tuple = (0.0, 0.0, 0.0)  # each key's effect on the sum. One is about 9 points
    seed_sd: float = 0.15
    question_by_key_sd: float = 0.0
    interaction: float = 0.0  # of blocks and dropout
    decided_share: float = 0.0  # of the questions, which are right with 8 heads and wrong with 4
    template_size: int = 1  # the mean number of questions that share their ease and their effects
    dev_sizes: tuple = (60, 60, 160)
    finals: int = 3

    @cached_property
    def truth(self):
        """Each key's effect on accuracy, over all settings and all questions that there could be."""
        variance = 1 + EASE_SD**2 + self.seed_sd**2 + self.question_by_key_sd**2 * (CODES**2).sum(axis=1)
        accuracy = ndtr(self._mean_sum(CODES) / np.sqrt(variance))
        accuracy += self.decided_share * (CODES[:, HEADS] + 0.5 - accuracy)
        return dict(zip(SPACE, accuracy @ CODES / (CODES**2).sum(axis=0), strict=True))

    def study(self, rng, trials=6):
        questions = max(self.dev_sizes)
        groups = np.cumsum(rng.random(questions) < 1 / self.template_size)
        ease = rng.normal(0, EASE_SD, questions + 1)[groups]
        slopes = rng.normal(0, self.question_by_key_sd, (len(SPACE), questions + 1))[:, groups]
        is_decided = (rng.random(questions + 1) < self.decided_share)[groups]

        def run(settings, size):
            codes = CODES[settings]
            of_run = self._mean_sum(codes) + rng.normal(0, self.seed_sd, len(codes))
            sums = of_run[:, None] + ease[:size] + codes @ slopes[:, :size] + rng.normal(size=(len(codes), size))
            return np.where(is_decided[:size], codes[:, [HEADS]] > 0, sums > 0).astype(float)

        samples = []
        for number, size in enumerate(self.dev_sizes):
            tried = rng.choice(openings()) if trials == 6 else np.resize(rng.permutation(len(CODES)), trials)
            scores = run(list(tried), size)
            finals = [tried[scores.mean(axis=1).argmax()]] * self.finals
            scores = np.vstack([scores, run(finals, size)]) if finals else scores
            settings = [SETTINGS[index] for index in (*tried, *finals)]
            samples.append(Sample(f"set {number}", SPACE, settings, scores, trials, groups[:size].tolist()))
        return samples

    def _mean_sum(self, codes):
        return MEAN_EASE + codes @ self.shifts + 4 * self.interaction * codes[:, 0] * codes[:, 2]


@cache
def openings():
    """Every six settings that have each value equally often and leave the keys uncorrelated, as a search's first do."""
    designs = np.array(list(combinations(range(len(CODES)), 6)))
    codes = CODES[designs]
    products = np.einsum("dti,dtj->dij", codes, codes)
    return designs[(codes.sum(axis=1) == 0).all(axis=1) & (products == CODES.T @ CODES / 3).all(axis=(1, 2))]


def coverage(world, studies, trials=6, seed=0):
    """The share of intervals that hold the truth and their median margin, alone and pooled; and false findings."""
    rng, rows, false_findings = np.random.default_rng(seed), {False: [], True: []}, 0
    for _ in range(studies):
        effects = measure_effects(world.study(rng, trials))
        lines = [effect for effect in effects if effect.contrast.kind == "line"]
        false_findings += any(effect.is_clear and abs(world.truth[effect.key]) < 1e-9 for effect in lines)
        for effect in lines:
            value, low, high = effect.estimate.interval
            rows[len(effect.samples) > 1].append((low <= world.truth[effect.key] <= high, high - value))
    found = {"false findings": false_findings / studies}
    for name, is_pooled in (("alone", False), ("pooled", True)):
        if rows[is_pooled]:
            covered, margins = zip(*rows[is_pooled], strict=True)
            found |= {name: fmean(covered), f"{name} margin": median(margins)}
    return found


def with_two_points(world):
    """The world in which the heads change the accuracy by two points, and the other keys by nothing."""
    shift = brentq(lambda shift: replace(world, shifts=(0, shift, 0)).truth["model.heads"] - 0.02, -2, 2)
    return replace(world, shifts=(0, shift, 0))


def power(world, studies, trials=6, seed=0):
    """Run a study, then the larger one that it calls for. Return how often that finds the heads' effect."""
    rng, found, plans = np.random.default_rng(seed), [], []
    for _ in range(studies):
        plans.append(plan := sample_size_to_detect(measure_effects(world.study(rng, trials))))
        larger = replace(world, dev_sizes=tuple(max(size, plan.dev_examples) for size in world.dev_sizes))
        effects = without_averaged_rows(measure_effects(larger.study(rng, max(7, plan.trials))))
        found.append(any(effect.is_clear for effect in effects if effect.key == "model.heads"))
    return {
        "power": fmean(found),
        "trials": median(plan.trials for plan in plans),
        "dev": median(max(plan.dev_examples, min(world.dev_sizes)) for plan in plans),
    }


EFFECTS = World(shifts=(0.3, 0.0, -0.8), question_by_key_sd=1.0)
WORLDS = {
    "No effect": World(),
    "No effect, no final seeds on dev": World(finals=0),
    "No effect, seeds 5 points apart": World(seed_sd=0.6),
    "Effects that differ between questions": EFFECTS,
    "The same, in templates of 4 questions": replace(EFFECTS, template_size=4),
    "The same, and two keys interact": replace(EFFECTS, interaction=0.3),
    "One key decides 5% of the questions": World(decided_share=0.05),
}
PLANNED_WORLDS = {
    "All questions alike": World(),
    "All questions alike, one dev of 600": World(dev_sizes=(600,)),
    "Seeds 5 points apart": World(seed_sd=0.6),
    "Differing between questions": World(question_by_key_sd=1.0),
    "Differing between questions, one dev of 600": World(question_by_key_sd=1.0, dev_sizes=(600,)),
    "All on 2% of the questions": World(decided_share=0.02),
}

if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    for (title, simulated), length in product(WORLDS.items(), (6, 36)):
        figures = coverage(simulated, count, length)
        print(f"{title}, {length} trials:", ", ".join(f"{name} {100 * share:.1f}" for name, share in figures.items()))
    for title, simulated in PLANNED_WORLDS.items():
        figures = power(with_two_points(simulated), count // 4)
        print(f"{title}:", ", ".join(f"{name} {figure:.4g}" for name, figure in figures.items()), flush=True)
