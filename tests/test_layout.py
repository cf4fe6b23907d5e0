"""What holds of the repository as a whole."""

import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]


def test_no_two_source_files_import_each_other():
    """Imports inside functions, and those for types alone, count too. A circle raises CycleError, which names it."""
    graph = grimp.build_graph("orchestrator", "semparse_core", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 300


def test_the_reference_of_study_keys_is_current():
    generated = subprocess.run([sys.executable, "docs/tools/study_keys.py"], cwd=ROOT, capture_output=True, text=True)
    assert generated.returncode == 0, generated.stderr
    assert generated.stdout == (ROOT / "docs" / "study-keys.md").read_text(), "run `make docs`"


def test_every_link_in_the_manual_leads_to_a_page_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("cluster/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
