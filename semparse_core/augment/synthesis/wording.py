"""The English in which new questions are worded. None of it is about any one domain."""

import re
from collections.abc import Sequence
from random import Random

from semparse_core.data.english import COMMON_WORDS, QUESTION_WORDS, singular
from semparse_core.data.words import plain_words

# In the lists of wordings, one that is listed twice is drawn twice as often.
LIST_OPENINGS = (
    *("which", "which", "what", "list", "list the", "list all", "show", "show me the", "show all", "give me the"),
    *("find", "find all", "name the", "what are the", "who are the", "show our", "get the", "i need the", ""),
)
COUNT_OPENINGS = (
    *("how many", "how many", "how many", "how many", "count", "count the", "number of", "what is the number of"),
    *("total number of", "what is the total number of"),
)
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
    ">=": ("at least", "at least", "no less than"),
    "<=": ("at most", "at most", "up to", "no more than"),
}
COMPARISONS_AFTER_NUMBER = {">=": ("or more", "or more", "or over"), "<=": ("or less", "or fewer", "or under")}
# The operator with which each preposition compares a column with a day or a month.
DATE_PREPOSITIONS = {"on": "=", "in": "=", "before": "<", "after": ">", "since": ">=", "until": "<="}
DIRECTIONS = {"DESC": ("highest", "largest", "most", "biggest", "greatest"), "ASC": ("lowest", "smallest", "least")}

PLACING = frozenset(["in", "of", "for", "from", "with", "at", "on", "by", "to"])  # prepositions that compare nothing
EXCEPTIONS = ("except", "except", "except for", "excluding", "other than", "apart from", "not counting")
NEGATION = re.compile(
    r"(?i)\b(?:not|no|non|never|neither|nor|without|outside|except|exclud\w+|other than|apart from|besides|but)\b"
    r"|n['\u2019]t\b"
)
# Words that say nothing of which rows are meant, as in "how many women do we employ".
_IDLE_WORDS = (COMMON_WORDS - {"not", "no"}) | {"here", "work", "employ", "exist", "please", "listed", "altogether"}
# The last words of the names of columns whose numbers identify something, and are no amounts.
IDENTIFIERS = frozenset(["id", "zip", "zipcode", "postcode", "code", "phone", "fax", "ssn", "isbn", "number", "no"])

_PLURAL_VERBS = {"is": "are", "was": "were", "has": "have", "does": "do"}
_PAST_TENSES = {
    **{"went": "go", "came": "come", "left": "leave", "had": "have", "made": "make", "took": "take", "got": "get"},
    **{"bought": "buy", "sold": "sell", "paid": "pay", "spent": "spend", "won": "win", "ran": "run", "flew": "fly"},
    "did": "do",
}


def is_english(questions: Sequence[str]) -> bool:
    """Return whether over a third of the questions have one of the commonest English words."""
    telling = QUESTION_WORDS | {"the", "of", "for", "with", "show", "list"}
    return 3 * sum(not telling.isdisjoint(plain_words(question)) for question in questions) > len(questions)


def is_idle(text: str) -> bool:
    """Return whether the text says nothing of which rows are meant."""
    return _IDLE_WORDS.issuperset(plain_words(text))


def plural(noun: str) -> str:
    noun = singular(noun)
    if re.search(r"[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "ch", "sh", "x")) else "s")


def is_plural(word: str) -> bool:
    return word.isalpha() and (word.endswith(("men", "people", "children")) or singular(word) != word)


def plural_predicate(predicate: str) -> str:
    """Return a predicate as it is said of several things: "works in" becomes "work in"."""
    verb, space, rest = predicate.partition(" ")
    return _PLURAL_VERBS.get(verb, singular(verb)) + space + rest


def denied_predicate(predicate: str, random: Random) -> str:
    """Return a predicate with "not": "went to" becomes "did not go to" or "didn't go to"."""
    verb, _, rest = predicate.partition(" ")
    denial = random.choice((" not", " not", "n't"))
    if verb == "can":
        return random.choice(("cannot ", "can't ")) + rest
    if verb in ("is", "are", "was", "were") or (verb in ("has", "have") and re.match(r"been |\w+ed ", rest)):
        return f"{verb}{denial} {rest}"
    if verb in _PAST_TENSES:
        return f"did{denial} {_PAST_TENSES[verb]} {rest}"
    if verb.endswith("ed") and not verb.endswith("eed"):
        return f"never {predicate}"
    return f"{'do' if plural_predicate(verb) == verb else 'does'}{denial} {plural_predicate(predicate)}"
