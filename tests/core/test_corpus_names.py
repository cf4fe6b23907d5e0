"""What is known of a corpus stays in its folder, and is loaded only when it is needed."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from semparse_core.corpora.catalogue import CORPORA

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "semparse_core" / "corpora"
IN_A_CORPUS = re.compile(r"semparse_core\.corpora\.(geo|atis|cogs|demo)\b")
NAMES = {name for name in CORPORA if IN_A_CORPUS.match(CORPORA.module_of(name))} | {"GeoQuery", "ATIS", "COGS"}
# `cogs` is also the name of a language, which users' own data may have. These files list languages.
NAMING_THE_LANGUAGE = {"semparse_core/logic/languages/proposal.py", "orchestrator/study/recipe.py"}


def corpus_references(source):
    """Imports from a corpus's folder, and strings that are a corpus's name or point into its folder.

    A registry's table may have an entry such as {"cogs": "semparse_core.corpora.cogs.language"}, by which it loads
    a part when that is first asked for.
    """
    nodes = list(ast.walk(ast.parse(source)))
    in_tables = set()
    for table in (node for node in nodes if isinstance(node, ast.Dict)):
        for key, value in zip(table.keys, table.values, strict=True):
            if isinstance(value, ast.Constant) and IN_A_CORPUS.match(str(value.value)):
                in_tables |= {key, value}
    texts = []
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            texts += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            texts += [alias.name for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in in_tables:
            texts.append(node.value)
    return {text for text in texts if text in NAMES or IN_A_CORPUS.match(text)}


@pytest.mark.parametrize(
    "source",
    [
        'if dataset == "demo": pass',
        "from semparse_core.corpora import geo",
        "import semparse_core.corpora.atis.lexicon",
    ],
)
def test_a_reference_to_a_corpus_is_noticed(source):
    assert corpus_references(source)


def test_no_code_outside_corpora_names_one():
    found = {}
    for path in (*ROOT.glob("semparse_core/**/*.py"), *ROOT.glob("orchestrator/**/*.py")):
        name = path.relative_to(ROOT).as_posix()
        allowed = {"cogs"} if name in NAMING_THE_LANGUAGE else set()
        if not path.is_relative_to(FOLDER) and (references := corpus_references(path.read_text()) - allowed):
            found[name] = references
    assert not found


def test_help_and_reading_a_study_file_load_no_corpus(tmp_path):
    (tmp_path / "study.yaml").write_text("datasets: [geo, atis, cogs]\n")
    program = (
        "import sys, orchestrator.cli.main\n"
        "assert not {'pyarrow', 'numpy', 'sqlglot', 'pooch'} & sys.modules.keys()\n"
        "from orchestrator.study.planner import Request, StudyPlanner\n"
        "StudyPlanner(Request('study.yaml'))\n"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=tmp_path).split()
    assert not {"torch", "pooch"}.intersection(modules)
    assert not [module for module in modules if IN_A_CORPUS.match(module) and module.endswith((".corpus", ".lexicon"))]
