"""The constructs that SQLite lacks, and which of PostgreSQL, MySQL and DuckDB have each.

They show which engine a query was written for. They also show where a query is ill-formed, since sqlglot reads most of
them in any dialect.
"""

import re
from collections.abc import Iterable, Sequence

CHECKED_ENGINES = ("postgres", "mysql", "duckdb")  # in order of preference, where queries would fit several
_LEAST_FOREIGN_SHARE = 0.05  # SQLite's data sets often have a few queries that were written for MySQL
_POSTGRES, _MYSQL, _DUCKDB = ({engine} for engine in CHECKED_ENGINES)

# Each pattern is sought in a query's outline. The language `sql` cuts some operators in two, hence the ` ?`.
_SYNTAX = [
    (
        r"INTERVAL ''|EXTRACT \(|[<>=] (ALL|ANY|SOME) \(|FETCH (FIRST|NEXT)|LATERAL \(|(DATE|TIME|TIMESTAMP) ''"
        r"|(SUBSTRING|TRIM) \( [^()]*FROM|POSITION \( [^()]*IN|FOR (UPDATE|SHARE)|(EXCEPT|INTERSECT) ALL|\^"
        r"|IS (NOT )?UNKNOWN|& ?&|WITHIN GROUP|UNION DISTINCT"
        r"|(AS|\)) (?!(AND|OR|IN|NOT|OVER|AS|ON|USING|WHERE|VALUES|[A-Z]*CHAR|DECIMAL|NUMERIC)\b)\w+"
        r" \( \w+ (, \w+ )*\)",
        {*CHECKED_ENGINES},
    ),
    (
        r"::|ILIKE|SIMILAR TO|DISTINCT ON|AT TIME ZONE|ARRAY (\[\S*|\()|E''|\$\w*\$\S*|@ ?>|< ?@"
        r"|(?!(SELECT|WHERE|AND|OR|BY|THEN|ELSE|WHEN|NOT|ON) )[\w\"')]+ !? ?~( ?[~*])*|OVERLAPS"
        r"|GROUPING SETS|TABLESAMPLE|LIMIT ALL|(?<!LIMIT \d )OFFSET \d(?! ROWS?)",
        _POSTGRES | _DUCKDB,
    ),
    (r"# ?>>?|# ?-|@ ?@|\? ?[|&]|BETWEEN SYMMETRIC|PLACING|WITH ORDINALITY", _POSTGRES),
    (
        r"INTERVAL (\d|\w+|\w+ \. \w+|\( [^()]* \)|\w+ [-+*] \w+)"
        r" (YEAR|QUARTER|MONTH|WEEK|DAY|HOUR|MINUTE|SECOND)S?",
        _MYSQL | _DUCKDB,
    ),
    (
        r"RLIKE ''|[\w`)]+ (DIV|MOD) \d|SEPARATOR ''|WITH ROLLUP|XOR \w+ [<>=]|STRAIGHT_JOIN|(USE|FORCE|IGNORE) INDEX"
        r"|\w+ SOUNDS LIKE|\) AGAINST|AS (UN)?SIGNED( INTEGER)? \)|SQL_CALC_FOUND_ROWS|<=> NULL|(LIKE|=) BINARY"
        r"|_(UTF8\w*|LATIN1|BINARY) ''|(CHARSET|USING) (UTF8\w*|LATIN1)",
        _MYSQL,
    ),
    (
        r"QUALIFY \w+ [(<>=]|(GROUP|ORDER) BY ALL|\* (EXCLUDE|REPLACE|RENAME)|(ASOF|POSITIONAL|SEMI|ANTI) JOIN"
        r"|/ ?/|LAMBDA \w+ ?:|ASOF LEFT|USING SAMPLE|UNION (ALL )?BY NAME|TRY_CAST \(|(?<!\S )(FROM|PIVOT|UNPIVOT)",
        _DUCKDB,
    ),
]
_FUNCTIONS = [
    ("NOW GREATEST LEAST CHAR_LENGTH STDDEV", {*CHECKED_ENGINES}),
    ("DATE_TRUNC DATE_PART AGE ARRAY_AGG UNNEST SPLIT_PART BOOL_OR BOOL_AND TO_TIMESTAMP", _POSTGRES | _DUCKDB),
    ("TO_CHAR TO_DATE TO_NUMBER INITCAP JSONB_ARRAY_ELEMENTS JSONB_BUILD_OBJECT TO_TSVECTOR", _POSTGRES),
    ("YEAR MONTH DAY HOUR QUARTER WEEK DAYOFWEEK DAYNAME MONTHNAME LAST_DAY DATEDIFF DATE_ADD", _MYSQL | _DUCKDB),
    ("CURDATE DATE_FORMAT DATE_SUB STR_TO_DATE TIMESTAMPDIFF FROM_UNIXTIME FIND_IN_SET SUBSTRING_INDEX", _MYSQL),
    ("DATE_DIFF STRPTIME ARG_MAX ARG_MIN LIST LIST_CONTAINS QUANTILE_CONT TODAY", _DUCKDB),
]
# SQLite has these too, so they say only which engine a query is not for.
_SHARED_WITH_SQLITE = [
    (r"`|LIMIT \d ,|[\w`)]+ REGEXP ''", _MYSQL),
    (
        r"\) FILTER \(|NULLS (FIRST|LAST)|IS (NOT )?DISTINCT FROM|FULL (OUTER )?JOIN|AS MATERIALIZED",
        _POSTGRES | _DUCKDB,
    ),
    (r"==|[\w\")]+ GLOB ''", _DUCKDB),
]

