"""How a run's transforms are chosen, and what a parser does when one rejects a form or cannot be saved."""

import json
from pathlib import Path

import pytest

from semparse_core import Candidate, InputError, Transform, TrialConfig, load_parser, register_transform
from semparse_core.base.storage import Folder
from semparse_core.data.examples import Example, from_pairs
from semparse_core.parsing.parser import SemanticParser
from semparse_core.parsing.propose import Proposer
from semparse_core.parsing.ranking import Ranking
from semparse_core.runs.fold_learners import FoldLearners
from semparse_core.runs.trial_data import TrialData
from semparse_core.transforms.pipeline import Pipeline, chosen_transforms
from tests.support.shop import write_shop
from tests.support.toy import EXAMPLES, toy_config


@pytest.mark.parametrize(
    ("language", "of_data", "of_study", "expected"),
    [
        ("sql", {}, {}, ["markers", "sql_aliases"]),
        ("cogs", {}, {}, ["markers", "positions"]),
        ("sql", {"sql_aliases": False}, {}, ["markers"]),
        ("sql", {"sql_aliases": False}, {"sql_aliases": True, "description": True}, ["description", "sql_aliases"]),
        ("lambda", {"z": True}, {"b": True, "a": True, "c": False}, ["z", "markers", "a", "b"]),
    ],
)
def test_the_study_overrules_the_data_set_which_overrules_the_defaults(language, of_data, of_study, expected):
    assert chosen_transforms(language, of_data, of_study, describes=False, drops_aliases=True) == expected


class Counting:
    def parse(self, questions, decoding, n_best):
        return [[Candidate(f"( form{rank} )", -rank) for rank in range(n_best)] for _ in questions]


@pytest.mark.parametrize(
    ("accepted", "retries", "expected"), [(2, False, ["( FORM2 )"]), (20, True, ["( FORM20 )"]), (20, False, [])]
)
def test_a_rejected_form_gives_way_to_the_next_and_a_longer_list_is_asked_for(accepted, retries, expected):
    class Choosy(Transform):
        def restore_form(self, form, question):
            return form.upper() if form == f"( form{accepted} )" else None

    Choosy.retries = retries
    parser = SemanticParser(Pipeline({"choosy": Choosy()}), Proposer(Counting(), TrialConfig()), "lambda")
    assert [candidate.form for candidate in parser.parse(["a question"])[0]] == expected


def test_a_transform_that_saves_more_than_json_is_named():
    @register_transform("saves_a_set")
    class SavesASet(Transform):
        def save(self):
            return {"words": {"cat"}}

    config = toy_config(training={"transforms": ["saves_a_set"]})
    learners = FoldLearners(config, 0, TrialData(from_pairs(EXAMPLES), None), "cpu")
    with pytest.raises(InputError, match="The transform saves_a_set cannot be saved"):
        learners.checkpoint_files(Ranking())


def test_a_model_of_format_5_that_was_told_of_its_one_database_still_is(tmp_path):
    sample = Folder.at(Path(__file__).parents[1] / "formats" / "models_5" / "database_values")
    sample.copy_to(Folder.at(tmp_path / "model"), sample.files())
    manifest = json.loads(sample.read("parser.json"))
    del manifest["checksum"]
    (tmp_path / "model" / "parser.json").write_text(json.dumps(manifest | {"describes": True}))
    parser = load_parser(tmp_path / "model", database=write_shop(tmp_path))
    [prepared] = parser.pipeline.prepare([Example("Who lives in porto?")], parser.database)
    assert (prepared.text, prepared.text.description.values) == ("Who lives in porto?", ["clients.town = 'Porto'"])
