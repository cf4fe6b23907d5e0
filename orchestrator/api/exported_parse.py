"""Parses questions with the model in this folder, and prints one form a line.

    pip install -r requirements.txt
    python parse.py "A question" "Another"     # or one a line on standard input

From Python, with this folder on sys.path: `from parse import load`, then `load().parse(["A question"])`.
"""

import argparse
import sys
from pathlib import Path

from semparse_core import InputError, SemanticParser, Unavailable, load_parser
from semparse_core.base.plugins import load_listed_plugins
from semparse_core.base.storage import Folder
from semparse_core.data.database_locations import trust_server
from semparse_core.parsing.replies import check_min_confidence, format_reply, reply_to
from semparse_core.parsing.storing import read_checkpoint

FOLDER = Path(__file__).resolve().parent


def load(device: str | None = None, database: str | Path | None = None) -> SemanticParser:
    if (FOLDER / "plugins").exists():
        load_listed_plugins(FOLDER / "plugins")
    # Whoever runs this folder's code trusts the folder, and so the server that its model names.
    trust_server(read_checkpoint(Folder.at(FOLDER)).manifest.database_file or "")
    return load_parser(FOLDER, device=device, database=database)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    arguments.add_argument("questions", nargs="*")
    arguments.add_argument("--context", help="for every question, where the model was trained with a context")
    arguments.add_argument("--n-best", type=int, metavar="N", help="print N candidates, with their scores")
    arguments.add_argument("--min-confidence", type=float, metavar="P", help="leave out less likely candidates")
    arguments.add_argument("--database", metavar="FILE|URL", help="the database, if not the one of its training")
    arguments.add_argument("--answer", action="store_true", help="run each form, and print its answer in its place")
    arguments.add_argument("--json", action="store_true", help="print a JSON object a line, with confidences")
    try:
        _reply(arguments.parse_args())
    except InputError as error:
        arguments.exit(2, f"Error: {error}\n")
    except Unavailable as error:
        arguments.exit(1, f"Error: {error}. Try again later.\n")


def _reply(given: argparse.Namespace) -> None:
    parser = load(database=given.database)
    check_min_confidence(parser, given.min_confidence)
    if given.answer and parser.database is None:
        raise InputError("Answers need a database. Give one: --database FILE_OR_URL.")
    questions = given.questions or [line.strip() for line in sys.stdin]
    contexts = None if given.context is None else [given.context] * len(questions)
    parses = parser.parse(questions, n_best=1 if given.n_best is None else given.n_best, contexts=contexts)
    for question, found in zip(questions, parses, strict=True):
        reply = reply_to(question, found, given.min_confidence, parser.database if given.answer else None)
        text, messages = format_reply(reply, given.json, as_list=bool(given.n_best))
        print(text)
        for message in messages:
            print(message, file=sys.stderr)


if __name__ == "__main__":
    main()
