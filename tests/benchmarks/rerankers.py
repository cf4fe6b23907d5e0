"""What each reranker adds to the ablation's plain parser. All rank the same candidates, so seeds have no say.

python -m tests.benchmarks.rerankers geo_query_split
"""

import argparse
from dataclasses import replace

import torch

from orchestrator.study.inputs import load_inputs
from orchestrator.study.planner import Request, StudyPlanner
from orchestrator.workspace import Workspace
from semparse_core.corpora.databases import open_database
from semparse_core.corpora.loading import load_database
from semparse_core.data.examples import from_pairs
from semparse_core.data.resource_names import DATABASE
from semparse_core.data.splits import inseparable_rows, search_data
from semparse_core.evaluation.metrics import tree_match
from semparse_core.evaluation.significance import paired_test
from semparse_core.parsing.ranking import cross_fitted
from semparse_core.runs.fold_learners import FoldLearners
from semparse_core.runs.trial_data import TrialData

SCORES = {
    "question": ["question"],
    "right_to_left": ["right to left"],
    "matching": ["symbols explained", "words explained", "brevity"],
    "coverage": ["names kept", "names not made up"],
}


def out_of_fold(name, cache, seed):
    """The learners, and their predictions with every reranker's scores."""
    settings = (*(f"model.rerankers.{option}=true" for option in SCORES), "decoding.beam_size=10", "decoding.n_best=10")
    request = Request("ablation", datasets=(name,), variants=("plain",), assignments=settings)
    (search,) = StudyPlanner(request).plan("cpu").searches
    inputs = load_inputs({name: None}, cache, needed=[(name, DATABASE)])[name]
    dataset, config = inputs.dataset, search.first_config
    both = search_data(dataset, search.search.holdout, search.search.seed, folds=search.search.folds).dev
    learners = FoldLearners(config, seed, TrialData(both, both, inputs.lexicon), "cpu")
    for _ in range(config.training.max_epochs):
        learners.train_epoch()
    return learners, learners.predict(both)


def reranked(predictions, options):
    names = [name for option in options for name in SCORES[option]]

    def rescored(candidate):
        return replace(candidate, reranker_scores={name: candidate.reranker_scores[name] for name in names})

    return cross_fitted([replace(one, candidates=list(map(rescored, one.candidates))) for one in predictions])[1]


def executing(predictions, database):
    def running(one):
        return [own for own in one.candidates if database.answer(own.form, one.entities)] or one.candidates

    return [replace(one, candidates=running(one)) for one in predictions]


def compare(label, before, after, groups):
    right = [[bool(tree_match(one)) for one in predictions] for predictions in (before, after)]
    gain, low, high = (100 * value for value in paired_test(right[:1], right[1:], groups=groups).difference)
    print(f"{label:28}{100 * sum(right[1]) / len(after):6.2f}{gain:+7.2f}   {low:+.1f} to {high:+.1f}", flush=True)


def groups_of(name, predictions):
    examples = from_pairs((one.question, one.gold) for one in predictions)
    together = inseparable_rows(examples, "query" if name == "geo_query_split" else "question", "lambda")
    return [number for _, number in sorted((row, number) for number, rows in enumerate(together) for row in rows)]


def report(name, cache, predictions):
    groups = groups_of(name, predictions)
    running = executing(predictions, open_database(load_database("geo", cache)))
    for option in SCORES:
        compare(option, predictions, reranked(predictions, [option]), groups)
    compare("must_execute", predictions, running, groups)
    compare("all but the two networks", predictions, reranked(running, list(SCORES)[2:]), groups)
    compare("all five", predictions, reranked(running, SCORES), groups)


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("dataset", choices=["geo_query_split", "geo"])
    arguments.add_argument("--seed", type=int, default=1)
    chosen = arguments.parse_args()
    torch.set_num_threads(1)
    data_cache = Workspace.from_environment().data_cache
    report(chosen.dataset, data_cache, out_of_fold(chosen.dataset, data_cache, chosen.seed)[1])
