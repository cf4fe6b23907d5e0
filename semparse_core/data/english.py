"""The little English that reading a question takes. None of it is about any one domain."""

import re
from collections.abc import Collection
from functools import cache
from heapq import nlargest
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spellchecker import SpellChecker

QUESTION_WORDS = frozenset(["what", "which", "who", "whose", "whom", "where", "when", "how", "why"])
AUXILIARIES = frozenset(["is", "are", "was", "were", "do", "does", "did", "has", "have", "had", "can"])
PREPOSITIONS = frozenset(["in", "of", "for", "from", "with", "at", "on", "by", "to", "under", "over", "above", "below"])
COMMON_WORDS = frozenset(
    {
        *QUESTION_WORDS,
        *AUXILIARIES,
        *PREPOSITIONS,
        *("a", "an", "the", "all", "any", "our", "my", "we", "i", "me", "us", "it", "that", "there"),
        *("and", "or", "not", "no", "many", "much", "more", "most", "less", "least"),
        *("show", "list", "give", "find", "count", "number", "total", "average"),
        *("than", "between", "before", "after", "since", "each", "every"),
    }
)
# Words that ask for nothing, so that a question means the same without them.
FILLERS = frozenset(
    {
        *AUXILIARIES,
        *(
            "what",
            "which",
            "how",
            "be",
            "been",
            "being",
            "am",
            "could",
            "would",
            "will",
            "shall",
            "should",
            "may",
            "might",
        ),
        *("a", "an", "the", "all", "any", "some", "that", "this", "these", "those", "there", "here", "such"),
        *("i", "me", "my", "we", "us", "our", "you", "your", "it", "its", "they", "them", "their"),
        *("he", "him", "his", "she", "her", "of", "in", "for", "at", "on", "with", "about", "as", "so", "s"),
        *("please", "pls", "kindly", "thanks", "thank", "hello", "hi", "hey", "oh", "ok", "okay", "just", "exactly"),
        *("show", "list", "give", "find", "tell", "get", "got", "display", "fetch", "see", "let", "know"),
        *("want", "need", "like", "wonder", "wondering", "called", "named", "altogether", "overall", "in_total"),
    }
)
# Words that hold a sentence together. Many are values too, such as the month May and the state OR.
FUNCTION_WORDS = COMMON_WORDS | FILLERS | {"other", "others", "none", "both", "but", "if", "per", "up", "out", "yes"}
FUNCTION_WORDS |= {"max", "min", "sum", "mean", "top", "first", "last"}  # and words of any query

