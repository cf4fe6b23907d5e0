"""How well `init`'s recipe learns one database from few questions. It needs no Ray.

    python -m tests.benchmarks.few_examples SPIDER hr_1 store_1 --split query --set training.synthetic_pairs=0

Each database's questions in Spider's folder are taken as a user's file, and a share of them is held out. A name such
as `geography.json=geography.sqlite` is a file with its own database, and its test part is left unread. Each seed draws
its own split, so runs with the same seed can be compared question by question.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from orchestrator.study.inputs import load_inputs
from orchestrator.study.recipe import DataProfile, Recipe
from orchestrator.study.schema_recipe import FineTuningRecipe
from orchestrator.study.settings import command_line_layer
from semparse_core import TrialConfig, load_parser
from semparse_core.base.config import nested
from semparse_core.base.storage import Folder
from semparse_core.data.own_data_config import OwnData
from semparse_core.data.splits.holdout import search_data
from semparse_core.evaluation.predictions import gold_rank
from semparse_core.evaluation.thresholds import at_thresholds, best_confidence
from semparse_core.parsing.checkpoint import StoredCheckpoint
from semparse_core.runs.run_files import RunFiles
from semparse_core.runs.scoring import score_examples
from semparse_core.runs.training import DevEvaluation, run_trial

ANSWERS, CONFIDENT = "answer_accuracy", 0.8
_ROOT, _IS_COPY = Path(__file__).parents[2], "FEW_EXAMPLES_IS_COPY"


def users_inputs(spider, name, split, folder):
    """Load a database and its questions as a study would. All that may be used is in the training part."""
    file, _, database = name.partition("=")
    if database:
        entry = OwnData(name="pairs", file=file, database=database, split=split)
    else:
        files = [path for path in sorted(spider.glob("*.json")) if path.stem.startswith(("train", "dev"))]
        rows = [row for path in files for row in json.loads(path.read_text()) if row["db_id"] == name]
        pairs = folder / "pairs.json"
        pairs.write_text(json.dumps([{"question": row["question"], "query": row["query"]} for row in rows]))
        database = spider / "database" / name / f"{name}.sqlite"
        entry = OwnData(name="pairs", train=str(pairs), form_column="query", database=str(database), split=split)
    inputs = load_inputs({"pairs": entry}, folder)["pairs"]
    dataset = inputs.dataset
    return replace(inputs, dataset=replace(dataset, train=dataset.train + dataset.dev, dev=[], test=[]))


def recipe_settings(dataset, encoder, start_from, parent):
    """Return what `init` would write, by dotted key. A key that it would search has its first value."""
    profile = DataProfile.of(dataset)
    recipe = Recipe(profile, has_database=True, cores=1, has_encoder=encoder and profile.gains_by_encoder)
    if parent:
        recipe = FineTuningRecipe(
            profile, has_database=True, cores=1, start_from=start_from, parent=parent.config.model
        )
    settings = {
        f"{name}.{key}": choice.value for name, part in recipe.sections().items() for key, choice in part.items()
    }
    return settings | {key: choice.value[0] for key, choice in recipe.space().items()}


def trained(config, seed, data, folder):
    files = RunFiles(Folder.at(folder))
    files.claim()
    *_, progress = run_trial(config, seed, data, files, "cpu", DevEvaluation((ANSWERS,), ANSWERS))
    return progress


def measure(options, name, split, seed, folder):
    """Train on one split of one database, and return its line of results."""
    started = time.process_time()
    inputs = users_inputs(options.spider, name, split, folder)
    parts = search_data(inputs.dataset, options.held_out, seed)
    known, held_out = replace(inputs.dataset, train=parts.train), parts.dev
    overrides = {key: setting.value for key, setting in command_line_layer(tuple(options.set)).items()}
    data = inputs.trial_data(known.train)
    parent = StoredCheckpoint.read(Folder.at(Path(options.start_from))) if options.start_from else None
    if parent:
        data = replace(data, parents={options.start_from: parent})
    settings = recipe_settings(known, options.encoder, options.start_from, parent) | overrides
    settings["training.eval_every"] = settings["training.max_epochs"]
    sections = nested({key: value for key, value in settings.items() if value is not None})
    config = TrialConfig.model_validate({part: sections[part] for part in ("model", "training", "decoding")})

    if options.calibrate:
        folds = search_data(known, 0, seed, folds=settings.get("search.folds", 3))
        ranking = trained(config, seed, replace(data, train=folds.train, dev=folds.dev), folder / "folds").ranking
        final = trained(config, seed, replace(data, ranking=ranking), folder / "final")
        parser = load_parser(folder / "final" / final.checkpoint)
        predictions, scores = score_examples(parser, held_out, [ANSWERS], data.database)
        right = [gold_rank(prediction, ANSWERS) == 1 for prediction in predictions]
        (confident,) = at_thresholds(list(map(best_confidence, predictions)), right, [CONFIDENT])
        scores = {"accuracy": scores["accuracy"], "confident": confident.answered, "confident_right": confident.right}
    else:
        progress = trained(config, seed, replace(data, dev=held_out), folder / "trial")
        right, scores = [rank == 1 for rank in progress.dev_ranks], {"accuracy": progress.best.dev_accuracy}
    return {
        **{"label": options.label, "database": name, "split": split, "seed": seed, "settings": settings},
        **{"train": len(known.train), "held_out": len(held_out), ANSWERS: sum(right) / len(right), **scores},
        **{"cpu_seconds": round(time.process_time() - started), "right": "".join(str(int(mark)) for mark in right)},
    }


def parsed_options(arguments):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spider", type=Path, help="the folder with Spider's JSON files and database/")
    parser.add_argument("databases", nargs="+")
    parser.add_argument("--split", nargs="+", choices=("question", "query"), default=["question", "query"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--held-out", type=float, default=0.3, metavar="SHARE")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="null removes the key")
    parser.add_argument("--no-encoder", dest="encoder", action="store_false", help="as `init --no-encoder`")
    parser.add_argument("--start-from", metavar="CHECKPOINT", help="a checkpoint's folder")
    parser.add_argument(
        "--calibrate",
        action="store_true",
        help="fit the rerankers' weights and the confidence on folds, as a study does. Without this, one model is "
        "trained in place of four, and the held-out part is ranked out of fold, as a study's dev is",
    )
    parser.add_argument("--label", default="")
    parser.add_argument("--output", type=Path, default=Path("few_examples.jsonl"), help="a line is added for each run")
    return parser.parse_args(arguments)


def run(options):
    for name in options.databases:
        for split in options.split:
            for seed in options.seeds:
                with tempfile.TemporaryDirectory() as folder:
                    line = json.dumps(measure(options, name, split, seed, Path(folder)))
                with options.output.open("a") as output:
                    print(line, file=output)
                print(line, flush=True)


def run_from_a_copy():
    """Run this command on a copy of the code, since modules are imported late and the checkout may change meanwhile."""
    with tempfile.TemporaryDirectory() as copy:
        for package in ("orchestrator", "semparse_core", "tests/benchmarks"):
            shutil.copytree(_ROOT / package, Path(copy) / package)
        script = Path(copy) / Path(__file__).relative_to(_ROOT)
        environment = os.environ | {"PYTHONPATH": copy, _IS_COPY: "1"}
        return subprocess.call([sys.executable, "-P", script, *sys.argv[1:]], env=environment)


if __name__ == "__main__":
    if _IS_COPY in os.environ:
        run(parsed_options(sys.argv[1:]))
    else:
        sys.exit(run_from_a_copy())
