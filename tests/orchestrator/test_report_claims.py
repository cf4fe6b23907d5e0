"""What a report says of a study that is stopped, updated or compared with others must be true."""

import csv
import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from orchestrator.execution.worker import run_job
from orchestrator.report import arrow_tables, status_tables
from orchestrator.report.comparison import side_by_side
from orchestrator.report.document import render
from orchestrator.report.plots import every_plot
from orchestrator.report.report_data import read_report_data
from orchestrator.report.summary import summary
from orchestrator.store.definition import LastLaunch
from orchestrator.store.status import read_status
from orchestrator.study.other_systems import OtherResult
from orchestrator.workspace import Workspace
from semparse_core.evaluation.error_kinds import error_kind
from tests.support.scripted import NO_TRIALS, drain, launch, tickets
from tests.support.scripted import scored as work
from tests.support.shop import EXAMPLES as SHOP_EXAMPLES
from tests.support.shop import write_shop
from tests.support.studies import TOY_STUDY, write_toy_study
from tests.support.toy import EXAMPLES, write_tsv


def write_variants(*names, rest=""):
    variants = ", ".join(f"{name}: {{search.trials: 1}}" for name in names)
    Path("toy.yaml").write_text(f"{TOY_STUDY}variants: {{{variants}}}\n{rest}")


def study_of(tmp_path_factory, run):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(write_toy_study(tmp_path_factory.mktemp("claims")).parent)
        run()
        workspace = Workspace.from_environment()
        return read_report_data(workspace, "toy"), read_status(workspace, "toy")


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """`plain` has one of its two final seeds, and `tuned` has not begun."""

    def run():
        write_variants("plain")
        dispatcher = launch()
        for ticket in (next(tickets), next(tickets)):
            all(dispatcher.on_report(ticket, report) for report in work(dispatcher.next_job(ticket)))
        write_variants("plain", "tuned")
        launch()

    return study_of(tmp_path_factory, run)


@pytest.fixture(scope="module")
def two_rounds(tmp_path_factory):
    """Only `tuned` was taken on to the larger test set."""

    def run():
        write_variants("plain", "tuned")
        drain(launch(), work)
        write_tsv(Path("test.tsv"), [*EXAMPLES[::7], *((f"new {number}", "( new it )") for number in range(7))])
        write_variants("tuned")
        drain(launch(update=True), work)

    return study_of(tmp_path_factory, run)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    def run():
        write_variants("plain", "tuned")
        drain(launch(), work)

    return study_of(tmp_path_factory, run)[0]


def table(study, name):
    return list(csv.DictReader(io.StringIO(render(study, "csv", [name]))))


def changed(search, **fields):
    return replace(search, status=search.status.model_copy(update=fields))


def defined(search, **fields):
    return replace(search, definition=search.definition.model_copy(update=fields))


def scoring(search, variant, *right_by_seed):
    """A copy whose seeds get their first so many test examples right."""
    correct = np.array([np.arange(len(search.predictions.examples)) < right for right in right_by_seed])
    finals = [search.status.final[0].model_copy(update={"test_accuracy": float(row.mean())}) for row in correct]
    return changed(
        replace(search, predictions=replace(search.predictions, correct=correct)), variant=variant, final=finals
    )


def plot_data(study):
    return {chart.title: str(chart.data()) for subject, chart in every_plot(study.searches) if not subject}


def test_the_only_variant_with_a_score_is_not_called_the_best(stopped):
    study, _ = stopped
    said = summary(study.searches)
    assert "best" not in said and "compared" not in said
    assert "The variant plain gives the right form for 30.77%" in said and "no test score for pets/tuned" in said
    assert "textbf" not in render(study, "latex", ["grid"])
    assert "best" not in summary([changed(search, final=[]) for search in study.searches])


def test_one_seeds_interval_is_not_said_to_cover_other_seeds(stopped, finished):
    plain, _ = stopped[0].searches
    assert "other seeds" not in summary([plain]) and "one seed, whose luck is not counted" in summary([plain])
    assert "With other seeds and other questions" in summary(finished.searches[:1])
    for searches in ([changed(plain, paper_accuracy=0.99)], [plain, scoring(plain, "lucky", 13)]):
        assert "more than chance" not in summary(searches) and "a single seed's luck" in summary(searches)
    assert "single seed" in render(replace(finished, searches=searches), "latex", ["grid"])


def test_a_variant_that_has_not_run_is_shown_everywhere(stopped):
    study, status = stopped
    assert all("pets/tuned has not run" in render(study, kind) for kind in ("html", "markdown", "latex"))
    assert [(row["System"], row["pets"]) for row in table(study, "grid")] == [("plain", "30.77"), ("tuned", "")]
    assert table(study, "results")[1]["Note"] == "not run yet"
    assert "tuned (no score)" in every_plot(study.searches)[0][1].svg()
    labels = [row[0] for row in status_tables.results_table(status).rows]
    assert labels == ["pets/plain (unfinished)", "pets/tuned (not run yet)"]


