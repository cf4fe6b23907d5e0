"""The folder that a Ray job takes to the cluster: the code, and a study with its data."""

import json
import shutil
from pathlib import Path

from orchestrator.provenance import PACKAGES, ROOT
from orchestrator.study.inputs import load_inputs
from orchestrator.study.plan import Study

MIRROR = "mirror"


def bundle_code(folder: Path) -> None:
    """A copy outside the checkout, because Ray leaves git-ignored files out of an upload without a word."""
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))


def bundle_study(folder: Path, study: Study, cache: Path) -> list[str]:
    """Returns the arguments that name the same study on the cluster. Bad data is refused here, not there."""
    load_inputs(study.datasets, cache)
    datasets: list[object] = []
    for name, own in study.listed_datasets.items():  # all, since the file's other blocks may name any
        if own is None:
            datasets.append(name)
            continue
        moved = {field: f"data/{name}/{field}/{Path(path).name}" for field, path in own.paths().items()}
        for field, path in own.paths().items():
            (folder / moved[field]).parent.mkdir(parents=True)
            if name in study.datasets:
                shutil.copyfile(path, folder / moved[field])
            else:
                (folder / moved[field]).touch()  # it must exist, but is not read
        datasets.append(own.model_dump(exclude_defaults=True) | moved)
    if cache.exists():  # so that the cluster needs no way out to the internet
        shutil.copytree(cache, folder / MIRROR)
    content = {**study.file.content, "datasets": datasets}
    (folder / "study.yaml").write_text(json.dumps(content, indent=1, default=str, ensure_ascii=False), encoding="utf-8")

    request = study.request
    options = {"name": study.name, "profile": request.profile, "trials": request.trials}
    return [
        "study.yaml",
        *(f"--{option}={value}" for option, value in options.items() if value is not None),
        *(f"--dataset={name}" for name in request.datasets),
        *(f"--variant={name}" for name in request.variants),
        *(f"--set={assignment}" for assignment in request.assignments),
    ]
