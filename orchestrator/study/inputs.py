"""Loads what a search learns from."""

import hashlib
import json
import stat
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.study.datasets import Datasets
from semparse_core.base.errors import InputError
from semparse_core.corpora.catalogue import CORPORA
from semparse_core.corpora.databases import sql_database
from semparse_core.corpora.geo.facts import has_public_database, public_database, with_entities
from semparse_core.corpora.loading import load_corpus
from semparse_core.data.examples import Dataset, content_hash
from semparse_core.data.own_data import load_own_data
from semparse_core.data.own_data_config import OwnData
from semparse_core.data.resource_names import DATABASE, LEXICON
from semparse_core.data.splits import NO_EARLIER_PARTS, EarlierParts
from semparse_core.families.contract import Task
from semparse_core.runs.trial_data import TrialData
from semparse_core.sql.folder import SqlFolder, sqlite_files
from semparse_core.sql.sqlite_files import read_sqlite, require_columns
from semparse_core.transforms.anonymisation import (
    Anonymiser,
    corpus_anonymiser,
    lexicon_anonymiser,
    raw_corpus_anonymiser,
)

MAX_RESOURCE_BYTES = 512 * 2**20


@dataclass(frozen=True)
class Inputs:
    dataset: Dataset
    anonymiser: Anonymiser | None
    anonymised: bool  # whether the examples come that way
    resources: dict[str, bytes]
    hashes: dict[str, str]
    has_context: bool = False
    database_file: str | None = None
    reads_values: bool = False  # whether a question's values are looked up in the user's database
    skip_columns: Sequence[str] = ()
    earlier_parts: EarlierParts = NO_EARLIER_PARTS
    split_seed: int | None = None  # where one file is divided by a rule, and not by the user
    private_resources: Collection[str] = ()  # the names of those whose files not everyone may read

    def task(self) -> Task:
        """For checks before any trial. The examples are not anonymised."""
        return TrialData(self.dataset.train, None, resources=self.resources, language=self.dataset.language).bare_task()


def load_inputs(
    datasets: Datasets,
    cache: Path,
    begun_in: Mapping[str, str] | None = None,
    needed: Collection[tuple[str, str]] = (),
    earlier_parts: Mapping[str, EarlierParts] | None = None,
) -> dict[str, Inputs]:
    """`begun_in` has the language of each data set that has runs. It stands, unless the study file names one.

    A corpus's database and lexicon are fetched only where they are `needed`.
    """
    loaded = {}
    for name, own in datasets.items():
        if own is None:
            loaded[name] = _corpus_inputs(name, cache, needed)
        else:
            own = own.model_copy(update={"language": own.language or (begun_in or {}).get(name)})
            loaded[name] = _own_inputs(own, (earlier_parts or {}).get(name, NO_EARLIER_PARTS))
    return loaded


def _corpus_inputs(name: str, cache: Path, needed: Collection[tuple[str, str]]) -> Inputs:
    is_answered = (name, DATABASE) in needed and has_public_database(name)
    dataset, anonymiser = load_corpus(name, cache), corpus_anonymiser(name, cache)
    if is_answered and anonymiser:
        dataset = with_entities(dataset, anonymiser, cache)
    resources = {DATABASE: public_database(cache)} if is_answered else {}
    if (name, LEXICON) in needed and (optional := raw_corpus_anonymiser(name, cache)):
        resources[LEXICON] = json.dumps(optional.to_json()).encode()
    return Inputs(dataset, anonymiser, CORPORA[name].anonymised, resources, _part_hashes(dataset))


def _own_inputs(own: OwnData, earlier: EarlierParts) -> Inputs:
    dataset, anonymiser = load_own_data(own, earlier), None
    hashes = _part_hashes(dataset)
    if own.lexicon:
        anonymiser = lexicon_anonymiser(Path(own.lexicon), stem=own.stem, language=dataset.language)
        hashes["lexicon"] = _hash(json.dumps(anonymiser.to_json(), sort_keys=True).encode())
    resources = {name: _read_resource(Path(path)) for name, path in own.resources.items()}
    hashes |= {f"resources.{name}": _hash(content) for name, content in resources.items()}
    if own.database and own.database_column:
        resources[DATABASE] = _read_databases(Path(own.database), dataset, own.skip_columns)
    elif own.database:
        resources[DATABASE] = _read_database(Path(own.database), dataset.language, own.skip_columns)
        hashes["database"] = _hash(resources[DATABASE])
    sources = {**own.resources, **({DATABASE: own.database} if own.database else {})}
    return Inputs(
        dataset,
        anonymiser,
        own.anonymised,
        resources,
        hashes,
        own.context_column is not None,
        own.database and str(Path(own.database).resolve()),
        reads_values=bool(own.database) and not own.lexicon and not own.database_column,
        skip_columns=own.skip_columns,
        earlier_parts=earlier,
        split_seed=own.split_seed if own.file and own.split and not own.ids else None,
        private_resources={name for name, path in sources.items() if _is_private(Path(path))},
    )


def _read_database(path: Path, language: str, skipped: Collection[str]) -> bytes:
    sql_database(path, language)
    if path.stat().st_size > MAX_RESOURCE_BYTES:
        raise InputError(
            f"{path} is over the {MAX_RESOURCE_BYTES // 2**20} MiB limit of a database, which every trial holds in "
            "memory. Give a copy with fewer rows."
        )
    require_columns([path], skipped)
    return read_sqlite(path, skipped)


def _read_databases(folder: Path, dataset: Dataset, skipped: Collection[str]) -> bytes:
    sql_database(folder, dataset.language)
    names = {str(example.database) for part in dataset.parts().values() for example in part}
    packed = SqlFolder(folder, skipped).packed(names, MAX_RESOURCE_BYTES)
    require_columns(sqlite_files(folder).values(), skipped)
    return packed


def _is_private(path: Path) -> bool:
    """Whether some user of this machine is kept from reading the file, or any database in the folder."""
    for file in sqlite_files(path).values() if path.is_dir() else [path]:
        if not file.stat().st_mode & stat.S_IROTH:
            return True
        if not all(folder.stat().st_mode & stat.S_IXOTH for folder in file.resolve().parents):
            return True
    return False


def _read_resource(path: Path) -> bytes:
    if path.stat().st_size > MAX_RESOURCE_BYTES:
        raise InputError(
            f"{path} is over the {MAX_RESOURCE_BYTES // 2**20} MiB limit of a resource, which every trial holds in "
            "memory. Give the family a setting for its path instead."
        )
    return path.read_bytes()


def _part_hashes(dataset: Dataset) -> dict[str, str]:
    return {part: content_hash(examples) for part, examples in dataset.parts().items()}


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
