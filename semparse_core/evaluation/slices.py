"""Divides a test set into slices that are hard for different reasons."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

from semparse_core.data.duplicates import template_key
from semparse_core.data.words import question_words
from semparse_core.evaluation.calls import call_scores
from semparse_core.evaluation.metrics import ACCURACY, Prediction, measure
from semparse_core.evaluation.shapes import shape_counts, shape_of
from semparse_core.logic.languages import JSON, LAMBDA, LANGUAGES, is_sql

Examples = Sequence[tuple[str, str]]
Slices = dict[str, list[int]]


def slices(test: Examples, train: Examples | None, repaired: Collection[int] = (), language: str = LAMBDA) -> Slices:
    """Return the rows of `test` in each slice that has any. Without `train`, the slices that need it are left out."""
    form_lengths = [sum(token not in ("(", ")") for token in LANGUAGES[language].tokens(form)) for _, form in test]
    members = {
        "all": [True] * len(test),
        **(_by_novelty(test, train, language) if train is not None else {}),
        **_by_length([len(question_words(question)) for question, _ in test], "question of {} words"),
        **_by_length(form_lengths, "form of {} tokens"),
        "short form (at most 2 tokens)": [length <= 2 for length in form_lengths],
        "gold needed bracket repair": [row in repaired for row in range(len(test))],
    }
    found = {name: [row for row, inside in enumerate(flags) if inside] for name, flags in members.items() if any(flags)}
    levels = hardness_slices([form for _, form in test], language)
    return found | {f"hardness: {level}": rows for level, rows in levels.items()}


def hardness_slices(forms: Sequence[str], language: str) -> Slices:
    """Return the rows at each of Spider's levels of hardness that has any. Only SQL has levels."""
    if not is_sql(language):
        return {}
    from semparse_core.evaluation.hardness import LEVELS, hardness  # sqlglot is slow to import

    levels = [hardness(form, language) for form in forms]
    rows = {level: [row for row, found in enumerate(levels) if found == level] for level in LEVELS}
    return {level: rows[level] for level in LEVELS if rows[level]}


def category_slices(categories: Sequence[str]) -> Slices:
    """Return the rows in each category of a user's `slice_column`."""
    found: Slices = {}
    for row, category in enumerate(categories):
        found.setdefault(category or "(none)", []).append(row)
    return dict(sorted(found.items()))


def scores_by_slice(
    categories: Sequence[str] | None, predictions: Sequence[Prediction], further_metrics: Sequence[str]
) -> dict[str, Any]:
    """Return what a `slice_column`, SQL's levels of hardness and JSON's parts add to a command's scores."""
    language = predictions[0].language if predictions else LAMBDA
    divisions = {
        "slices": category_slices(categories or ()),
        "hardness": hardness_slices([prediction.gold for prediction in predictions], language),
    }

    def scores(rows: list[int]) -> dict[str, float]:
        return {"examples": len(rows), **measure([ACCURACY, *further_metrics], [predictions[row] for row in rows], {})}

    by_part = call_scores((found.gold, found.form) for found in predictions) if language == JSON else {}
    return {
        key: {name: scores(rows) for name, rows in found.items()} for key, found in divisions.items() if found
    } | by_part


def template_groups(test: Examples, train: Examples, language: str = LAMBDA) -> list[int]:
    """Give each row a group number, which rows share if they have the same template and training lacks it.

    A query split holds out whole templates, and their paraphrases tend to be right or wrong together.
    """
    known = {template_key(*example, language) for example in train}
    first: dict[str, int] = {}
    templates = (template_key(*example, language) for example in test)
    return [row if template in known else first.setdefault(template, row) for row, template in enumerate(templates)]


def _by_novelty(test: Examples, train: Examples, language: str) -> dict[str, list[bool]]:
    form_tokens = LANGUAGES[language].tokens
    known_shapes = shape_counts(train, language)
    known_words = {word for question, _ in train for word in _words(question)}
    known_tokens = {token for _, form in train for token in form_tokens(form)}
    seen = [shape_of(question, form, language).digest in known_shapes for question, form in test]
    new_word = [not known_words.issuperset(_words(question)) for question, _ in test]
    new_token = [not known_tokens.issuperset(form_tokens(form)) for _, form in test]
    return {
        "form seen in training": seen,
        "form not seen in training": [not flag for flag in seen],
        "no unseen word or token": [not any(flags) for flags in zip(new_word, new_token, strict=True)],
        "unseen word in the question": new_word,
        "unseen token in the form": new_token,
    }


def _words(question: str) -> list[str]:
    return [word.casefold() for word in question_words(question)]


def _by_length(lengths: list[int], name: str) -> dict[str, list[bool]]:
    """Divide rows into thirds by length, as nearly as ties allow. No fixed bounds would suit every data set."""
    ordered = sorted(lengths)
    bounds = sorted({ordered[(len(ordered) * third - 1) // 3] for third in (1, 2, 3)}) if ordered else []
    bands = {}
    for below, most in pairwise([-1, *bounds]):
        least = min(length for length in ordered if length > below)
        span = str(most) if least == most else f"{least} to {most}"
        bands[name.format(span)] = [below < length <= most for length in lengths]
    return bands
