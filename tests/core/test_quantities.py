"""Numbers, dates and times are read whole, and ordinary words and codes are left alone."""

from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from semparse_core.data.quantities import DateFormat, date_format_of, find_quantities

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def read(text):
    """Return the text with each quantity replaced by its readings in brackets."""
    for found in reversed(find_quantities(text)):
        text = f"{text[: found.start]}[{'|'.join(found.readings)}]{text[found.end :]}"
    return text


def cases(table):
    return [tuple(map(str.strip, line.split("=>"))) for line in table.strip().splitlines()]


NUMBERS = """
    below -18 degrees => below [-18] degrees
    below \u221218°C => below [-18]°C
    minus 18, negative five => [-18], [-5]
    below - 18 => below [-18]
    18 degrees below zero => [-18]
    7 minus 3 => [7] minus [3]
    under -$5 or $-6 => under [-5] or $[-6]
    x>-.5 => x>[-0.5]
    +5 => [5]
    10-20, 10 - 20, 10\u201320 => [10]-[20], [10] - [20], [10]\u2013[20]
    -10--5 => [-10]-[-5]
    5%-10% and 5kg-10kg => [5]%-[10]% and [5]kg-[10]kg
    1,200 => [1200]
    900 000 => [900000]
    1\u202f200\u202f000,5 => [1200000.5]
    1'200 => [1200]
    1.200,50 => [1200.50]
    1.200.000 => [1200000]
    1,20,000 => [120000]
    over .5. => over [0.5].
    1.200 => [1.200|1200]
    €1.200 => €[1200|1.200]
    3.142 => [3.142]
    450,5 => [450.5|4505]
    0,5 => [0.5]
    1,20,0 => []
    in 2020,2021 => in [2020],[2021]
    ids 101,102,103 => ids [101102103|101]
    room 101 102 103 => room [101102103|101]
    rooms 204,517 => rooms [204517|204]
    over 101,102,103 or $101,102 or 204,517 => over [101102103] or $[101102] or [204517]
    earns 120,500, costs 250,000,000, is 204,517 => earns [120500], costs [250000000], is [204517]
    1, 2, 300 => [1], [2], [300]
    in 2020 300 left => in [2020] [300] left
    zip 02134 => zip [02134]
    2 million => [2000000]
    $1.5M => $[1500000]
    40k, 3bn => [40000], [3000000000]
    2.5m of cable => [2.5|2500000] of cable
    £2.5m => £[2500000]
    2 million 300 thousand => [2300000]
    2 and a half million => [2500000]
    5 lakh => [500000]
    between 2 and 3 million => between [2000000|2] and [3000000]
    10-20k => [10000|10]-[20000]
    500 to 2k => [500] to [2000]
    450.5kg, 5mm, 20km/h => [450.5]kg, [5]mm, [20]km/h
    1,200,000USD or USD300 => [1200000]USD or USD[300]
    1e6, 2.5E-3, 3x10^4, 10^3 => [1000000], [0.0025], [30000], [1000]
    3/4, 2 1/2, 1½, ½ => [0.75], [2.5], [1.5], [0.5]
    24/7 in the 1990s => [] in the []
    top-5 4-star hotels => top-[5] [4]-star hotels
    超过300个, 3万, \u0663\u0660 => 超过[300]个, [30000], [30]
    100k-200k, $5k/month, 5m/s => [100000]-[200000], $[5000]/month, [5]m/s
    over  2  million => over  [2000000]
    fifty k, five grand => [50000], [5000]
    below-18, under point five => below[-18], under [0.5]
    10-2000 => [10]-[2000]
    the top 5 100 dollar items => the top [5] [100] dollar items
    the top 10 May sales => the top [10] May sales
    the second quarter => the [2] quarter
    thirteen => [13]
    Twenty-One => [21]
    two hundred and five => [205]
    two hundred and one => [201]
    fifty thousand => [50000]
    two hundred and fifty thousand => [250000]
    one million two hundred thirty-four thousand five hundred and six => [1234506]
    twelve hundred => [1200]
    half a million => [500000]
    a quarter of a million => [250000]
    a million and a half => [1500000]
    two and a half => [2.5]
    a dozen, half a dozen, two dozen => [12], [6], [24]
    a hundred and ten => [110]
    three point one four => [3.14]
    one point five million => [1500000]
    between one hundred and two hundred => between [100] and [200]
    between five hundred and two thousand => between [500] and [2000]
    between one hundred and five thousand in Leeds and York => between [100] and [5000] in Leeds and York
    between one hundred and five thousand in York and over 9 => between [100] and [5000] in York and over [9]
    between one hundred and five thousand and fifty => between [100] and [5050]
    between one hundred and five thousand and two hundred thousand => between [105000] and [200000]
    between two hundred and fifty and three hundred => between [250] and [300]
    between two hundred and fifty kg and 300 kg => between [250] kg and [300] kg
    between five and six => between [5] and [6]
    nineteen ninety-nine => [1999]
    two fifty => []
    two thirds => []
    a few thousand => a few []
    the last three quarters => the last [3] quarters
    five two-bedroom flats => [5] [2]-bedroom flats
    more than one => more than [1]
    book one ticket => book [1] ticket
    one or two => [1] or [2]
    3rd, third, twenty-first, second largest => [3], [3], [21], [2] largest
    a thirty second advert => a [30] second advert
"""
DATES = """
    20 November 2023 => [2023-11-20]
    Nov 20th, 2023 => [2023-11-20]
    the 3rd of Sept. 2021 => the [2021-09-03]
    the first of May 2020 => the [2020-05-01]
    20/11/2023, 11/20/2023, 20.11.2023 => [2023-11-20], [2023-11-20], [2023-11-20]
    2023/11/20, 2024-3-5 => [2023-11-20], [2024-03-05]
    20-Nov-23, 20NOV2023, 20 Nov 23 => [2023-11-20], [2023-11-20], [2023-11-20]
    on 5 May 20 orders, on 5 May 20 tons => on [05-05] [20] orders, on [05-05] [20] tons
    on 5 May 20 or more, on 5 May 20 to 30 left => on [05-05] [20] or more, on [05-05] [20] to [30] left
    5 May 20 to 30 May 20 or 1 Jun 21 at noon => [2020-05-05] to [2020-05-30] or [2021-06-01] at [12:00]
    03/04/2023 => [2023-04-03|2023-03-04]
    04/04/99 => [1999-04-04]
    31/02/2023, 2023-13-01, 30 February => [], [], []
    March 2024, 2024-03, 03/2024, may '24 => [2024-03], [2024-03], [2024-03], [2024-05]
    on May 5, on 29 feb, on 20/11 => on [05-05], on [02-29], on [11-20]
    2020-2023 => [2020]-[2023]
    1-5 March 2024 => [2024-03-01]-[2024-03-05]
    March 1-5, 2024 => [2024-03-01]-[2024-03-05]
    from Dec 20 to Jan 5, 2024 => from [2023-12-20] to [2024-01-05]
    from March to May 2024 => from [2024-03] to [2024-05]
    01/02/2023-15/02/2023 => [2023-02-01|2023-01-02]-[2023-02-15]
    the top 5 may be => the top [5] may be
    2023-11-20T17:00:30Z => [2023-11-20]T[17:00:30]Z
    5 pm, 5:30am, 12 a.m., five thirty pm, 5.30pm => [17:00], [05:30], [00:00], [17:30], [17:30]
    17:00, 05:30, 5:30, 25:00 => [17:00], [05:30], [05:30|17:30], []
    noon, 8 in the evening, quarter to six pm => [12:00], [20:00], [17:45]
    09:00-17:00 => [09:00]-[17:00]
    2 to 4 pm, 9-5pm => [14:00] to [16:00], [09:00]-[17:00]
    May 5 at 5 pm => [05-05] at [17:00]
"""