def test_a_variant_that_no_launch_has_chosen_is_named_until_it_runs(workspace):
    write_variants("plain", "tuned")
    drain(launch(variants=("plain",)), work)
    study = read_report_data(workspace, "toy")
    assert study.warnings == ["pets/tuned has not run yet."]
    assert side_by_side([study]).warnings == ["toy/pets/tuned has not run yet."]
    assert status_tables.results_table(read_status(workspace, "toy")).notes == ("pets/tuned has not run yet.",)

    write_tsv(Path("test.tsv"), EXAMPLES[::7][:10])  # so the two differ in their test sets, within one round
    drain(launch(variants=("tuned",)), work)
    status = read_status(workspace, "toy")
    assert status.not_begun == [] and "not run yet" not in render(read_report_data(workspace, "toy"), "markdown")
    terminal = status_tables.results_table(status)
    assert [row[0] for row in terminal.rows] == ["pets/plain (test set 1)", "pets/tuned (test set 2)"]


def test_the_terminal_marks_a_search_that_was_stopped_between_trials(workspace):
    dispatcher, ticket = launch(), next(tickets)
    all(dispatcher.on_report(ticket, report) for report in work(dispatcher.next_job(ticket)))
    assert status_tables.results_table(read_status(workspace, "toy")).rows[0][0] == "pets (unfinished)"


def test_a_lead_is_provisional_while_a_rival_has_no_score_and_a_tie_has_no_best(stopped, finished):
    plain, tuned = finished.searches
    assert "The best so far, tuned," in summary([plain, tuned, changed(stopped[0].searches[1], variant="late")])
    tie = summary([scoring(plain, "a", 9, 9), scoring(plain, "b", 9, 9)])
    assert "The best" not in tie and "That is level with b." in tie


def test_the_best_of_many_variants_is_held_against_the_runner_up(finished):
    rights = {"base": (1, 1), "b": (2, 2), "c": (3, 3), "second": (12, 12), "first": (13, 13)}
    said = summary([scoring(finished.searches[0], name, *right) for name, right in rights.items()])
    assert said.endswith("That is ahead of second, by a gap that could be chance.")


def test_variants_with_different_test_sets_are_not_ranked(two_rounds):
    study, status = two_rounds
    said = summary(study.searches)
    assert "26.92% on pets (round 1) with plain and 95.00% on pets (round 2) with tuned" in said
    assert not re.search("best|ahead|behind", said)
    assert "were tested on different examples" in render(study, "html")
    assert table(study, "grid") == [
        {"System": "plain", "pets (round 1)": "26.92 ± 5.44", "pets (round 2)": ""},
        {"System": "tuned", "pets (round 1)": "", "pets (round 2)": "95.00 ± 0.00"},
    ]
    assert not any("plain" in data and "tuned" in data for title, data in plot_data(study).items() if "test" in title)
    assert "on the 13 test examples that they share" in table(study, "significance")[0]["Finding"]

    terminal = status_tables.results_table(status)
    assert [row[0] for row in terminal.rows] == ["pets/plain (round 1)", "pets/tuned (round 2) (unfinished)"]
    assert "do not compare" in terminal.notes[-1]
    assert arrow_tables.results_table(status)["round"].to_pylist() == [1, 1, 2, 2]
    assert set(arrow_tables.runs_table(status)["round"].to_pylist()) == {1, 2}


def test_a_comparison_ranks_each_variant_with_those_that_have_its_test_set(two_rounds, finished):
    joined = side_by_side([replace(two_rounds[0], name="new"), replace(finished, name="old")])
    filled = {row["System"]: [name for name, cell in row.items() if cell][1:] for row in table(joined, "grid")}
    assert filled["new/plain"] == filled["old/plain"] == filled["old/tuned"] != filled["new/tuned"]


def test_dev_scores_on_different_examples_are_not_ranked(finished):
    plain, tuned = (changed(search, final=[]) for search in finished.searches)
    assert "the best of its variants" in summary([plain, tuned])
    in_folds = {"split": plain.definition.split.model_copy(update={"folds": 2, "held_out": 0})}
    more_data = tuned.definition.data.model_copy(update={"hashes": {**tuned.definition.data.hashes, "train": "other"}})
    searches = [defined(plain, **in_folds), defined(tuned, **in_folds, data=more_data)]
    study = replace(finished, searches=searches)
    assert "best" not in summary(searches) and table(study, "dev")[1]["Difference"] == ""
    assert not any(title.startswith("dev accuracy on") for title in plot_data(study))


