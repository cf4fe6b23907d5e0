"""Loads a user's own data set: reads its files, finds its language, and divides it into parts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from semparse_core.base.errors import InputError, suggest
from semparse_core.data.database_locations import dialect_at
from semparse_core.data.declined_lines import with_declined_lines
from semparse_core.data.examples import Dataset, Example, Split, forms, with_like_contexts
from semparse_core.data.file_sets import listed_files, with_listed_files
from semparse_core.data.own_data_config import Files, OwnData, ParallelFiles, Part
from semparse_core.data.readers import Columns, read_file, read_parallel_files
from semparse_core.data.readers.rows import check_size, tidied_form
from semparse_core.data.readers.source import Fault, reading
from semparse_core.data.readers.text2sql import OWN_SPLITS
from semparse_core.data.splits import NO_EARLIER_PARTS, EarlierParts, split_examples
from semparse_core.data.splits.listed_parts import divided_by_ids
from semparse_core.logic.languages import JSON, LANGUAGES, is_sql, language_of_dialect
from semparse_core.logic.languages.proposal import proposed_language
from semparse_core.logic.tree import subtrees

_USUAL_COLUMNS = Columns()
_LanguageOf = Callable[[Sequence[str]], str]  # from the forms to their language


def load_own_data(config: OwnData, earlier: EarlierParts = NO_EARLIER_PARTS) -> Dataset:
    """Load a data set. If it states no `language`, it gets the one that its training forms suggest."""
    config = with_listed_files(config, Path())
    columns = Columns(
        config.question_column,
        config.form_column,
        config.context_column,
        config.slice_column,
        config.database_column,
        config.id_column,
    )
    language_of = partial(_language, JSON if config.tools else config.language, config.database)
    if config.ids:
        dataset = _in_language(divided_by_ids(_read_all(config.file, columns), config.ids), language_of)
    elif config.file is not None and config.split is not None:
        dataset = _split(config.file, columns, config.split, config.split_seed, language_of, earlier)
    else:
        dataset = _in_language(_given_parts(config, columns), language_of)
    _require_heads(dataset)
    dataset = earlier.kept_in(replace(dataset, split=config.split or dataset.split))
    if config.decline:
        dataset = with_declined_lines(dataset, Path(config.decline), config.question_column)
    train, dev = with_like_contexts(dataset.train, dataset.dev), with_like_contexts(dataset.dev, dataset.train)
    return replace(dataset, train=_without_slices(train), dev=_without_slices(dev))


def _require_heads(dataset: Dataset) -> None:
    """Raise InputError if the language names an unordered head that no form has, since it is probably misspelt."""
    language = LANGUAGES[dataset.language]
    if not language.unordered_heads:
        return
    trees = (language.tree(language.tokens(form)) for part in dataset.parts().values() for form in forms(part))
    heads = {str(node[0]) for tree in trees for node in subtrees(tree or "")}
    for head in sorted(language.unordered_heads - heads):
        raise InputError(f"The language names {head} as unordered, and no form has that head. {suggest(head, heads)}")


def _given_parts(config: OwnData, columns: Columns) -> Dataset:
    """Read a data set whose parts each have their own files. Only its test files need the slice column."""
    training_columns = replace(columns, slice=None) if config.test else columns
    train = _read_all(config.train, training_columns)
    if isinstance(config.test, dict):
        named_tests = {name: _read_all(files, columns) for name, files in config.test.items()}
        test = next(iter(named_tests.values()))
    else:
        named_tests = {}
        test = _read_all(config.test, columns)
    dataset = Dataset(train, _read_all(config.dev, training_columns), test, named_tests)

    training_databases = {example.database for example in train}
    if config.database_column and test and training_databases.isdisjoint(example.database for example in test):
        return replace(dataset, split="database")  # so that what is held out for dev is as new as test
    return dataset


def read_examples(
    path: Path,
    columns: Columns = _USUAL_COLUMNS,
    language: str | None = None,
    split: Split | None = None,
    part: Part | None = None,
    database: str | None = None,
) -> tuple[list[Example], str]:
    """Read one file or folder, and return its examples and their language.

    Given `split`, it reads one `part` of a text2sql-data file. Of a folder that has parts, it reads test by default.
    """
    if split is None:
        if part and not path.is_dir():
            raise InputError(f"{path}: a part belongs to a split. Add --split question or --split query.")
        examples = _read_all(listed_files(str(path), Path(), part or "test"), columns)
        language = _language(language, database, forms(examples))
        return _tidied(examples, language), language
    dataset = read_file(path, columns, split) if split in OWN_SPLITS else None
    if not isinstance(dataset, Dataset):
        raise InputError(
            f"{path}: only text2sql-data files have splits of their own (question, query). Leave out --split."
        )
    chosen = dataset.parts()[part or "test"]
    if not chosen:
        raise InputError(f"{path}: its {split} split has no {part or 'test'} examples. Choose another part.")
    language = _language(language, database, forms(chosen))
    return _tidied(chosen, language), language


def read_questions(path: Path, columns: Columns) -> list[Example]:
    """Read the questions of a file or folder, whose forms may be empty or absent."""
    return _read_all(listed_files(str(path), Path(), "test"), replace(columns, reads_forms=False))


def _split(
    files: Files, columns: Columns, split: Split, seed: int, language_of: _LanguageOf, earlier: EarlierParts
) -> Dataset:
    """Return a text2sql-data file's own split, or make a seeded split of any other files."""
    first, *others = listed_files(files, Path())
    files_split = split if split in OWN_SPLITS else None
    single_file = read_file(Path(first), columns, files_split) if isinstance(first, str) and not others else None
    with reading(_question_file(first)):
        if isinstance(single_file, Dataset):
            if not single_file.train:
                raise Fault(f"its {split} split has no train examples. Mark some as `train`.")
            return _in_language(replace(single_file, split=split), language_of)
        examples = _read_all(files, columns) if single_file is None else single_file
        # The forms are sorted, since the order of the rows must not decide the split.
        language = language_of(sorted(forms(examples)))
        examples = _tidied(examples, language)
        try:
            return split_examples(examples, split, seed, language, earlier)
        except InputError as error:
            raise Fault(str(error)) from None


