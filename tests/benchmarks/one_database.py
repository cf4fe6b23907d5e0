"""What a user gets from `orch study init` and `orch study run`, with one of Spider's databases and its questions.

    python -m tests.benchmarks.one_database SPIDER FOLDER --start-from MODEL

It runs a study for each of the six largest databases of Spider's dev and each split, in FOLDER, and prints the test
scores. These are tests, so choose nothing by them: few_examples.py is for that. Run it again to resume.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import fmean

import pyarrow.parquet as pq

from semparse_core.evaluation.predictions import ANSWER_IS_RIGHT

DATABASES, CONFIDENT = 6, 0.8


def orch(folder, *arguments):
    command = [sys.executable, "-m", "orchestrator", "study", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=os.environ | {"ORCH_HOME": "runs"}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def measure(options, rows, name, split):
    """Run one study unless it has been run, and return its seconds and each final seed's predictions."""
    folder = options.folder / f"{name}-{split}"
    if not (result := folder / "result.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        pairs = [{"question": row["question"], "query": row["query"]} for row in rows if row["db_id"] == name]
        (folder / "pairs.json").write_text(json.dumps(pairs))
        (folder / "pairs.yaml").unlink(missing_ok=True)
        database = options.spider.resolve() / "database" / name / f"{name}.sqlite"
        parent = ["--start-from", options.start_from.resolve()] if options.start_from else []
        started = time.monotonic()
        orch(folder, "init", "pairs.json", "--form-column=query", "--database", database, "--split", split, *parent)
        orch(folder, "run", "pairs.yaml", *(f"--set={setting}" for setting in options.set))
        seconds = time.monotonic() - started
        (search,) = json.loads(orch(folder, "status", "pairs", "--json"))["searches"]
        tables = [
            pq.read_table(final["predictions"]).select([ANSWER_IS_RIGHT, "confidence"]) for final in search["final"]
        ]
        result.write_text(json.dumps({"seconds": seconds, "seeds": [table.to_pylist() for table in tables]}))
    return json.loads(result.read_text())


def report(options, rows, split):
    means, confident = [], []
    for name, _ in Counter(row["db_id"] for row in rows).most_common(DATABASES):
        result = measure(options, rows, name, split)
        scores = [100 * fmean(row[ANSWER_IS_RIGHT] for row in seed) for seed in result["seeds"]]
        means.append(fmean(scores))
        confident += [(row["confidence"] or 0, row[ANSWER_IS_RIGHT]) for seed in result["seeds"] for row in seed]
        seeds = ", ".join(f"{score:.1f}" for score in scores)
        print(
            f"{split}, {name}: {seeds} on {len(result['seeds'][0])} questions, in {result['seconds']:.0f} s", flush=True
        )
    right = [is_right for confidence, is_right in confident if confidence >= CONFIDENT]
    print(f"{split}: the mean is {fmean(means):.1f}.", end=" ")
    print(
        f"Of {len(confident)} answers, {len(right)} are given at {CONFIDENT} or more. {sum(right)} of those are right."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spider", type=Path, help="the folder with Spider's dev.json and database/")
    parser.add_argument("folder", type=Path, help="where to keep the studies")
    parser.add_argument("--start-from", type=Path, metavar="MODEL", help="a folder that `orch export` wrote")
    parser.add_argument("--split", nargs="+", choices=("question", "query"), default=["question", "query"])
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    for split in options.split:
        report(options, json.loads((options.spider / "dev.json").read_text()), split)
