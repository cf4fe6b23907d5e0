"""Finds the statistics and defects of a data set, for `orch data check`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple

from semparse_core.data.duplicates import masked_form, question_key
from semparse_core.data.examples import Dataset, Example, pairs
from semparse_core.data.notation import Notation, learn_notation
from semparse_core.data.words import question_words
from semparse_core.logic.languages import LANGUAGES, Language, is_sql

_SAMPLES = 3
_MOST_FOR_NOTATION = 5000
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_STRING = re.compile(r""""[^"]*"|(?<!\w)'[^']*'""")


@dataclass(frozen=True)
class Finding:
    """How many rows have some property, with a sample of them."""

    count: int
    questions: list[str]  # the first few, to find the rows by


@dataclass(frozen=True)
class Lengths:
    median: float
    max: int


@dataclass(frozen=True)
class PartReport:
    """The statistics and defects of one part."""

    examples: int
    question_length: Lengths
    form_length: Lengths
    question_vocabulary: int
    form_vocabulary: int
    trees: int  # forms to which tree matching applies
    malformed: Finding
    duplicates: Finding  # rows that repeat an earlier one
    conflicts: Finding  # questions with more than one form


@dataclass(frozen=True)
class Overlap:
    """How the rows of dev or test compare with train."""

    questions_in_train: Finding
    forms_in_train: Finding
    templates_in_train: Finding  # the form, but for its values
    pairs_in_train: Finding
    conflicts_with_train: Finding
    unseen_tokens: Finding  # the form has a token that no training form has
    uncopyable_tokens: Finding  # ... and that the question does not have either
    unreachable_share: float
    unreachable_share_with_copy: float


@dataclass(frozen=True)
class DataCheck:
    """All that `orch data check` reports."""

    parts: dict[str, PartReport]
    overlap: dict[str, Overlap]
    language: str
    sample: dict[str, str]  # the first example, as it was read


class _Example(NamedTuple):
    """An example, with all that the checks need to know of it."""

    question: str
    form: str
    words: list[str]
    tokens: list[str]
    written: list[str]  # the tokens that a model would write
    is_tree: bool
    question_key: str
    form_key: str
    template_key: str


Track = Callable[[Sequence[Any], str], Iterable[Any]]  # goes through items, and may show how far the named step is