@pytest.mark.parametrize(("text", "expected"), cases(NUMBERS) + cases(DATES))
def test_a_quantity_is_read_whole(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("May I march in second?", "first name", "which one is it", "one of them", "the red one", "no one", "often"),
        *("A-12-3", "COVID-19", "v1.2", "1.2.3", "10.0.0.1", "B12", "12B", "4WD", "3x4", "room_12", "123-45-6789"),
        *("INV-2023-11-20", "12-AB-34", "a1b2", "city0", "thousands of them", "per second", "I am", "0x1F", ""),
    ],
)
def test_words_and_codes_are_not_quantities(text):
    assert find_quantities(text) == []


def test_kinds_units_and_ordinals():
    found = find_quantities("the 3rd $5 box of 2.5kg on 5 May at 5 pm in May 2020, 7%")
    assert [quantity.kind for quantity in found] == ["number", "number", "number", "day", "time", "date", "number"]
    assert [quantity.unit for quantity in found] == ["", "$", "kg", "", "", "", "%"]
    assert [quantity.is_ordinal for quantity in found] == [True, *[False] * 6]


@seeded
@given(st.decimals(-(10**12), 10**12, places=2), st.sampled_from([",.", ".,", " .", "'.", " ,"]))
def test_any_grouped_number_keeps_its_value(value, marks):
    [found] = find_quantities(f"over {f'{value:,}'.translate(str.maketrans(',.', marks))} in all")
    assert Decimal(found.readings[0]) == value


