"""Loads what a search learns from: a data set's examples, lexicon, database and other files."""

import hashlib
import json
import stat
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.study.datasets import Datasets
from semparse_core.base.errors import InputError
from semparse_core.corpora.catalogue import CORPORA, has_public_database
from semparse_core.corpora.loading import load_corpus, load_database
from semparse_core.data.database_locations import dialect_at, is_url
from semparse_core.data.examples import Dataset, Example, content_hash
from semparse_core.data.own_data import load_own_data
from semparse_core.data.own_data_config import OwnData
from semparse_core.data.resource_names import DATABASE, LEXICON, TOOLS
from semparse_core.data.splits import NO_EARLIER_PARTS, EarlierParts
from semparse_core.families.contract import Task
from semparse_core.runs.trial_data import TrialData
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.folder import UNCOPIED_MARK, SqlFolder, sqlite_files
from semparse_core.sql.opening import sql_database
from semparse_core.sql.sqlite_files import read_sqlite, require_columns
from semparse_core.tools.gold_check import checked_tools
from semparse_core.transforms.anonymisation import Anonymiser, lexicon_anonymiser
from semparse_core.transforms.markers import as_anonymised

MAX_RESOURCE_BYTES = 512 * 2**20


@dataclass(frozen=True)
class Inputs:
    """One data set, loaded."""

    dataset: Dataset
    hashes: dict[str, str]  # of each part and file, to tell whether the data has changed
    resources: dict[str, bytes]
    lexicon: Anonymiser | None = None
    anonymised: bool = False  # whether the files hold markers already. Each example says so too
    transforms: dict[str, bool] = field(default_factory=dict)  # those that a corpus asks for
    has_context: bool = False
    database_file: str | None = None  # or its URL, which has no password
    reads_values: bool = False  # whether a question's values are looked up in the user's database
    skip_columns: Sequence[str] = ()
    earlier_parts: EarlierParts = NO_EARLIER_PARTS
    split_seed: int | None = None  # where one file is divided by a rule, and not by the user
    private_resources: Collection[str] = ()  # the names of those whose files not everyone may read

    @property
    def reads_live_database(self) -> bool:
        """Whether runs read the user's database itself, because it is too large to copy or is not SQLite."""
        return self.resources.get(DATABASE, b"").startswith(UNCOPIED_MARK)

    def trial_data(self, train: list[Example], dev: list[Example] | None = None) -> TrialData:
        """Return the data for training on these examples outside a run, as a check or a timing does."""
        return TrialData(
            train,
            dev,
            self.lexicon,
            language=self.dataset.language,
            has_context=self.has_context,
            transforms=self.transforms,
            resources=self.resources,
            reads_values=self.reads_values,
            database_file=self.database_file,
            skip_columns=self.skip_columns,
        )

    def task(self) -> Task:
        """Return the training examples as they were read, for the checks before any trial."""
        return self.trial_data(self.dataset.train).bare_task()

    def as_anonymised(self) -> "Inputs":
        """Return a copy in which every example is flagged as holding markers already."""
        dataset = replace(
            self.dataset,
            train=as_anonymised(self.dataset.train),
            dev=as_anonymised(self.dataset.dev),
            test=as_anonymised(self.dataset.test),
            named_tests={name: as_anonymised(test) for name, test in self.dataset.named_tests.items()},
        )
        return replace(self, dataset=dataset, anonymised=True)


def load_inputs(
    datasets: Datasets,
    cache: Path,
    begun_in: Mapping[str, str] | None = None,
    needed: Collection[tuple[str, str]] = (),
    earlier_parts: Mapping[str, EarlierParts] | None = None,
) -> dict[str, Inputs]:
    """Load each data set, by name.

    `begun_in` has the language of each data set that has runs. It stands, unless the study file names another.
    A corpus's database and optional lexicon are fetched only if `needed` has the corpus's name with the resource's.
    """
    loaded = {}
    for name, entry in datasets.items():
        if entry is None:
            loaded[name] = _corpus_inputs(name, cache, needed)
        else:
            entry = entry.model_copy(update={"language": entry.language or (begun_in or {}).get(name)})
            loaded[name] = _users_inputs(entry, (earlier_parts or {}).get(name, NO_EARLIER_PARTS))
    return loaded


