"""Reads numbers that are written in digits, with their separators, multipliers and units."""

import re
from collections.abc import Iterator
from decimal import Decimal

from semparse_core.data.english import COMMON_WORDS, singular
from semparse_core.data.quantities.number_words import COMPARISONS, MULTIPLIERS, multiplied
from semparse_core.data.quantities.quantity import FLAGS, Quantity, number_text, words_before

CURRENCY_SIGNS = "$€£¥₹₩₽₺₪₫฿"
_CURRENCY_CODES = "usd|eur|gbp|jpy|cny|inr|chf|cad|aud|nzd|sek|nok|dkk|pln|brl|mxn|zar|rs"
_THIN_SPACES = "\u00a0\u2009\u202f"
_FRACTION_SIGNS = {"¼": "0.25", "½": "0.5", "¾": "0.75", "⅛": "0.125", "⅜": "0.375", "⅝": "0.625", "⅞": "0.875"}
# All that could belong to one number. It is judged as a whole, so that no part of it is read alone.
_NUMERAL = re.compile(
    rf"""
    (?<!\d)
    (?: \d+ [ ] \d\d?/\d\d? (?![\d/])
      | (?:\d+[ ]?)? [{"".join(_FRACTION_SIGNS)}]
      | (?<!\d[ ]) (?:(?<!top[ ])|(?=\d+[ ]0)) [1-9]\d{{0,2}} (?:[ ]\d{{3}})+ (?:[.,]\d+)? (?![ .,]?\d)
      | (?:(?<![\w.])\.)? \d+ (?:[.,'_/:{_THIN_SPACES}]\d+)*
    )
    (?: (?:e|[ ]?[x\u00d7*][ ]?10\^) (?P<exponent>[-+]?\d\d?) (?!\w) | \^ (?P<power>\d\d?) (?!\w) )?
    """,
    FLAGS,
)
_GROUPED = re.compile(
    rf"""
    (?P<whole> [1-9]\d{{0,2}} (?P<separator>[,.'_\ {_THIN_SPACES}]) \d{{3}} (?:(?P=separator)\d{{3}})*
             | [1-9]\d? (?:,\d\d)+ ,\d{{3}} )  # as in India
    (?: (?!(?P=separator)) [.,] (?P<decimals>\d+) )?
    """,
    FLAGS,
)
_CURRENCY_BEFORE = re.compile(rf"(?:[{CURRENCY_SIGNS}]|\b(?:{_CURRENCY_CODES})\.?)(?=[ ]?-?$)", FLAGS)
_CURRENCY_AFTER = re.compile(rf"[ ]?(?:[{CURRENCY_SIGNS}]|(?:{_CURRENCY_CODES}|dollars|euros|pounds)\b)", FLAGS)
_ABBREVIATIONS = {"k": 3, "m": 6, "mm": 6, "mn": 6, "mln": 6, "mio": 6, "mil": 6, "b": 9, "bn": 9, "bln": 9, "tn": 12}
_ABBREVIATIONS |= {"千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8}  # each with its power of ten
_ABBREVIATION = re.compile(
    rf"[ ]?({'|'.join(_ABBREVIATIONS)})(?:(?<![a-z])|(?![\w²³]|/[sh]\b)|(?=(?:{_CURRENCY_CODES})\b))", FLAGS
)
_UNIT = re.compile(rf"[%‰{CURRENCY_SIGNS}]|°[cf]?(?![a-z])|[a-zµ]\w*[²³]?(?:/[a-z]+)?", FLAGS)
# Other letters in capitals, and other single letters, make a code: 12B, 3D, 4WD.
_SHORT_UNITS = re.compile(
    rf"[ghlmstvwxy]|(?-i:d|[CF])|[kmgt](?:b|w|wh|hz|g|m|l)|m[23]|cm|lbs?|oz|ft|mph|hp|hrs?|{_CURRENCY_CODES}", FLAGS
)
_CODE_BEFORE = re.compile(r"(?:\w|\w[./@:]|[a-z]-|[a-z]-?\d+-|(?<![\d.,])\d+[a-z]\w*\d-)$", FLAGS)
_NOT_A_CODE = re.compile(
    r"(?:\b(?:top|bottom|first|last|under|over|below|pre|post|\d+-to)-|\bno\.|[a-z]{2}:|\d(?:k|m|bn|kg|km|cm|mm|g|st|nd|rd|th)-"
    rf"|\b(?:{_CURRENCY_CODES})\d+-)$",
    FLAGS,
)
_JOINED_DIGITS = re.compile(r"(?<!\d)\d+(?:(?:-\d+){2,}|-0\d+(?![.,]\d)|(?:-\w+){0,8}-[a-z]+-?\d[\w-]*)", FLAGS)
_WIDEST_RUN = 20  # the most by which the items of a list differ, if nothing else shows it to be one
_MOST_DIGITS = 24  # that are multiplied: Decimal would round more


def numbers_in_digits(text: str) -> Iterator[Quantity]:
    """Yield the numbers in digits, without their signs. Digits within a code or a version are passed over."""
    codes = [range(*code.span()) for code in _JOINED_DIGITS.finditer(text) if "-to-" not in code[0]]
    for numeral in _NUMERAL.finditer(text):
        start = numeral.start()
        before = text[max(0, start - 12) : start]
        currency = _CURRENCY_BEFORE.search(before)
        follows_code = _CODE_BEFORE.search(before) and not _NOT_A_CODE.search(before) and not currency
        if follows_code or any(start in code for code in codes):
            continue
        if re.fullmatch(r"\d+(?:,\d{4,})+", numeral[0]) and numeral[0].index(",") > 3:  # a list: 2020,2021
            for item in re.finditer(r"\d+", numeral[0]):
                yield Quantity(start + item.start(), start + item.end(), "number", (item[0],))
        elif number := _number(text, start, numeral, currency[0] if currency else ""):
            yield number


def _number(text: str, start: int, numeral: re.Match[str], currency: str) -> Quantity | None:
    """Read a numeral with what follows it. Return None if together they are a code."""
    end = numeral.end()
    readings = _readings(numeral, is_in_euros="€" in text[max(0, start - 2) : end + 2])
    if readings is None:
        return None
    if len(numeral[0]) > _MOST_DIGITS:
        return Quantity(start, end, "number", readings) if not text[end : end + 1].isalpha() else None

    multiplier = 1
    if words := MULTIPLIERS.match(text, end):
        end, multiplier = words.end(), int(multiplied(Decimal(1), words["multipliers"]))
        readings = tuple(number_text(multiplied(Decimal(reading), words[0])) for reading in readings)
    elif abbreviation := _ABBREVIATION.match(text, end):
        is_money = bool(currency or _CURRENCY_AFTER.match(text, abbreviation.end()))
        if multipliers := _meanings(abbreviation[0], is_money, is_whole=numeral[0].isdigit()):
            end, multiplier = abbreviation.end(), multipliers[0]
            readings = tuple(number_text(Decimal(reading) * times) for times in multipliers for reading in readings)

    if not currency and end == numeral.end() and _may_be_a_list(numeral[0], words_before(text, start)[0]):
        readings += (numeral[0][:3],)

    attached = _UNIT.match(text, end)
    unit = attached[0] if attached else ""
    if unit.lower() in ("st", "nd", "rd", "th"):
        return Quantity(start, end + len(unit), "number", readings, is_ordinal=True)
    if re.fullmatch(r"(?:\d\d)?\d0'?s", text[start : end + 2].rstrip(" ?.,!")) and _is_decade(text, start, end):
        return Quantity(start, text.index("s", end) + 1, "number", ())
    if unit[:1].isalpha() and not _is_unit(unit, after_whole_number=text[start:end].isdigit()):
        return None
    if text[end : end + 1] == "_":
        return None
    return Quantity(start, end, "number", readings, unit or currency, multiplier=multiplier)


def _may_be_a_list(typed: str, previous_word: str) -> bool:
    """Tell whether groups of three digits could be separate numbers, as in "101,102,103" or "rooms 204,517"."""
    if not re.fullmatch(r"[1-9]\d\d(?:[, ][1-9]\d\d)+", typed) or previous_word in COMPARISONS:
        return False
    groups = [int(group) for group in re.findall(r"\d+", typed)]
    if len(groups) == 2 and groups[1] % 50 == 0:  # a round amount, as in "earns 120,500"
        return False
    follows_plural = singular(previous_word) != previous_word and previous_word not in COMMON_WORDS
    return follows_plural or 0 < max(groups) - min(groups) <= _WIDEST_RUN


def _readings(numeral: re.Match[str], is_in_euros: bool) -> tuple[str, ...] | None:
    """Return what a numeral could mean, or None if it is no number at all, as a version is not."""
    typed = re.split(r"e| ?[x\u00d7*^]", numeral[0], maxsplit=1, flags=re.IGNORECASE)[0]
    readings = _fraction(typed) if "/" in typed or typed[-1] in _FRACTION_SIGNS else _decimal(typed, is_in_euros)
    if readings and numeral["exponent"]:
        return (number_text(Decimal(f"{readings[0]}e{numeral['exponent']}")),)
    if readings and numeral["power"]:
        return (str(int(typed) ** int(numeral["power"])),) if typed.isdigit() and len(typed) < 3 else ()
    return readings


def _decimal(typed: str, is_in_euros: bool) -> tuple[str, ...] | None:
    grouped = _GROUPED.fullmatch(typed)
    if re.fullmatch(r"\d*\.?\d+", typed):
        plain = "0" + typed if typed.startswith(".") else typed
        if grouped and is_in_euros:
            return typed.replace(".", ""), plain
        # Few would type the last zero of 1.200 as a decimal, but 3.142 gives no cause for doubt.
        return (plain, typed.replace(".", "")) if grouped and typed.endswith("0") else (plain,)
    if grouped:
        whole = re.sub(r"\D", "", grouped["whole"])
        return (f"{whole}.{grouped['decimals']}" if grouped["decimals"] else whole,)
    if re.fullmatch(r"\d+,\d+", typed):  # a decimal comma, or a misplaced separator
        is_sure = typed.startswith("0,") or is_in_euros
        return (typed.replace(",", "."),) if is_sure else (typed.replace(",", "."), typed.replace(",", ""))
    return None if re.fullmatch(r"[\d._]+", typed) else ()


def _fraction(typed: str) -> tuple[str, ...]:
    """Read a common fraction, such as 3/4 or 2½. Others, such as 24/7 or 4/5, are seldom meant as one number."""
    if typed[-1] in _FRACTION_SIGNS:
        return ((typed[:-1].strip() or "0") + _FRACTION_SIGNS[typed[-1]][1:],)
    parts = re.fullmatch(r"(?:(\d+) )?([1-9]\d?)/(2|4|8|16|32)", typed)
    if not parts or int(parts[2]) >= int(parts[3]):
        return ()
    return ((parts[1] or "0") + number_text(Decimal(parts[2]) / Decimal(parts[3]))[1:],)


def _meanings(abbreviation: str, is_money: bool, is_whole: bool) -> tuple[int, ...]:
    """Return what a letter or two after a number could multiply it by, likeliest first.

    There is nothing where the letters are no multiplier, as in the code 12B or the length 5mm.
    """
    letters = abbreviation.strip()
    multiplier: int = 10 ** _ABBREVIATIONS[letters.lower()]
    if is_money or letters.lower() not in ("m", "mm", "b"):
        return (multiplier,)
    if letters == "M":
        return (multiplier,)
    if letters == "m":  # metres, minutes or millions
        return 1, multiplier
    return (multiplier,) if letters.lower() == "b" and not is_whole else ()


def _is_unit(letters: str, after_whole_number: bool) -> bool:
    if _SHORT_UNITS.fullmatch(letters.partition("/")[0].rstrip("²³")):
        return True
    if any(character in "0123456789_" for character in letters):
        return False
    return not after_whole_number or (len(letters) > 1 and not letters.isupper())


def _is_decade(text: str, start: int, end: int) -> bool:
    """Tell "the 1990s" and "their 30s", which are no one number, from thirty seconds."""
    return end - start == 4 or words_before(text, start)[0] in ("the", "their", "'", "early", "late")
