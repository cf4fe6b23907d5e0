"""The peer for whole studies: Tune, OptunaSearch and the MLflow callback, wired by hand, on the same training code."""

import csv
import json
import sys
from pathlib import Path
from statistics import fmean

import ray
from ray import tune
from ray.air.integrations.mlflow import MLflowLoggerCallback
from ray.tune.search.optuna import OptunaSearch


def trial(sampled, examples, settings):
    from semparse_core import Task
    from semparse_core.parsing.trial_config import TrialConfig

    config = TrialConfig.model_validate({**settings, "model": {**settings["model"], **sampled}})
    learner, dev = config.model.learner(Task(examples[3:]), config.training, 0, "cpu"), examples[:3]
    loss = learner.train_epoch()
    parses = learner.parse([question for question, _ in dev], config.decoding, 1)
    from semparse_core.evaluation.matching import is_same_tree

    accuracy = fmean(is_same_tree(gold, found[0].form, "lambda") for (_, gold), found in zip(dev, parses, strict=True))
    tune.report({"train_loss": loss, "dev_accuracy": accuracy})


if __name__ == "__main__":
    folder, trials = Path.cwd(), int(sys.argv[1])
    study = json.loads((folder / "trivial.yaml").read_text())
    with (folder / "train.tsv").open() as file:
        rows = list(csv.reader(file, delimiter="\t"))[1:]
    ray.init(include_dashboard=False)
    results = tune.Tuner(
        tune.with_parameters(
            trial, examples=rows, settings={key: study[key] for key in ("model", "training", "decoding")}
        ),
        param_space={"dropout": tune.uniform(0.0, 0.5)},
        tune_config=tune.TuneConfig(
            search_alg=OptunaSearch(), metric="dev_accuracy", mode="max", num_samples=trials, reuse_actors=True
        ),
        run_config=tune.RunConfig(
            storage_path=str(folder / "tune"),
            verbose=0,
            callbacks=[MLflowLoggerCallback(f"sqlite:///{folder}/mlflow.db", experiment_name="trivial")],
        ),
    ).fit()
    assert len(results) == trials and not results.errors