_Signs = list[tuple[re.Pattern[str], set[str]]]


def _compiled(signs: Iterable[tuple[str, set[str]]]) -> _Signs:
    return [(re.compile(rf"(?<!\S)(?<!\. )(?:{pattern})(?!\S)"), engines) for pattern, engines in signs]


_FOREIGN = _compiled([*_SYNTAX, *((rf"({names.replace(' ', '|')}) \(", engines) for names, engines in _FUNCTIONS)])
_SHARED = _compiled(_SHARED_WITH_SQLITE)
_HABITS = _compiled([(r'(=|LIKE) "(?! \.)', _MYSQL)])  # in the others, that would compare two columns
_GRAMMAR = _compiled(_SYNTAX) + _SHARED


def engines_written_for(tokens: Iterable[str]) -> list[str] | None:
    """Return the engines that have all of a query's constructs, or None if it has none that SQLite lacks."""
    outline = _outline(tokens)
    if not any(pattern.search(outline) for pattern, _ in _FOREIGN):
        return None
    return [engine for engine in CHECKED_ENGINES if not _lacks(engine, outline, _FOREIGN + _SHARED)]


def likeliest_engine(queries: Sequence[Sequence[str]]) -> str | None:
    """Return the engine that these queries' tokens were written for, or None if too few of them show it."""
    foreign = [engines for tokens in queries if (engines := engines_written_for(tokens))]
    outlines = list(map(_outline, queries))

    def support(engine: str) -> tuple[int, int]:
        misfits = sum(_lacks(engine, outline, _SHARED + _HABITS) for outline in outlines)
        return sum(engine in engines for engines in foreign), -misfits

    if not foreign or len(foreign) < _LEAST_FOREIGN_SHARE * len(queries):
        return None
    return max(CHECKED_ENGINES, key=support)


def lacks_syntax(engine: str, tokens: Iterable[str]) -> bool:
    """Return whether the query has syntax that the engine is known to lack."""
    return engine in CHECKED_ENGINES and _lacks(engine, _outline(tokens), _GRAMMAR)


def _lacks(engine: str, outline: str, signs: _Signs) -> bool:
    return any(engine not in engines and pattern.search(outline) for pattern, engines in signs)


def _outline(tokens: Iterable[str]) -> str:
    """Return the tokens in capitals between single spaces, with every number 0, and nothing inside quotes."""
    return " ".join(map(_outlined, tokens))


def _outlined(token: str) -> str:
    if token.isdigit():
        return "0"
    if len(token) > 1 and token[-1] == "'":
        return "E''" if token[0] in "eE" else "''"
    return token[-1] if token[-1] in '"`' else " ".join(token.upper().replace("::", " :: ").split())
