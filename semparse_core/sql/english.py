"""The little English that finding values takes. None of it is about any one domain."""

import re

# Without `one`, which is more often a pronoun.
NUMBER_WORDS = {
    word: number
    for number, word in enumerate(
        ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"], 2
    )
} | {"fifteen": 15, "twenty": 20, "fifty": 50}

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


def name_words(name: str) -> list[str]:
    """Return the words of a table's or a column's name: `creditLimit` and `credit_limit` both give credit and limit."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def singular(noun: str) -> str:
    if noun.endswith("ies"):
        return noun[:-3] + "y"
    if noun.endswith(("sses", "ches", "shes", "xes")):
        return noun[:-2]
    return noun if noun.endswith(("ss", "us", "is")) else noun.removesuffix("s")
