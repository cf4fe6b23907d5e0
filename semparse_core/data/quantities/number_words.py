"""Reads numbers that are written in English words.

text2num gives the value of a run of words. Where a number starts and ends is decided here, since its own search reads
"one hundred and two hundred" as 102 and 100, and knows no "half a million" or "dozen".
"""

import math
import re
from collections.abc import Iterator
from decimal import Decimal

from semparse_core.data.quantities.quantity import FLAGS, Quantity, number_text, word_set, words_before

_DIGITS = "zero|one|two|three|four|five|six|seven|eight|nine"
_TEENS = "ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
_TENS = "(?:twen|thir|fou?r|fif|six|seven|eigh|nine)ty"
_FIRST_NINE = "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth"
BELOW_HUNDRED = rf"(?:{_TENS}(?:[-\ ](?:{_DIGITS})\b)?|{_TEENS}|{_DIGITS})\b"
ORDINAL = (
    rf"(?:(?:{_TENS}[-\ ])?(?:{_FIRST_NINE})|tenth|eleventh|twelfth|(?:thir|four|fif|six|seven|eigh|nine)teenth"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)tieth|hundredth|thousandth)\b"
)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6}
_SCALES |= {"crore": 10**7, "billion": 10**9, "trillion": 10**12}
_SCALE = rf"(?:{'|'.join(_SCALES)})"
_THOUSANDS = r"grand(?![ ](?:slam|prix|total|prize|final|piano))|k"
# What may follow a count, in words or in digits.
MULTIPLIERS = re.compile(
    rf"""(?:[ ]and[ ]a[ ]half(?=[ ]{_SCALE}))?
         (?P<multipliers>(?:[-\ ]?(?:{_SCALE}s?|{_THOUSANDS})\b){{1,3}})?
         (?P<last_half>[ ]and[ ]a[ ]half\b)?
         (?(multipliers)|(?(last_half)|(?!)))""",
    FLAGS,
)
_SHARES = {"half": "0.5", "quarter": "0.25", "three": "0.75"}
_PHRASE = re.compile(
    rf"""
    \b(?=[abdefhmnopqstz])(?:
        (?:(?:a|one)[ ])? (?P<share>half|quarter|three(?=[-\ ]quarters)) (?:[-\ ]quarters)? (?:[ ]of)? (?:[-\ ]a)?
            (?=[-\ ]{_SCALE}\b)
      | (?!(?:{_TENS})[ ]second\b(?![ ][a-z]+est\b))  # a length of time
        (?P<ordinal>(?:(?:{BELOW_HUNDRED}[ ])?hundred[ ](?:and[ ])?)? {ORDINAL})
      | (?P<count>{BELOW_HUNDRED}|(?:(?<=than[ ])|(?<=over[ ])|(?<=under[ ])|(?<=below[ ])|(?<=above[ ]))
            (?=point[ ](?:{_DIGITS})\b))
            (?:[ ]?point(?P<decimals>(?:[ ](?:{BELOW_HUNDRED}|oh\b))+))?
      | a (?=[ ]{_SCALE}\b)
      | (?P<bare>)(?=(?:hundred|thousand|million|billion|dozen)\b)
    )""",
    FLAGS,
)
_PARTS = re.compile(r"[- ](?:half|halves|thirds|quarters|fourths|fifths|eighths|tenths)\b", FLAGS)
_ONE_PART = re.compile(r"[- ](?:third|quarter(?=[ ]of)|fourth|fifth|eighth|tenth)\b", FLAGS)
_RANKED = re.compile(r"[- ](?:[a-z]{3,}est|most|least|best|worst|last|quarter|floor|place|week|month|page)\b", FLAGS)
_NEXT_WORD = re.compile(r"[- ](\w+)", FLAGS)
COMPARISONS = word_set("than least most exactly over under above below between minus < > =")
_VAGUE = word_set("few several couple many some per of")
# Beside these, "one" stands for a thing or a person.
_BEFORE_PRONOUN = word_set(
    "a an the this that which what each every any some no another other last first next same new old good cheap "
    "only does do did can could would should might may must if"
)
_AFTER_PRONOUN = word_set(
    "of who whom whose that which where with without in on at for from by to and or but is was has had have does "
    "did can could would should will i we you they he she it the a an another way off please"
)