def _corpus_inputs(name: str, cache: Path, needed: Collection[tuple[str, str]]) -> Inputs:
    corpus = CORPORA[name]
    needs_database = (name, DATABASE) in needed and has_public_database(name)
    dataset = load_corpus(name, cache, with_entities=needs_database)
    resources = {DATABASE: load_database(name, cache)} if needs_database else {}
    # A raw corpus's lexicon is a resource, since only the trials that set training.anonymise use it.
    if corpus.lexicon and not corpus.anonymised and (name, LEXICON) in needed:
        resources[LEXICON] = json.dumps(corpus.lexicon(cache).to_json()).encode()
    hashes = _part_hashes(dataset)
    if corpus.transforms:
        hashes["transforms"] = _hash(" ".join(corpus.transforms).encode())
    inputs = Inputs(
        dataset,
        hashes,
        resources,
        lexicon=corpus.lexicon(cache) if corpus.lexicon and corpus.anonymised else None,
        # The figures of a public corpus are measured on its questions as they are spelt.
        transforms={"quantities": False} | dict.fromkeys(corpus.transforms, True),
    )
    return inputs.as_anonymised() if corpus.anonymised else inputs


def _users_inputs(entry: OwnData, earlier: EarlierParts) -> Inputs:
    dataset = load_own_data(entry, earlier)
    hashes = _part_hashes(dataset)
    lexicon = None
    if entry.lexicon:
        lexicon = lexicon_anonymiser(Path(entry.lexicon), stem=entry.stem, language=dataset.language)
        hashes["lexicon"] = _hash(json.dumps(lexicon.to_json(), sort_keys=True).encode())
    resources = {name: _read_resource(Path(path)) for name, path in entry.resources.items()}
    hashes |= {f"resources.{name}": _hash(content) for name, content in resources.items()}
    paths = dict(entry.resources)
    if tools := checked_tools(entry.tools, dataset):
        resources[TOOLS], paths[TOOLS] = tools.to_bytes(), str(entry.tools)
        hashes["tools"] = _hash(resources[TOOLS])
    if entry.database:
        if not is_url(entry.database):
            paths[DATABASE] = entry.database
        if entry.database_column:
            resources[DATABASE] = _read_databases(Path(entry.database), dataset, entry.skip_columns)
        else:
            resources[DATABASE] = _read_database(entry.database, dataset.language, entry.skip_columns)
            hashes["database"] = _hash(resources[DATABASE])
    inputs = Inputs(
        dataset,
        hashes,
        resources,
        lexicon,
        has_context=any(example.context is not None for example in dataset.train),
        database_file=str(Path(paths[DATABASE]).resolve()) if DATABASE in paths else entry.database,
        reads_values=bool(entry.database) and not entry.lexicon and not entry.database_column,
        skip_columns=entry.skip_columns,
        earlier_parts=earlier,
        split_seed=entry.split_seed if entry.file and entry.split and not entry.ids else None,
        private_resources={name for name, path in paths.items() if _is_private(Path(path))},
    )
    return inputs.as_anonymised() if entry.anonymised else inputs


def is_copied(database: str) -> bool:
    """Return whether a study keeps a copy of this file or server. Every trial holds such a copy in memory."""
    return dialect_at(database) == "sqlite" and Path(database).stat().st_size <= MAX_RESOURCE_BYTES


def _read_database(location: str, language: str, skipped: Collection[str]) -> bytes:
    """Return a copy of a small SQLite file, and of any other database only the schema."""
    database = sql_database(location, language, skipped)
    if is_copied(location):
        return read_sqlite(Path(location), skipped)
    assert isinstance(database, SqlDatabase)
    return UNCOPIED_MARK + database.engine.stored_schema()


def _read_databases(folder: Path, dataset: Dataset, skipped: Collection[str]) -> bytes:
    sql_database(folder, dataset.language)
    names = {str(example.database) for part in dataset.parts().values() for example in part}
    packed = SqlFolder(folder, skipped).packed(names, MAX_RESOURCE_BYTES)
    require_columns(sqlite_files(folder).values(), skipped)
    return packed


def _is_private(path: Path) -> bool:
    """Return whether some user of this machine is kept from reading the file, or any database in the folder."""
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