def _read_all(files: Files | None, columns: Columns) -> list[Example]:
    """Read the examples of several files, one after another."""
    if files is None:
        return []
    examples: list[Example] = []
    for entry in listed_files(files, Path()):
        path = _question_file(entry)
        with reading(path):
            if isinstance(entry, ParallelFiles):
                if columns.context or columns.slice or columns.database or columns.id:
                    raise Fault("parallel files have no further columns. Join them into one CSV file.")
                examples += read_parallel_files(path, Path(entry.forms))
            else:
                found = read_file(path, columns)
                assert not isinstance(found, Dataset)  # no split was asked for
                examples += found
            check_size(len(examples), sum(len(example.text) + len(example.form) for example in examples))
    return with_like_contexts(examples)


def _question_file(entry: str | ParallelFiles) -> Path:
    return Path(entry if isinstance(entry, str) else entry.questions)


def _without_slices(examples: list[Example]) -> list[Example]:
    return [replace(example, slice=None) for example in examples]


def _language(stated: str | None, database: str | None, its_forms: Sequence[str]) -> str:
    """Return the stated language, or else the one that the forms suggest. SQL takes the dialect of its database."""
    language = stated or proposed_language(its_forms)
    follows_database = language == "sql" or (is_sql(language) and not stated)
    return language_of_dialect(dialect_at(database)) if database and follows_database else language


def _in_language(dataset: Dataset, language_of: _LanguageOf) -> Dataset:
    """Set the data set's language, and tidy its forms accordingly."""
    language = language_of(forms(dataset.train))
    train, dev, test = (_tidied(part, language) for part in (dataset.train, dataset.dev, dataset.test))
    tests = {name: _tidied(part, language) for name, part in dataset.named_tests.items()}
    return Dataset(train, dev, test, tests, language, dataset.split)


def _tidied(examples: list[Example], language: str) -> list[Example]:
    return [replace(example, form=tidied_form(example.form, language)) for example in examples]