def inspect_dataset(dataset: Dataset, track: Track = lambda items, _: items) -> DataCheck:
    """Check each part that has examples, and compare the others with train."""
    train = pairs(dataset.train)
    notation = learn_notation(train[:: 1 + len(train) // _MOST_FOR_NOTATION], dataset.language)
    pairs_by_part = {name: pairs(examples) for name, examples in dataset.parts().items() if examples}
    distinct = list(dict.fromkeys(pair for part in pairs_by_part.values() for pair in part))
    analysed = _analyse(distinct, dataset.language, notation, track, compares_parts=len(pairs_by_part) > 1)
    parts = {name: [analysed[pair] for pair in part] for name, part in pairs_by_part.items()}
    first_question, first_form = train[0]
    return DataCheck(
        parts={name: _part_report(examples, dataset.language) for name, examples in parts.items()},
        overlap={
            name: _overlap(examples, parts["train"], notation) for name, examples in parts.items() if name != "train"
        },
        language=dataset.language,
        sample={"question": first_question, "form": first_form},
    )


def _analyse(
    distinct: list[tuple[str, str]], language: str, notation: Notation, track: Track, compares_parts: bool
) -> dict[tuple[str, str], _Example]:
    """Analyse each pair of question and form. Templates and a model's tokens are needed only to compare parts."""
    rules = LANGUAGES[language]
    form_keys = _keys([form for _, form in distinct], rules, rules.key, track, "Comparing forms")
    templates = {}
    if compares_parts:
        masked = {pair: masked_form(pair[0], pair[1], language) for pair in track(distinct, "Finding values")}
        template_keys = _keys(masked.values(), rules, rules.template, track, "Comparing templates")
        templates = {pair: template_keys[form] for pair, form in masked.items()}

    def is_tree(form: str) -> bool:
        if is_sql(language):
            return rules.is_well_formed(form)
        return isinstance(rules.canonical(form, renamed=True), tuple)

    return {
        (question, form): _Example(
            question,
            form,
            words=question_words(question),
            tokens=rules.tokens(form),
            written=notation.tokens(form, question) if compares_parts else [],
            is_tree=is_tree(form),
            question_key=question_key(question),
            form_key=form_keys[form],
            template_key=templates.get((question, form), ""),
        )
        for question, form in track(distinct, "Checking examples")
    }


def vocabulary_sizes(examples: list[Example]) -> tuple[int, int]:
    """Count the different words and form tokens. They are split at white space alone, as papers count them."""
    words, tokens = set(), set()
    for question, form in pairs(examples):
        words.update(question.split())
        tokens.update(form.split())
    return len(words), len(tokens)


def _keys(forms: Iterable[str], rules: Language, key: Callable[[str], str], track: Track, step: str) -> dict[str, str]:
    """Give each form a key that is equal where `key` is.

    `key` may be slow, so it is called only for forms that share their fingerprint with another.
    """
    fingerprints = {form: rules.fingerprint(form) for form in dict.fromkeys(forms)}
    counts = Counter(fingerprints.values())
    doubtful = [form for form, fingerprint in fingerprints.items() if counts[fingerprint] > 1]
    return {form: form for form in fingerprints} | {form: key(form) for form in track(doubtful, step)}


def _part_report(examples: Sequence[_Example], language: str) -> PartReport:
    is_tree = [example.is_tree for example in examples]
    trees_expected = is_sql(language) or (language != "tokens" and 2 * sum(is_tree) > len(examples))
    by_question: dict[str, dict[str, _Example]] = defaultdict(dict)
    duplicates = []
    for example in examples:
        first_alike = by_question[example.question_key].setdefault(example.form_key, example)
        if first_alike is not example:
            duplicates.append(example)
    return PartReport(
        examples=len(examples),
        question_length=_lengths([len(example.words) for example in examples]),
        form_length=_lengths([len(example.tokens) for example in examples]),
        question_vocabulary=len({word.lower() for example in examples for word in example.words}),
        form_vocabulary=len({token for example in examples for token in example.tokens}),
        trees=sum(is_tree),
        malformed=_finding(example for example in examples if _is_malformed(example, trees_expected)),
        duplicates=_finding(duplicates),
        conflicts=_finding(next(iter(found.values())) for found in by_question.values() if len(found) > 1),
    )


def _is_malformed(example: _Example, trees_expected: bool) -> bool:
    """Tell whether a form lacks the tree that is expected of it, or else has brackets that do not match."""
    if trees_expected:
        return not example.is_tree and len(example.tokens) > 1
    awaited = []
    for character in _STRING.sub("", example.form):
        if character in _CLOSERS:
            awaited.append(_CLOSERS[character])
        elif character in ")]}" and (not awaited or awaited.pop() != character):
            return True
    return bool(awaited)


def _overlap(examples: Sequence[_Example], train: Sequence[_Example], notation: Notation) -> Overlap:
    questions = {example.question_key for example in train}
    forms = {example.form_key for example in train}
    templates = {example.template_key for example in train}
    seen_pairs = {(example.question_key, example.form_key) for example in train}
    tokens = {token for example in train for token in example.written}

    def is_seen_pair(example: _Example) -> bool:
        return (example.question_key, example.form_key) in seen_pairs

    def can_write(example: _Example) -> bool:
        return tokens.issuperset(example.written)

    def can_copy(example: _Example) -> bool:
        copyable = {notation.copied(word, tokens) for word in notation.words(example.question)}
        return set(example.written) - tokens <= copyable

    asked = [example for example in examples if example.question_key in questions]
    return Overlap(
        questions_in_train=_finding(asked),
        forms_in_train=_finding(example for example in examples if example.form_key in forms),
        templates_in_train=_finding(
            example for example in examples if example.template_key in templates or example.form_key in forms
        ),
        pairs_in_train=_finding(filter(is_seen_pair, asked)),
        conflicts_with_train=_finding(example for example in asked if not is_seen_pair(example)),
        unseen_tokens=_finding(example for example in examples if not can_write(example)),
        uncopyable_tokens=_finding(example for example in examples if not can_copy(example)),
        unreachable_share=(len(examples) - _most_right(filter(can_write, examples))) / len(examples),
        unreachable_share_with_copy=(len(examples) - _most_right(filter(can_copy, examples))) / len(examples),
    )


def _most_right(examples: Iterable[_Example]) -> int:
    """Count the most rows that a parser could get right: of a question's conflicting forms, only the commonest."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for example in examples:
        votes[example.question][example.form_key] += 1
    return sum(max(counts.values()) for counts in votes.values())


def _lengths(lengths: Sequence[int]) -> Lengths:
    return Lengths(median(lengths), max(lengths))


def _finding(examples: Iterable[_Example]) -> Finding:
    questions = [example.question for example in examples]
    return Finding(len(questions), list(dict.fromkeys(questions))[:_SAMPLES])
