"""The public facts for the GEO corpora, and the entities that `geo` has put markers in place of."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from semparse_core.corpora.catalogue import CORPORA, RemoteFile
from semparse_core.corpora.download import fetch
from semparse_core.data.examples import Dataset
from semparse_core.logic.languages import LAMBDA
from semparse_core.transforms.anonymisation import Anonymiser
from semparse_core.transforms.anonymisation.sources import UNIMER_FILES

GEOBASE = RemoteFile(
    f"{UNIMER_FILES.removesuffix('/data')}/executions/geo/prolog/geobase.pl",
    "cfe1d62b6254ac8cae79a4c206c7e41b19e94852351caa0a17f5f335acf7086d",
)
RAW_QUESTIONS = {
    part: RemoteFile(f"{UNIMER_FILES}/geo/geo_lambda_calculus_{part}.tsv", sha256)
    for part, sha256 in {
        "train": "77643b53ab83368a8c9d6aee9457947af9ca8ff4115cdc62b24f47026a5cdbe5",
        "test": "929bfeae45f099e7bbf339e11b5d49c8c2aa3fb22ca3ffa98c8aa7265d0ba5f4",
    }.items()
}


def has_public_database(dataset: str) -> bool:
    return dataset in CORPORA and CORPORA[dataset].source == "GeoQuery" and CORPORA[dataset].language == LAMBDA


def public_database(cache: Path) -> bytes:
    return fetch(GEOBASE, cache).read_bytes()


def with_entities(dataset: Dataset, anonymiser: Anonymiser, cache: Path) -> Dataset:
    """Anonymising the raw questions again shows what each marker stood for. A row that none matches gets none."""
    parts: dict[str, Any] = {}
    for part, examples in dataset.parts().items():
        lines = fetch(RAW_QUESTIONS[part], cache).read_text().splitlines() if part in RAW_QUESTIONS else []
        waiting = defaultdict(list)
        for found in (anonymiser.anonymise(line.partition("\t")[0]) for line in lines):
            waiting[found.question].append(found.entities)
        parts[part] = [replace(one, entities=(waiting[one.question] or [{}]).pop(0)) for one in examples]
    return replace(dataset, **parts)
