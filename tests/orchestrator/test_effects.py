"""The effects of searched keys: their values, their intervals, and what the report says of them."""

import csv
import io
import math
import re
import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.stats import ttest_ind

from orchestrator.api.reports import what_mattered
from orchestrator.cli.report import report
from orchestrator.execution.messages import JobUpdate
from orchestrator.report.document import render
from orchestrator.report.effect_text import answer, table_of
from orchestrator.report.effects import Sample, measure_effects
from orchestrator.report.plots import every_plot
from orchestrator.report.report_data import read_report_data
from orchestrator.store.records import progress_fields
from orchestrator.study.objectives import Objective
from orchestrator.study.space import Range
from orchestrator.workspace import Workspace
from semparse_core.base.storage import Folder
from semparse_core.runs.run_files import Epoch, Progress, RunFiles
from tests.benchmarks.effects import EFFECTS, World, coverage, power, with_two_points
from tests.support.browser import browser_page
from tests.support.scripted import EMPTY_CHECKPOINT, drain, launch, scored, scripted
from tests.support.studies import TOY_STUDY, write_toy_study
from tests.support.toy import EXAMPLES, write_tsv

HEADS = {"model.heads": [2, 4]}


def sample(space, settings, score, **fields):
    """Totals by the rule `score`, with each setting run twice, a little above it and a little below."""
    scores = [score(params) + luck for luck in (-0.001, 0.001) for params in settings]
    return Sample("pets", space, settings * 2, np.array(scores), len(settings), **fields)


def grid(space):
    return [dict(zip(space, values, strict=True)) for values in product(*space.values())]


def rows_of(*samples):
    table = table_of(measure_effects(samples))
    return [dict(zip(table.header, row, strict=True)) for row in table.rows]


def changes(*samples):
    return [(row["Parameter"], row["From"], row["To"], row["Effect"]) for row in rows_of(*samples)]


def test_two_values_without_scores_for_each_question_get_students_interval():
    two, four = [0.61, 0.66, 0.60], [0.70, 0.68, 0.75, 0.71]
    settings = [{"model.heads": 2}] * 3 + [{"model.heads": 4}] * 4
    (effect,) = measure_effects([Sample("pets", HEADS, settings, np.array(two + four), 2)])
    expected = ttest_ind(four, two)
    assert effect.estimate.interval[1:] == pytest.approx(tuple(expected.confidence_interval()))
    assert effect.corrected_p == pytest.approx(expected.pvalue, rel=1e-3)


def test_a_log_range_is_a_line_in_its_logarithm_and_a_peak_in_its_middle_is_found():
    space = {"training.learning_rate": Range(min=1e-4, max=1e-2, log=True)}
    settings = grid({"training.learning_rate": [1e-4, 3e-4, 1e-3, 1e-2]})

    def score(params):
        decades = math.log10(params["training.learning_rate"]) + 3
        return 0.8 + 0.05 * decades - 0.2 * decades**2

    assert changes(sample(space, settings, score)) == [
        ("training.learning_rate", "0.0001", "0.01", "+10.0"),
        ("training.learning_rate", "0.0001 and 0.01", "midway", "+20.0"),
    ]


def test_categories_meet_the_first_and_a_conditional_key_counts_only_where_it_is_searched():
    space = {"model.family": ["rnn", "transformer", "tree"], "model.norm": ["pre", "post"]}
    settings = [{"model.family": "rnn"}, {"model.family": "tree"}, *grid({**space, "model.family": ["transformer"]})]
    scores = {"rnn": 0.5, "tree": 0.45, "pre": 0.8, "post": 0.6}
    found = sample(space, settings, lambda params: scores[params.get("model.norm", params["model.family"])])
    assert changes(found) == [
        ("model.family", "rnn", "transformer", "+20.0"),
        ("model.family", "rnn", "tree", "-5.0"),
        ("model.norm", "pre", "post", "-20.0"),
    ]
    assert [row["Runs"] for row in rows_of(found)] == ["8", "8", "4"]