# A negated comparison, as in "no more than", is only another comparison.
NEGATION = re.compile(
    r"""\b(?:(?:not|no|never|cannot|\w+n['\u2019]t)(?!\s+\w+\s+than\b|\.\s*(?:number)?\d)
    | without | outside | except | excluding | besides | neither | non | none | nobody | nothing | unless
    | (?:other|rather)\s+than | (?:apart|aside)\s+from | (?:all|any|every)(?:one|body|thing|where)?\s+but | instead\s+of
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)

# Phrases that mean something other than their words do, such as "at most".
PHRASE = re.compile(
    r"""\b(?: at\ (?:most|least) | up\ to | not?\ \w+\ than | in\ total
    | (?:or|and)\ (?:more|less|fewer|over|under|above|below|later|earlier) (?!\ \w*\d|\ than)
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)

# Signs that say something, each with its words.
SIGNS = {"<": "under", ">": "over", "<=": "at most", ">=": "at least", "\u2264": "at most", "\u2265": "at least"}
SIGNS |= {"!=": "not", "<>": "not", "\u2260": "not", "=": "is", "&": "and", "+": "plus", "%": "percent", "~": "around"}
CURRENCIES = {"$": "dollars", "€": "euros", "£": "pounds", "¥": "yen", "₹": "rupees"}
SIGNS |= CURRENCIES

_CONTRACTION = re.compile(r"(\w+?)(n't|'re|'ve|'ll|'d|'m|'s)")
_FULL_ENDINGS = {"n't": "not", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would", "'m": "am"}
_FULL_VERBS = {"ca": "can", "wo": "will", "sha": "shall"}  # before n't
_ABBREVIATIONS = {"max": "maximum", "min": "minimum", "avg": "average", "num": "number", "qty": "quantity"}
_WITHOUT_APOSTROPHE = re.compile(r"((?:do|does|did|is|are|was|were|has|have|had|ca|wo)n)(t)|(what|who|where|there)(s)")


def is_dictionary_word(word: str) -> bool:
    """Return whether it is an English word or a well-known name, and so no typo of another."""
    return word.lower() in _dictionary()


@cache
def dictionary_words(count: int) -> list[str]:
    """Return this many of the commonest English words, in that order."""
    frequencies = _dictionary().word_frequency.dictionary
    return nlargest(count, frequencies, key=frequencies.__getitem__)


@cache
def _dictionary() -> "SpellChecker":
    from spellchecker import SpellChecker  # loading takes a tenth of a second, and most questions do not need it

    return SpellChecker()


def expanded(contraction: str) -> str | None:
    """Return a contraction or an abbreviation in full, as "does not" for "doesn't", or None for any other word."""
    contraction = contraction.lower().replace("\u2019", "'")
    if parts := _WITHOUT_APOSTROPHE.fullmatch(contraction):
        contraction = "'".join(filter(None, parts.groups()))
    match = _CONTRACTION.fullmatch(contraction)
    if match is None:
        return _ABBREVIATIONS.get(contraction)
    word, ending = match.groups()
    if ending == "'s":  # after a noun, it is a possessive
        return f"{word} is" if word in FUNCTION_WORDS - {"let"} else word
    return f"{_FULL_VERBS.get(word, word)} {_FULL_ENDINGS[ending]}"


def singulars(word: str) -> set[str]:
    """Return the word, and each word of which its spelling could be the plural."""
    forms = {word}
    if word.endswith("s") and not word.endswith("ss"):
        forms.add(word[:-1])
    if word.endswith(("ses", "xes", "zes", "ches", "shes", "oes")):
        forms.add(word[:-2])
    if word.endswith("ies"):
        forms.add(word[:-3] + "y")
    return forms


def base_forms(word: str) -> set[str]:
    """Return the word, and each word of which it could be an inflection: "ship" for "ships", "shipped" and "shipping".

    A stemmer goes further, and would join "employer" with "employed", and "county" with "count".
    """
    verb = re.fullmatch(r"(\w{2,}?)(ied|ed|ing)", word)
    if verb is None:
        return singulars(word)
    stem = verb[1]
    if verb[2] == "ied":
        return {word, f"{stem}y"}
    if stem[-1] == stem[-2]:
        return {word, stem, stem[:-1]}
    return {word, f"{stem}e" if is_dictionary_word(f"{stem}e") else stem}  # "united" is not from "unit"


def one_typo_away(word: str, letters: Collection[str]) -> set[str]:
    """Return the word with a letter left out, added or replaced, or with two neighbours swapped, in every way."""
    cuts = [(word[:index], word[index:]) for index in range(len(word) + 1)]
    return {
        *(left + right[1:] for left, right in cuts),
        *(left + right[1] + right[0] + right[2:] for left, right in cuts if len(right) > 1),
        *(left + letter + right[skip:] for left, right in cuts for letter in letters for skip in (0, 1)),
    } - {word}


def name_words(name: str) -> list[str]:
    """Return the words of a table's or a column's name: `creditLimit` and `credit_limit` both give credit and limit."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def singular(noun: str) -> str:
    if noun.endswith("ies"):
        return noun[:-3] + "y"
    if noun.endswith(("sses", "ches", "shes", "xes")):
        return noun[:-2]
    return noun if noun.endswith(("ss", "us", "is")) else noun.removesuffix("s")
