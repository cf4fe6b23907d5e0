"""Parses questions with the model in this folder, and prints one form a line.

    pip install -r requirements.txt
    python parse.py "A question" "Another"     # or one a line on standard input

From Python, with this folder on sys.path: `from parse import load`, then `load().parse(["A question"])`.
"""

import argparse
import sys
from pathlib import Path

from semparse_core import InputError, SemanticParser, load_parser
from semparse_core.base.plugins import load_listed_plugins
from semparse_core.data.readers.source import printable

FOLDER = Path(__file__).resolve().parent


def load(device: str | None = None) -> SemanticParser:
    if (FOLDER / "plugins").exists():
        load_listed_plugins(FOLDER / "plugins")
    return load_parser(FOLDER, device=device)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    arguments.add_argument("questions", nargs="*")
    arguments.add_argument("--context", help="for every question, where the model was trained with a context")
    given = arguments.parse_args()
    questions = given.questions or [line.strip() for line in sys.stdin]
    try:
        parses = load().parse(questions, contexts=None if given.context is None else [given.context] * len(questions))
    except InputError as error:
        arguments.exit(2, f"Error: {error}\n")
    for candidates in parses:
        print(printable(candidates[0].form) if candidates else "")


if __name__ == "__main__":
    main()
