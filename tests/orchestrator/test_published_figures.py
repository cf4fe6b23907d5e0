"""Wherever one of our figures stands beside a published one, the reader learns how ours differs."""

import csv
import io
from dataclasses import replace
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pytest
from matplotlib.transforms import Bbox

from orchestrator.report import departures
from orchestrator.report.charts import Axis, Chart
from orchestrator.report.comparison import side_by_side
from orchestrator.report.document import render
from orchestrator.report.plots import every_plot, results_plot
from orchestrator.report.report_data import StudyReportData, read_report_data
from orchestrator.report.status_tables import summary_tables
from orchestrator.report.summary import summary
from orchestrator.store.definition import PluginModel
from orchestrator.store.departures import departures_of
from orchestrator.store.status import StudyStatus
from orchestrator.study.planner import Request, StudyPlanner
from orchestrator.study.space import first_point
from orchestrator.workspace import Workspace
from semparse_core.families.contract import FAMILIES
from semparse_core.families.published import Departures, Difference
from tests.support.scripted import drain, launch, scored
from tests.support.studies import write_toy_study

PLUGIN = """
from semparse_core import TransformerFamily, register_family

@register_family
class Gated(TransformerFamily):
    family: str = "gated_for_notes"
    gate: float = 0.5
"""
STUDY = """
datasets: [{name: pets, train: train.tsv, test: test.tsv}]
plugins: [gated.py]
model: {family: transformer, width: 32, copy: true, grammar: true, phrases: 10, rerankers: [coverage]}
training.max_epochs: 20
search: {trials: 2, space: {model.dropout: [0.1, 0.4]}}
final: {seeds: 2}
compare_with: [{name: Smith, accuracy: 90}]
variants:
  plain: {final.ensemble: true}
  gated: {model: {family: gated_for_notes, phrases: 0}}
"""
PLAIN_NOTE = (
    "Beside the published Transformer, plain adds copying, the grammar and rerankers. "
    "It is scaled down: width 32 of 1024 and epochs 20 of 720. It changes the dropout."
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A study that is read without its plug-in. It stands for one on `geo`, and loses 10 points token for token."""
    folder = write_toy_study(tmp_path_factory.mktemp("published")).parent
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        Path("gated.py").write_text(PLUGIN)
        Path("toy.yaml").write_text(STUDY)
        drain(launch(), scored)
        del FAMILIES._items["gated_for_notes"], FAMILIES._modules["gated_for_notes"]
        read = read_report_data(Workspace.from_environment(), "toy")

    def on_geo(search):
        finals = [
            run.model_copy(update={"test_string_accuracy": run.test_accuracy - 0.1}) for run in search.status.final
        ]
        return changed(search, corpus="geo", paper_accuracy=0.8678, final=finals)

    return replace(read, searches=list(map(on_geo, read.searches)))


def changed(search, **fields):
    return replace(search, status=search.status.model_copy(update=fields))


def rows(study, table):
    return list(csv.DictReader(io.StringIO(render(study, "csv", [table]))))


def planned_departures(study, name, profile):
    """Return the departures of each search of a built-in study, without loading its data."""
    toy = study.searches[0].definition
    return {
        (search.dataset, search.variant): departures_of(
            toy.model_copy(update={"dataset": search.dataset, "settings": search.settings}),
            first_point(search.space, search.conditions),
        )
        for search in StudyPlanner(Request(name)).plan(profile).searches
    }


def test_the_published_profile_of_the_paper_study_adds_nothing_and_is_not_scaled_down(study):
    found = planned_departures(study, "paper", "published")
    assert len(found) == 30 and all(cell.published_system for cell in found.values())
    assert {label: cell for label, cell in found.items() if cell.adds or cell.scaled_down} == {}
    assert found["atis", "transformer"] == found["geo", "transformer"] == Departures(published_system="transformer")


@pytest.mark.parametrize("table", ["results", "grid", "table4"])
@pytest.mark.parametrize("kind", ["markdown", "latex"])
def test_a_table_names_the_winners_differences_and_its_score_token_for_token(study, table, kind):
    text = render(study, kind, [table])
    assert PLAIN_NOTE in text, "model.phrases does nothing beside the grammar, and the winner has dropout 0.1"
    assert "3 additions, scaled down" in text and "26.92" in text and "16.92" in text


def test_csv_has_the_differences_in_columns_after_the_earlier_ones(study):
    seeds, ensemble, _ = rows(study, "results")
    assert list(seeds)[8:] == ["Best known", "Against best", "Note", "String", *departures.CSV_COLUMNS]
    assert [seeds[name] for name in ("Test", "String", *departures.CSV_COLUMNS)] == [
        "26.92",
        "16.92",
        "copying; the grammar; rerankers",
        "width 32 of 1024; epochs 20 of 720",
        "dropout 0.1 in place of 0.4",
    ]
    assert ensemble["Ours adds"] == "copying; the grammar; rerankers; an ensemble"
    grid = {row["System"]: row for row in rows(study, "grid")}
    assert grid["plain, ensemble"]["Ours adds"] == ensemble["Ours adds"]
    assert grid["gated, token for token"]["pets"] == "82.31 ± 0.00" and grid["Smith (published)"]["Ours adds"] == ""


def test_the_page_the_terminal_and_the_exported_plot_have_the_note_too(study):
    assert PLAIN_NOTE in render(study, "html").partition("Test accuracy in percent")[2].partition("<details>")[0]
    terminal, *_ = summary_tables(StudyStatus(study="toy", active=False, searches=study.statuses))
    assert PLAIN_NOTE in terminal.all_notes and terminal.with_columns("Test", "Tokens").rows[0] == ("26.92", "16.92")
    chart = results_plot(study.searches)
    assert PLAIN_NOTE in chart.notes and "token for token 16.92" in [row[2] for row in chart.data()[1]]


def test_the_summary_says_where_scoring_token_for_token_turns_a_lead_around(study):
    assert summary(study.searches).endswith(
        "Beside the published Transformer, ours is scaled down and adds the plug-in gated_for_notes (gate=0.5), "
        "copying, the grammar and rerankers. Token for token it gets 82.31% (behind the paper and Smith)."
    )


def test_a_plug_in_that_extends_a_family_is_described_beside_the_baseline(study):
    assert departures.notes(study.statuses)[1] == (
        "Beside the published Transformer, gated adds what plain does, plus the plug-in gated_for_notes (gate=0.5). "
        "It is scaled down and changed as plain is."
    )


def test_a_plug_ins_own_keys_are_not_mistaken_for_ours(study):
    settings = {
        "model.family": "voting",
        "model.encoder": "lstm",
        "model.rerankers.coverage": True,
        "model.first.model.family": "transformer",
        "model.first.model.copy": True,
    }
    plugin = PluginModel(system="voting", pretrained="some/model")
    definition = study.searches[0].definition.model_copy(update={"settings": settings, "plugin_model": plugin})
    assert departures_of(definition, {}) == Departures(adds=["the pretrained model some/model", "rerankers", "copying"])


def test_an_addition_on_some_data_sets_is_placed(study):
    status = study.statuses[0]
    adds = {"a": ["copying", "rerankers"], "b": ["copying"]}
    statuses = [
        status.model_copy(update={"dataset": name, "departures": Departures(published_system="asn", adds=names)})
        for name, names in adds.items()
    ]
    assert departures.notes(statuses) == ["Beside the published ASN, plain adds copying; and rerankers on a."]
    assert departures.csv_cells(statuses) == ("copying; rerankers (on a)", "", "")


def test_sizes_that_differ_by_data_set_stay_with_their_published_values(study):
    def trained_for(*epochs):
        sizes = [Difference(name="epochs", ours=ours, published=published) for ours, published in epochs]
        return [study.statuses[0].model_copy(update={"departures": Departures(scaled_down=[size])}) for size in sizes]

    assert departures.csv_cells(trained_for((70, 90), (28, 130)))[1] == "epochs 70 of 90 or 28 of 130"
    assert departures.csv_cells(trained_for((100, 720), (24, 720), (60, 720)))[1] == "epochs 24 to 100 of 720"


def without_figures(search, **fields):
    launch_notes = search.definition.last_launch.model_copy(update={"other_results": []})
    search = replace(search, definition=search.definition.model_copy(update={"last_launch": launch_notes}))
    return changed(search, corpus=None, paper_accuracy=None, **fields)


def test_without_a_published_figure_there_is_no_note(study):
    alone = replace(study, searches=list(map(without_figures, study.searches)))
    assert "scaled down" not in render(alone, "markdown") + render(alone, "csv", ["grid"])


@pytest.mark.parametrize("order", [1, -1])
def test_a_comparison_sets_the_published_figures_beside_every_study_of_the_same_test_examples(study, order):
    plain, gated = study.searches
    shuffled = replace(
        gated.predictions, examples=gated.predictions.examples[::-1], correct=gated.predictions.correct[:, ::-1]
    )
    own_files = replace(without_figures(gated, dataset="mine", test_hash="reordered"), predictions=shuffled)
    joined = side_by_side([StudyReportData("a", False, [plain]), StudyReportData("b", False, [own_files])][::order])
    assert [(row["Paper"], row["Best known"]) for row in rows(joined, "results")] == [("86.78", "90.35")] * 3
    assert [list(row.values())[1] for row in rows(joined, "grid")[:2]] == ["86.78", "90.00"]


def test_a_comparison_says_why_a_study_of_other_test_examples_has_no_published_figure(study):
    plain, gated = study.searches
    fewer = replace(gated.predictions, examples=gated.predictions.examples[:5], groups=range(5))
    other = replace(without_figures(gated, test_hash="fewer"), predictions=replace(fewer, correct=fewer.correct[:, :5]))
    joined = side_by_side([StudyReportData("a", False, [plain]), StudyReportData("b", False, [other])])
    assert [row["Paper"] for row in rows(joined, "results")] == ["86.78", "86.78", ""]
    assert "The published figures for pets are not set beside pets of b" in " ".join(joined.warnings)


def test_no_line_crosses_the_name_of_a_row_and_no_label_covers_another(study):
    crowded = Chart("costs", Axis("cost"), Axis("accuracy", covers=(0, 1)))
    for number, point in enumerate([(1, 50.0), (1, 50.1), (1.01, 50.2), (9, 90.0)]):
        crowded.dot(point, "mean", label=f"variant {number}")
    charts = [crowded, *(chart for label, chart in every_plot(study.searches) if not label)]
    assert len(charts) == 3
    for chart in charts:
        with chart._figure(lambda _: "black") as (figure, _):
            figure.draw_without_rendering()
            axes = figure.axes[0]
            boxes = [text.get_window_extent() for text in axes.texts]
            assert boxes and not any(first.overlaps(second) for first, second in combinations(boxes, 2))
            for line in axes.lines:
                points = line.get_transform().transform(line.get_xydata())
                # These lines are level or upright, so each stretch is its own box. NaN marks a break.
                stretches = [Bbox(np.sort(ends, axis=0)) for ends in pairwise(points) if np.isfinite(ends).all()]
                assert not any(stretch.overlaps(box) for stretch in stretches for box in boxes)
