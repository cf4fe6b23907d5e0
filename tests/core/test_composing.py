"""Whole parsers, on what their training examples lack."""

from semparse_core import Task, load_parser
from semparse_core.base.candidate import Candidate
from semparse_core.base.storage import Folder
from semparse_core.data.examples import from_pairs
from semparse_core.evaluation.metrics import Prediction
from semparse_core.parsing.ranking import Ranking, cross_fitted
from semparse_core.parsing.rerank import rescored
from semparse_core.parsing.rerankers.contract import RERANKERS, VOUCHED_FOR, Reranker
from semparse_core.runs.fold_learners import FoldLearners
from semparse_core.runs.trial_data import TrialData
from tests.core.data.test_training_set import farm, meaning_of
from tests.support.composing import sentence_examples
from tests.support.flat_languages import by_length, colours, colours_of
from tests.support.toy import toy_config

DEEP = "list hens feeding cats chasing hens chasing dogs feeding bo"


def trained(config, examples, language, folder, ranking):
    learner = FoldLearners(config, 0, TrialData(from_pairs(examples), None, language=language), "cpu")
    for _ in range(config.training.max_epochs):
        learner.train_epoch()
    for name, content in learner.checkpoint_files(ranking).items():
        Folder.at(folder).write(name, content)
    return load_parser(folder)


def test_recombination_teaches_a_place_in_the_subject_where_training_has_it_only_in_objects(tmp_path):
    (known, later), right = sentence_examples(), {}
    for share in (0.0, 0.6):
        config = toy_config(
            {"copy": True, "grammar": True, "positions": "relative", "width": 48, "blocks": 2},
            {"recombine_words": share, "recombine_phrases": share, "max_epochs": 70, "batch_size": 12},
        )
        parses = trained(config, known, "cogs", tmp_path / str(share), Ranking()).parse([one for one, _ in later])
        right[share] = sum(
            [one.form for one in found] == [form] for found, (_, form) in zip(parses, later, strict=True)
        )
    assert right[0.0] < 0.2 * len(later) and right[0.6] > 0.8 * len(later)


def test_the_induced_grammar_parses_any_depth_and_a_new_name_after_saving_too():
    learned = RERANKERS["induced_grammar"].learner(Task(farm("funql"), language="funql"), None, None, 0, "cpu")
    for grammar in (learned, type(learned).load(learned.save().__getitem__, "cpu")):
        for question in (DEEP, "list cats chasing zed"):
            assert grammar.propose(question)[0] == meaning_of(question, "funql")
        right, wrong = grammar.scores([(DEEP, meaning_of(DEEP, "funql")), (DEEP, "ask(named('bo'))")])
        assert right["induced grammar"] == 0 > wrong["induced grammar"]
        assert grammar.propose("") == grammar.propose("cats " * 100) == []


def test_its_forms_stand_beside_the_networks_with_the_networks_own_scores(tmp_path):
    config = toy_config({"rerankers": {"induced_grammar": True}}, {"max_epochs": 8})
    for weight, is_first in [(100.0, True), (0.0, False)]:
        parser = trained(config, farm("funql"), "funql", tmp_path / str(weight), Ranking({"induced grammar": weight}))
        (found,) = parser.parse([DEEP], n_best=3)
        assert (found[0].form == meaning_of(DEEP, "funql")) == is_first
    scores = parser.proposer.parser.scores([(DEEP, one.form) for one in found])
    assert max(abs(score - one.score) for score, one in zip(scores, found, strict=True)) < 1e-3


def test_a_flat_grammars_form_comes_first_though_the_network_could_never_write_it(tmp_path):
    config = toy_config({"rerankers": {"induced_grammar": True}}, {"max_epochs": 3})
    question = " kiki ".join(["dax fep blicket wif fep", "lug fep blicket zup", "tufa fep"] * 3)
    parser = trained(config, by_length(colours, 200)[0], "tokens", tmp_path, Ranking())
    (found,) = parser.parse([question], n_best=2)
    assert found[0].form.split() == colours_of(question)
    assert parser.proposer.parser.scores([(question, found[0].form)])[0] < found[1].score - 20


def test_a_form_that_is_vouched_for_comes_first_unless_dev_shows_the_network_right_where_they_differ():
    class Vouching(Reranker):
        def scores(self, pairs):
            return [{VOUCHED_FOR: float(form == question)} for question, form in pairs]

    def predicted(vouched, gold):
        (found,) = rescored(
            [vouched], [[Candidate("A", -0.1), Candidate("B", -9.0), Candidate("C", -80.0)]], [Vouching()]
        )
        return Prediction(vouched, gold, found, language="tokens")

    agreed, overruled_wrongly = [predicted("A", "A")] * 100, [predicted("B", "A")] * 20
    for dev, first in [(agreed, "C"), (agreed + overruled_wrongly, "A")]:
        assert cross_fitted(dev)[0].ranked(predicted("C", "C").candidates, 0.0, "tokens")[0].form == first