def numbers_in_words(text: str) -> Iterator[Quantity]:
    """Yield the numbers in words, without their signs.

    A long one comes in parts, which numbers.py joins: "two thousand and five" yields 2000 and then 5.
    """
    done = 0
    for phrase in _PHRASE.finditer(text):
        if phrase.start() >= done and (number := _number(text, phrase)):
            done = number.end
            yield number


def value_of(words: str) -> int | None:
    """Return the value of a cardinal or an ordinal in words, or None if they are not one number."""
    from text_to_num import alpha2digit

    digits = re.fullmatch(r"(\d+)(?:st|nd|rd|th)?", alpha2digit(words.lower().replace("-", " "), "en", 0))
    return int(digits[1]) if digits else None


def multiplied(count: Decimal, words: str | None) -> Decimal:
    """Apply the words that `MULTIPLIERS` matched to the count before them."""
    words = (words or "").lower()
    scale = math.prod(_SCALES.get(word, 1000) for word in re.findall(rf"{_SCALE}|{_THOUSANDS}", words))
    return (count + Decimal("0.5") if "half" in words else count) * scale


def _number(text: str, phrase: re.Match[str]) -> Quantity | None:
    start, end = phrase.span()
    if phrase["ordinal"]:
        return _ordinal(text, phrase)
    count = _count(phrase)
    if count is None:
        return Quantity(start, end, "number", ())
    if words := MULTIPLIERS.match(text, end):
        is_vague = phrase["bare"] is not None and words_before(text, start)[0] in _VAGUE
        readings = () if is_vague else (number_text(multiplied(count, words[0])),)
        multiplier = int(multiplied(Decimal(1), words["multipliers"]))
        return Quantity(start, words.end(), "number", readings, multiplier=multiplier)
    if parts := _PARTS.match(text, end) or (_ONE_PART.match(text, end) if count == 1 else None):
        is_a_count = parts[0].lower() == " quarters" and not text.startswith(" of", parts.end())
        if not is_a_count:
            return Quantity(start, parts.end(), "number", ())
    return Quantity(start, end, "number", (number_text(count),))


def _count(phrase: re.Match[str]) -> Decimal | None:
    if phrase["share"]:
        return Decimal(_SHARES[phrase["share"].lower()])
    if phrase["count"] is None:
        return Decimal(1)
    decimals = re.findall(rf"{BELOW_HUNDRED}|oh", phrase["decimals"] or "", FLAGS)
    values = [0 if words.lower() == "oh" else value_of(words) for words in [phrase["count"] or "oh", *decimals]]
    return None if None in values else Decimal(f"{values[0]}.{''.join(map(str, values[1:]))}")


def _ordinal(text: str, phrase: re.Match[str]) -> Quantity | None:
    """Read an ordinal, unless it is an ordinary word: "first name", "per second"."""
    words = phrase["ordinal"].lower()
    if words in ("first", "second") and not _RANKED.match(text, phrase.end()):
        return None
    value = value_of(words)
    is_a_share = words_before(text, phrase.start())[0] == "a" and text.startswith(" of", phrase.end())
    readings = () if value is None or is_a_share else (str(value),)
    return Quantity(*phrase.span(), "number", readings, is_ordinal=True)


def is_pronoun(text: str, number: Quantity) -> bool:
    """Tell whether a number is the word "one" as in "which one" or "one of them"."""
    if text[number.start : number.end].lower() != "one":
        return False
    previous, before_that = words_before(text, number.start)[:2]
    if previous in COMPARISONS or (previous in ("only", "just", "top") and before_that != "the"):
        return False
    following = _NEXT_WORD.match(text, number.end)
    if previous in _BEFORE_PRONOUN or previous.endswith("est") or text.startswith("'s", number.end):
        return True
    if following is None:
        return previous not in ("for", "to", "of", "is", "and", "or")
    is_in_range = re.match(rf"[ ](?:to|or|and)[ ](?:\d|more|{BELOW_HUNDRED})", text[number.end :], FLAGS)
    return following[1].lower() in _AFTER_PRONOUN and not is_in_range
