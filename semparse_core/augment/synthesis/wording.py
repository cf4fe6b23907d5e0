"""The English in which new questions are worded. None of it is about any one domain."""

import re
from collections.abc import Sequence

from semparse_core.data.words import plain_words
from semparse_core.sql.english import QUESTION_WORDS, singular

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


def plural(noun: str) -> str:
    noun = singular(noun)
    if re.search(r"[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "ch", "sh", "x")) else "s")