def in_words(number):
    small = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    for size, name in ((10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred")):
        if number >= size:
            count, rest = divmod(number, size)
            return f"{in_words(count)} {name}" + (f" {'and ' * (rest < 100)}{in_words(rest)}" if rest else "")
    if number < 20:
        return [*small.split(), "seventeen", "eighteen", "nineteen"][number - 1]
    tens = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"][number // 10 - 2]
    return tens + (f"-{in_words(number % 10)}" if number % 10 else "")


@seeded
@given(st.lists(st.integers(0, 999) | st.sampled_from([0, 1, 100, 500]), min_size=1, max_size=4))
def test_any_number_in_words_keeps_its_value(groups):
    number = int("".join(f"{group:03}" for group in groups)) or 1
    assert read(f"more than {in_words(number)} boxes") == f"more than [{number}] boxes"


@seeded
@given(st.lists(st.sampled_from([*"0139-.,/:' $e½^", "20", "000", "May", " one ", " million", "k", "pm", " and "])))
def test_any_text_gives_ordered_spans_and_valid_readings(parts):
    text, end = "".join(parts), 0
    for found in find_quantities(text):
        assert end <= found.start < found.end <= len(text)
        end = found.end
        assert found.kind != "number" or all(Decimal(reading).is_finite() for reading in found.readings)


@pytest.mark.parametrize(
    ("values", "expected", "sorts"),
    [
        (["2023-11-20", "", "2024-03-05"], DateFormat("YYYY-MM-DD", "year-first"), True),
        (["2023-11-20 17:00:00", "2023-11-21T01:02:03.5Z"], DateFormat("YYYY-MM-DD", "year-first", True), True),
        (["2023/11/20", "2024/3/5"], DateFormat("YYYY/M/D", "year-first"), False),
        (["20231120"], DateFormat("YYYYMMDD", "year-first"), True),
        (["03/04/2023", "20/11/2023"], DateFormat("DD/MM/YYYY", "day-first"), False),
        (["3/4/2023 5:00 PM", "11/20/2023 1:00 AM"], DateFormat("M/D/YYYY", "month-first", True), False),
        (["03/04/2023", "01/12/2023"], DateFormat("DD/MM/YYYY", "unsettled"), False),
        (["03.04.2023"], DateFormat("DD.MM.YYYY", "day-first"), False),
        (["5 May 2023", "20 Nov 2023"] * 5 + ["n/a"], DateFormat("D Mon YYYY", "day-first"), False),
    ],
)
def test_a_column_shows_its_format(values, expected, sorts):
    assert date_format_of(values) == expected
    assert expected.sorts_as_text == sorts


@pytest.mark.parametrize("values", [[], ["Peru"], ["12345678"], ["1.2.10"], ["20/11/2023", "11/20/2023"], ["2023"]])
def test_other_columns_have_no_date_format(values):
    assert date_format_of(values) is None


@seeded
@given(
    st.dates(date(1970, 1, 1), date(2060, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%d.%m.%Y"]),
)
def test_any_date_is_written_as_its_column_has_it_and_read_back(day, layout):
    column = date_format_of([date(2023, 1, 20).strftime(layout), date(2023, 11, 5).strftime(layout)])
    stored = day.strftime(layout)
    assert column.write(day.isoformat()) == stored
    assert column.read(stored) == day.isoformat()
    [typed] = find_quantities(f"after {stored}?")
    assert day.isoformat() in typed.readings


def test_what_a_format_cannot_say():
    assert DateFormat("YYYY/MM/DD", "year-first").write("2023-11") == "2023/11"
    assert DateFormat("DD/MM/YYYY", "day-first").write("2023-11") is None
    assert DateFormat("DD/MM/YY", "day-first").write("1923-11-20") is None
