"""The little English that finding values and wording new questions take. None of it is about any one domain."""

import re
from collections.abc import Sequence

from semparse_core.data.words import plain_words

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

# In the lists of wordings, one that is listed twice is drawn twice as often.
LIST_OPENINGS = (
    *("which", "which", "what", "list", "list the", "list all", "show", "show me the", "show all", "give me the"),
    *("find", "find all", "name the", "what are the", "who are the", "show our", "get the", "i need the", ""),
)
COUNT_OPENINGS = ("how many", "how many", "how many", "count", "count the", "number of", "what is the number of")
VALUE_OPENINGS = ("what is the", "what is the", "what's the", "show the", "give me the", "tell me the", "find the", "")

AGGREGATES = {
    "AVG": ("average", "average", "mean"),
    "SUM": ("total", "total", "combined", "sum of the"),
    "MAX": ("highest", "maximum", "largest"),
    "MIN": ("lowest", "minimum", "smallest"),
}
COMPARISONS = {
    ">": ("over", "above", "more than", "greater than", "higher than", "exceeding"),
    "<": ("under", "below", "less than", "lower than", "fewer than"),
    ">=": ("at least", "no less than"),
    "<=": ("at most", "up to", "no more than"),
}
DIRECTIONS = {"DESC": ("highest", "largest", "most", "biggest", "greatest"), "ASC": ("lowest", "smallest", "least")}
# Pairs that turn a comparison or an order round.
OPPOSITES = (
    *(("over", "under"), ("above", "below"), ("more", "less"), ("more", "fewer"), ("most", "least")),
    *(("most", "fewest"), ("highest", "lowest"), ("higher", "lower"), ("largest", "smallest"), ("larger", "smaller")),
    *(("biggest", "smallest"), ("longest", "shortest"), ("longer", "shorter"), ("top", "bottom"), ("best", "worst")),
    *(("after", "before"), ("latest", "earliest"), ("newest", "oldest"), ("heaviest", "lightest")),
    *(("older", "younger"), ("oldest", "youngest"), ("heavier", "lighter"), ("later", "earlier")),
    *(("most expensive", "cheapest"), ("more expensive", "cheaper"), ("maximum", "minimum")),
)


def is_english(questions: Sequence[str]) -> bool:
    """Return whether over a third of the questions have one of the commonest English words."""
    telling = QUESTION_WORDS | {"the", "of", "for", "with", "show", "list"}
    return 3 * sum(not telling.isdisjoint(plain_words(question)) for question in questions) > len(questions)


def name_words(name: str) -> list[str]:
    """Return the words of a table's or a column's name: `creditLimit` and `credit_limit` both give credit and limit."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def singular(noun: str) -> str:
    if noun.endswith("ies"):
        return noun[:-3] + "y"
    if noun.endswith(("sses", "ches", "shes", "xes")):
        return noun[:-2]
    return noun if noun.endswith(("ss", "us", "is")) else noun.removesuffix("s")


def plural(noun: str) -> str:
    noun = singular(noun)
    if re.search(r"[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "ch", "sh", "x")) else "s")
