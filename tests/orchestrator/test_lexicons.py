"""The public lexicons on the raw corpora, with the test in Ray's place."""

from pathlib import Path

import pytest

from orchestrator import InputError, load_parser
from orchestrator.execution.worker import run_job
from semparse_core.base.storage import parquet_bytes
from semparse_core.corpora.catalogue import CORPORA
from semparse_core.corpora.loading import load_corpus
from semparse_core.data.examples import from_table, pairs
from semparse_core.logic.markers import restore_constants
from tests.support.commands import orch
from tests.support.markers import as_trained_on
from tests.support.scripted import drain, launch, scripted

STUDY = """
datasets: [geo_query_split]
model: {width: 32, blocks: 1, heads: 2, dropout: 0.0, norm: pre}
training: {learning_rate: 1e-2, warmup_steps: 5, max_epochs: 8, eval_every: 8}
decoding: {beam_size: 1}
search.trials: 0
final.seeds: 1
variants: {plain: {}, listed: {training.anonymise: true}}
"""


@pytest.mark.parametrize(
    ("corpus", "example", "hidden"),
    [
        (
            "geo_query_split",
            ("is the high point of new mexico above tucson", "( above ( top new mexico ) tucson )"),
            ("is the high point of state0 above city0", "( above ( top state0 ) city0 )"),
        ),
        (
            "atis_question_split",
            ("ferries from tampa to san jose at 4:15 pm", "( ferry tampa san_jose 1615 )"),
            ("ferries from ci0 to ci1 at ti0", "( ferry ci0 ci1 ti0 )"),
        ),
    ],
)
def test_entities_are_hidden_as_the_raw_forms_spell_them(mirror, tmp_path, corpus, example, hidden):
    anonymiser = CORPORA[corpus].lexicon(tmp_path)
    assert as_trained_on(anonymiser, *example) == hidden
    for question, form in pairs(load_corpus(corpus, tmp_path).dev):
        entities = anonymiser.anonymise(question).entities
        assert restore_constants(as_trained_on(anonymiser, question, form)[1], entities) == form


def test_only_the_variant_that_asks_gets_the_lexicon_and_the_report_says_so(workspace, mirror):
    Path("two.yaml").write_text(STUDY)
    drain(launch(study="two.yaml"), run_job)
    plain, listed = (load_parser(f"two/geo_query_split/{variant}") for variant in ("plain", "listed"))
    assert (list(plain.pipeline.transforms), list(listed.pipeline.transforms)) == ([], ["markers"])
    assert "south dakota" in listed.parse(["which states border south dakota"])[0][0].form
    rows = orch("study", "report", "two", "--format", "csv", "--table", "results").stdout.splitlines()
    assert [("listed" in row) for row in rows if "uses a lexicon" in row] == [True]


@pytest.mark.parametrize("dataset", ["demo", "geo"])
def test_a_data_set_without_one_is_refused_before_any_trial(workspace, mirror, dataset):
    Path("two.yaml").write_text(STUDY.replace("geo_query_split", dataset))
    with pytest.raises(InputError, match=r"listed: training\.anonymise is for the raw GEO and ATIS sets"):
        launch(study="two.yaml")


def test_tables_that_an_earlier_release_staged_are_not_anonymised_a_second_time(workspace, mirror):
    Path("geo.yaml").write_text("datasets: [geo]\nsearch.trials: 1\nfinal.seeds: 0")
    dispatcher = launch(study="geo.yaml")
    drain(dispatcher, scripted(lambda key: [0.5]))
    folder = dispatcher._schedules[0].search.folder
    staged = from_table(folder.read_table("train.parquet"))
    folder.write("train.parquet", parquet_bytes(folder.read_table("train.parquet").drop_columns("entities")))
    folder.delete("staged.json")
    launch(study="geo.yaml")
    assert from_table(folder.read_table("train.parquet")) == staged and staged[0].entities == {}
