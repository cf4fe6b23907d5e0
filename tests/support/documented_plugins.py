"""The files that docs/new-family.md tells a user to save."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "new-family.md"
NAMES = (
    *("gated.py", "idea.yaml", "commands.sh", "output.txt", "focal.py", "signs.py", "alibi.py"),
    *("nearest.py", "recall.py", "mine.yaml", "test_nearest.py", "bag.py", "short.py"),
)


def save_documented_files(folder):
    for name, block in zip(NAMES, re.findall(r"```\w+\n(.*?)```", PAGE.read_text(), re.DOTALL), strict=True):
        (Path(folder) / name).write_text(block)
