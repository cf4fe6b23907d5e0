"""Loads a user's own data set, in its language."""

from dataclasses import replace
from pathlib import Path

from semparse_core.base.errors import InputError
from semparse_core.data.examples import Dataset, Example, Split, forms
from semparse_core.data.file_sets import listed_files, with_listed_files
from semparse_core.data.own_data_config import Files, OwnData, ParallelFiles, Part
from semparse_core.data.readers import Columns, read_file, read_parallel_files
from semparse_core.data.readers.rows import check_size, tidied_form
from semparse_core.data.readers.source import Fault, reading
from semparse_core.data.readers.text2sql import OWN_SPLITS
from semparse_core.data.splits import NO_EARLIER_PARTS, EarlierParts, split_examples
from semparse_core.data.splits.listed_parts import divided_by_ids
from semparse_core.logic.languages.proposal import proposed_language

_USUAL_COLUMNS = Columns()


def load_own_data(config: OwnData, earlier: EarlierParts = NO_EARLIER_PARTS) -> Dataset:
    """Without a `language`, the one that the training forms suggest."""
    config = with_listed_files(config, Path())
    columns = Columns(
        config.question_column,
        config.form_column,
        config.context_column,
        config.slice_column,
        config.database_column,
        config.id_column,
    )
    if config.ids:
        dataset = _in_language(divided_by_ids(_joined(config.file, columns), config.ids), config.language)
    elif config.file is not None and config.split is not None:
        dataset = _split(config.file, columns, config.split, config.split_seed, config.language, earlier)
    else:
        unsliced = replace(columns, slice=None) if config.test else columns
        train = _joined(config.train, unsliced)
        named = config.test if isinstance(config.test, dict) else {}
        tests = {name: _joined(files, columns) for name, files in named.items()}
        test = next(iter(tests.values())) if isinstance(config.test, dict) else _joined(config.test, columns)
        dataset = _in_language(Dataset(train, _joined(config.dev, unsliced), test, tests), config.language)
        trained_on = {one.database for one in train}
        if config.database_column and dataset.test and trained_on.isdisjoint(one.database for one in dataset.test):
            dataset = replace(dataset, split="database")  # so that what is held out for dev is as new as test
    dataset = earlier.kept_in(replace(dataset, split=config.split or dataset.split))
    return replace(dataset, train=_without_slices(dataset.train), dev=_without_slices(dataset.dev))


def read_examples(
    path: Path,
    columns: Columns = _USUAL_COLUMNS,
    language: str | None = None,
    split: Split | None = None,
    part: Part | None = None,
) -> tuple[list[Example], str]:
    """With their language. Given `split`, one `part` of a text2sql-data file; of a folder with parts, test."""
    if split is None:
        if part and not path.is_dir():
            raise InputError(f"{path}: a part belongs to a split. Add --split question or --split query.")
        examples = _joined(listed_files(str(path), Path(), part or "test"), columns)
        language = language or proposed_language(forms(examples))
        return _tidied(examples, language), language
    dataset = read_file(path, columns, split) if split in OWN_SPLITS else None
    if not isinstance(dataset, Dataset):
        raise InputError(
            f"{path}: only text2sql-data files have splits of their own (question, query). Leave out --split."
        )
    chosen = dataset.parts()[part or "test"]
    if not len(chosen):
        raise InputError(f"{path}: its {split} split has no {part or 'test'} examples. Choose another part.")
    language = language or proposed_language(forms(chosen))
    return _tidied(chosen, language), language


def _split(
    files: Files, columns: Columns, split: Split, seed: int, language: str | None, earlier: EarlierParts
) -> Dataset:
    """A text2sql-data file's own split, or a seeded split of any other files."""
    first, *others = listed_files(files, Path())
    own_split = split if split in OWN_SPLITS else None
    lone = read_file(Path(first), columns, own_split) if isinstance(first, str) and not others else None
    with reading(Path(first if isinstance(first, str) else first.questions)):
        if isinstance(lone, Dataset):
            if not len(lone.train):
                raise Fault(f"its {split} split has no train examples. Mark some as `train`.")
            return _in_language(replace(lone, split=split), language)
        examples = _joined(files, columns) if lone is None else lone
        # Of the sorted forms, since the order of the rows must not decide the split.
        language = language or proposed_language(sorted(forms(examples)))
        examples = _tidied(examples, language)
        try:
            return split_examples(examples, split, seed, language, earlier)
        except InputError as error:
            raise Fault(str(error)) from None


def _joined(files: Files | None, columns: Columns) -> list[Example]:
    examples: list[Example] = []
    for entry in [] if files is None else listed_files(files, Path()):
        path = Path(entry if isinstance(entry, str) else entry.questions)
        with reading(path):
            if isinstance(entry, ParallelFiles) and (
                columns.context or columns.slice or columns.database or columns.id
            ):
                raise Fault("parallel files have no further columns. Join them into one CSV file.")
            found = read_file(path, columns) if isinstance(entry, str) else read_parallel_files(path, Path(entry.forms))
            assert not isinstance(found, Dataset)  # no split was asked for
            examples += found
            check_size(len(examples), sum(len(one.text) + len(one.form) for one in examples))
    return examples


def _without_slices(examples: list[Example]) -> list[Example]:
    return [replace(example, slice=None) for example in examples]


def _in_language(dataset: Dataset, language: str | None) -> Dataset:
    language = language or proposed_language(forms(dataset.train))
    train, dev, test = (_tidied(part, language) for part in (dataset.train, dataset.dev, dataset.test))
    tests = {name: _tidied(part, language) for name, part in dataset.named_tests.items()}
    return Dataset(train, dev, test, tests, language, dataset.split)


def _tidied(examples: list[Example], language: str) -> list[Example]:
    return [replace(example, form=tidied_form(example.form, language)) for example in examples]