def test_a_cost_keeps_its_unit_and_less_of_it_is_better():
    cost = Objective("ms_per_question", maximise=False, is_cost=True)
    found = sample(HEADS, grid(HEADS), lambda params: 100 / params["model.heads"], objective=cost)
    (row,) = rows_of(found)
    assert (row["Effect"], row["Covers"], row["Finding"]) == ("-25", "seeds only", "better")
    assert "Taking heads from 2 to 4 lowers dev ms_per_question by 25 on pets" in answer(measure_effects([found]))


def test_data_sets_are_pooled_but_variants_are_not():
    first = sample(HEADS, grid(HEADS), lambda params: 0.05 * params["model.heads"])
    second = replace(sample(HEADS, grid(HEADS), lambda params: 0.1 * params["model.heads"]), dataset="cars")
    assert [(row["Search"], row["Effect"]) for row in rows_of(first, second, replace(first, variant="big"))] == [
        ("pets", "+10.0"),
        ("cars", "+20.0"),
        ("pets/big", "+10.0"),
        ("mean of the 2 data sets", "+15.0"),
    ]


def test_more_data_sets_with_the_same_questions_do_not_narrow_the_questions_part():
    scores = np.zeros((8, 50))
    scores[1::2, :10] = 1
    one = Sample("pets", HEADS, grid(HEADS) * 4, scores, 2)
    alone, _, pooled = measure_effects([one, replace(one, dataset="cars")])
    assert pooled.estimate.interval == pytest.approx(alone.estimate.interval)
    assert alone.estimate.interval == pytest.approx((0.2, 0.085, 0.315), abs=0.001)  # 10 of 50, by Student's t


def test_runs_that_all_agree_still_leave_room_for_unseen_questions():
    (effect,) = measure_effects([Sample("pets", HEADS, grid(HEADS) * 4, np.ones((8, 50)), 2)])
    assert effect.estimate.interval == pytest.approx((0, -0.04, 0.04), abs=0.001)


def test_keys_that_changed_together_are_not_told_apart():
    space = {**HEADS, "model.blocks": [1, 2], "model.dropout": [0.1, 0.2], "model.width": [32, 64]}
    settings = [params for params in grid(space) if params["model.heads"] == 2 * params["model.blocks"]] * 2
    heads, _, dropout, _ = rows_of(sample(space, settings, lambda params: params["model.dropout"]))
    assert heads["Finding"] == "not measured: it always changed together with model.blocks"
    assert (dropout["Effect"], dropout["Finding"]) == ("+10.0", "better")


def test_one_interval_of_many_that_just_misses_zero_is_no_finding():
    scores = np.array([0.50, 0.56, 0.52, 0.58, 0.54, 0.60])
    lucky = Sample("pets", HEADS, grid(HEADS) * 3, scores, 2)
    assert rows_of(lucky)[0]["Finding"] == "better"
    others = [replace(lucky, variant=name, scores=np.repeat(scores[::2], 2)) for name in "abc"]
    assert answer(measure_effects([lucky, *others])).startswith("Nothing can be told apart")


@pytest.mark.parametrize("world", [World(seed_sd=0.6), replace(EFFECTS, template_size=4, interaction=0.3)])
def test_intervals_cover_the_truth_of_simulated_studies(world):
    found = coverage(world, studies=60)
    assert min(found["alone"], found["pooled"]) >= 0.93 and found["false findings"] <= 0.05
    assert found["pooled margin"] < found["alone margin"] < 0.15, "any interval could cover by being wide"


def test_the_stated_number_of_trials_finds_two_points_about_four_times_in_five():
    found = power(with_two_points(World(dev_sizes=(600,))), studies=40)
    assert 0.7 <= found["power"] <= 0.95 and 30 < found["trials"] < 80


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.chdir(write_toy_study(tmp_path).parent)


def reported():
    study = read_report_data(Workspace.from_environment(), "toy")
    return study, list(csv.DictReader(io.StringIO(render(study, "csv", ["effects"]))))