def test_a_published_figure_is_kept_beside_a_rival_with_predictions(finished):
    others = [OtherResult(name="Smith", accuracy=0.965), OtherResult(name="rules", correct=["1" * 11 + "00"])]
    plain, tuned = (changed(search, paper_accuracy=0.4) for search in finished.searches)
    searches = [
        plain,
        defined(tuned, last_launch=LastLaunch(other_results=others)),
    ]  # as after a launch of that variant alone
    assert (
        summary(searches)
        .partition(" Beside the published")[0]
        .endswith(
            "That is ahead of the paper, by more than chance explains; "
            "and ahead of rules, and behind Smith, by a gap that could be chance."
        )
    )
    rows = table(replace(finished, searches=searches), "results")
    assert [(row["Search"], row["Best known"]) for row in rows] == [
        (f"pets/{name}", "96.50") for name in ("plain", "tuned", "rules")
    ]


def test_seeds_that_are_far_apart_leave_no_clear_difference_on_dev(finished):
    def with_reruns(search, *right_by_seed):
        trial = next(run for run in search.runs if run.role == "trial" and run.number == search.chosen_number)
        reruns = [replace(trial, role="rerun", seed=seed) for seed in range(len(right_by_seed))]
        ranks = [[1] * right + [0] * (1000 - right) for right in right_by_seed]
        progress = {
            run.key: search.progress[trial.key].model_copy(update={"dev_ranks": own})
            for run, own in zip(reruns, ranks, strict=True)
        }
        return replace(search, runs=[trial, *reruns], progress=search.progress | progress, dev_groups=())

    plain, tuned = finished.searches
    (row,) = table(replace(finished, searches=[with_reruns(plain, 300, 700), with_reruns(tuned, 400, 800)]), "paired")
    low, high = map(float, row["95% interval"].lstrip("'").split(" to "))
    assert (row["Difference"], row["Covers"]) == ("+10.00", "seeds and questions") and low < 0 < high


def test_a_rival_is_named_once_for_all_the_data_sets_on_which_it_is_beaten(finished):
    pets = changed(finished.searches[1], variant=None, paper_accuracy=0.1)
    assert "ahead of the paper on pets and cats, by more" in summary([pets, changed(pets, dataset="cats")])


def test_the_summary_names_what_a_figure_rests_on(finished):
    tuned = changed(finished.searches[1], variant=None)
    assert "(pretrained)" in summary([changed(tuned, pretrained="some/model")])
    assert "The leading trial so far" in summary([replace(tuned, winner_chosen=False)])
    assert "transformer and seq2seq parsers" in summary([tuned, changed(tuned, dataset="cats", system="seq2seq")])
    named = [run.model_copy(update={"named_tests": {"easy": {}, "hard": {}}}) for run in tuned.status.final]
    assert "of the test questions in easy" in summary([changed(tuned, final=named)])
    assert "Test has not been scored" not in summary([changed(tuned, final=[])]), "an earlier winner's was"


def test_gold_sql_that_does_not_run_is_not_the_models_error(workspace):
    write_shop(Path())
    broken = [("Who is rich?", "SELECT name FROM clients WHERE wealth > 5"), ("Any vans?", "SELECT id FROM vans")]
    write_tsv(Path("train.tsv"), SHOP_EXAMPLES)
    write_tsv(Path("test.tsv"), [*broken, ("Which towns are there?", "SELECT DISTINCT town FROM clients")])
    Path("toy.yaml").write_text(TOY_STUDY.replace("test: test.tsv", "test: test.tsv, database: shop.sqlite"))
    drain(launch(*NO_TRIALS, "training.max_epochs=1", "final.seeds=1", "metrics=[answer_accuracy]"), run_job)
    study = read_report_data(workspace, "toy")
    assert [row["Kind"] == "gold defect" for row in table(study, "errors")] == [False, True, True]
    assert table(study, "causes")[0]["Gold defect"] == "66.67"
    assert "The gold form gives no answer for 66.67% of them" in summary(study.searches)


@pytest.mark.parametrize(
    ("gold", "prediction", "language", "is_defect"),
    [
        ("( size ( the cat )", "( size tom )", "lambda", True),
        ("( size tom )", "( size ( the cat )", "lambda", False),
        ("SELECT a FROM t WHERE", "SELECT a FROM t", "sql", True),
        (f"SELECT {'date(' * 7}a{')' * 7} FROM t", "SELECT a FROM t", "sql", False),
        ("turn ( left", "turn right", "tokens", False),
    ],
)
def test_gold_is_blamed_only_where_it_is_ill_formed(gold, prediction, language, is_defect):
    assert (error_kind(gold, prediction, None, language) == "gold defect") == is_defect