def heads_help(job):
    """Two heads get half of 60 dev questions right, and four heads 24 more. Each seed has luck on the last six."""
    if job.tests and not job.dev:
        yield from scored(job)
        return
    right = np.arange(60) < {2: 30, 4: 54}[job.config["model"]["heads"]]
    right[54:] = np.random.default_rng([job.seed, len(job.definition.dataset)]).random(6) < 0.5
    epoch = Epoch(number=1, train_loss=1, dev_accuracy=right.mean(), timestamp_ms=1, train_seconds=1)
    progress = Progress(history=[epoch], checkpoint="checkpoint-1", dev_ranks=right.astype(int).tolist())
    progress.test = {"examples": 1, "accuracy": 0.5, "string_accuracy": 0.5} if job.tests else None
    RunFiles(Folder.at(job.storage) / job.definition.path / job.key, job.attempt).commit(progress, EMPTY_CHECKPOINT)
    yield JobUpdate("complete", None, True, progress_fields(progress))


def test_a_study_says_what_mattered_and_counts_finals_only_where_they_have_dev(toy):
    write_tsv(Path("dev.tsv"), [(f"question {number}", EXAMPLES[number][1]) for number in range(60)])
    parts = "train: train.tsv, test: test.tsv"
    datasets = f"datasets: [{{name: pets, {parts}}}, {{name: with_dev, dev: dev.tsv, {parts}}}]"
    Path("toy.yaml").write_text(re.sub("datasets: .*", datasets, TOY_STUDY))
    drain(launch("search.trials=6", "search.pruner=none", "search.rerun_top=0"), heads_help)
    study, rows = reported()
    heads = [row for row in rows if row["Parameter"] == "model.heads"]
    assert [(row["Runs"], row["Covers"]) for row in heads] == [
        (runs, "seeds and questions") for runs in ("6", "8", "14")
    ]
    assert all(float(row["Effect"]) == pytest.approx(40, abs=4) for row in heads)
    said = what_mattered(Workspace.from_environment(), "toy")
    assert said.startswith("Do dropout and heads matter? What mattered: heads. Taking heads from 2 to 4 raises dev")
    assert re.search(r"No effect of dropout can be told from noise\. .*hat rules out .* more than [\d.]+ points", said)
    assert "No number of trials could reliably detect a difference of 2 points, because dev has only 60 q" in said
    assert said.partition("? ")[2] in CliRunner().invoke(report, ["toy", "--table", "effects"]).stdout.replace("\\", "")
    titles = [chart.title for _, chart in every_plot(study.searches)]
    assert {"Effect of heads from 2 to 4", "Dev accuracy against model.heads"} < set(titles)

    if shutil.which("chromium"):
        with browser_page() as page:
            page.set_content(render(study, "html"))
            for element in (page.locator("#answer"), page.get_by_text("A trial trains")):
                assert element.evaluate("element => element.getBoundingClientRect().bottom") < 800


@pytest.mark.parametrize(
    ("assignments", "finding"),
    [
        (["search.trials=3"], "not measured: it takes 4 complete trials, not 3"),
        (["search.trials=1"], "not measured: it takes 4 complete trials, not 1"),
        (["search.trials=1", "model.heads=2", "model.dropout=0.1"], "nothing was searched"),
    ],
)
def test_too_few_trials_get_a_reason_and_no_dots(toy, assignments, finding):
    drain(launch(*assignments), scored)
    study, rows = reported()
    assert {(row["Effect"], row["Finding"]) for row in rows} == {("", finding)}
    assert not [chart for _, chart in every_plot(study.searches) if "model.heads" in chart.title]


def test_a_value_whose_trials_were_all_stopped_is_judged_before_they_were(toy):
    def work(job):
        if job.key == "trial-7":
            yield JobUpdate("failed", "out of memory", False, {})
            return
        first = 0.1 * job.config["model"]["heads"] + job.seed % 3 / 100
        yield from scripted(lambda _: [first, first + 0.1, first + 0.2, first + 0.3])(job)

    drain(launch("search.trials=8", "final.seeds=0", "search.rerun_top=0"), work)
    _, rows = reported()
    at_the_end, early = (row for row in rows if row["Parameter"] == "model.heads")
    assert at_the_end["Finding"].startswith("not measured")
    assert (early["Search"], early["Runs"], early["Finding"]) == ("pets, at epoch 1", "7", "better")
    assert float(early["Effect"]) == pytest.approx(20, abs=2)
    said = what_mattered(Workspace.from_environment(), "toy")
    assert "heads (early in training)" in said and "stopped early and 1 failed" in said and "rules out" not in said
