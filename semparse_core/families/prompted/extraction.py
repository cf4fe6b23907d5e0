"""Extracts the form from a model's reply, which may also hold thinking, fences, labels and explanations.

Each line is classified as code or prose, and consecutive lines of code make a snippet. The form is always a whole
snippet. So a broken query gives no form or an ill-formed one, and never some line of it that happens to run.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby, pairwise
from typing import NamedTuple

from semparse_core.logic.languages import JSON, Language, is_sql

THINK, END_OF_THINKING = "<think>", "</think>"

_FENCED = re.compile(r"```+(.*?)(?:```+|\Z)", re.DOTALL)
_FENCE_TAG = re.compile(r"\A[\w+-]*[ \t]*\r?\n|\A(?i:sql|sqlite) ")
# As in `**SQL:**` or `Here's the query:`. A colon inside a literal or a comment ends no label.
_LABEL = re.compile(r"""\s*[\w*#](?:(?!--|\B')[^:()\[\]=<>"`])*:\**(?:\s+|$)""")
_SENTENCE_ENDS = tuple(".!?:\u3002\uff01\uff1f\uff1a")
_HEADING_OR_BULLET = re.compile(r"\s*(#+ |\*\*|[-*] \D.* |\d+\. |[-=_*]{3,}\s*$|</?\w+>\s*$)")
_QUOTES = "\"'`"
_CORRECTION = re.compile(
    r"^no[,.]|\b(wait|oops|sorry|apologies|actually|corrected|correction|fixed|revised|my mistake|second thought"
    r"|i (forgot|missed)|that (misses|lacks)|that('s| is| was) (wrong|incorrect|not right)"
    r"|(correct|final) (query|sql|form|answer|version))\b",
    re.IGNORECASE,
)
_OFFERED_INLINE = re.compile(r"(?::|\b(?:use|try|be|is))[*\s]*`([^`]+)`", re.IGNORECASE)
_ALTERNATIVE = re.compile(r"^\W*(or|question)\b|\b(if|alternative(ly)?|optional(ly)?|also|another)\b", re.IGNORECASE)

_JSON_START = re.compile(r"""(?=\{\s*["'}]|\[\s*[\]{"])""")
_NEXT_CALL = re.compile(r"(?:[\s,;]|</?tool_call>)*(?=\{)")

_LOOKAHEAD_LINES = 100  # the most lines that are tried as the rest of a query
_SQL_FIRST_TOKENS = {"select", "with"}
# A snippet that starts with one of these continues an earlier snippet.
_CONTINUATIONS = {
    *("from", "where", "and", "or", "join", "inner", "left", "right", "full", "cross", "on", "group", "having"),
    *("order", "limit", "offset", "union", "intersect", "except", "asc", "desc", "like", "between", ")", "]", ","),
}
_SQL_KEYWORDS = {
    *_SQL_FIRST_TOKENS,
    *_CONTINUATIONS,
    *("natural", "outer", "using", "as", "by", "not", "in", "is", "null", "isnull", "notnull", "exists", "distinct"),
    *("case", "when", "then", "else", "end", "collate", "glob", "escape", "nulls", "over", "partition", "window"),
}


class _Kind(Enum):
    CODE = auto()
    LABEL = auto()
    PROSE = auto()
    AMBIGUOUS = auto()  # `Result` may be a heading, or a column


class _Line(NamedTuple):
    kind: _Kind
    text: str


def without_thinking(reply: str) -> str:
    """Return what follows a model's thinking. The opening tag may be missing, since some chat templates write it."""
    return reply.rpartition(END_OF_THINKING)[2].partition(THINK)[0].strip()


def first_token(form: str, language: Language) -> str:
    """Return a form's first token in lower case, or "" for an empty form."""
    return "".join(language.tokens(form)[:1]).casefold()


def extract_form(reply: str, language: Language, first_tokens: Collection[str]) -> str:
    """Return the form in a reply, or "" if it has none. `first_tokens` are those that training forms start with."""
    if language.name == JSON:
        return language.tidied(_extract_json(without_thinking(reply)))
    if is_sql(language.name):
        first_tokens = {*first_tokens, *_SQL_FIRST_TOKENS}
    return _Extractor(language, first_tokens).extract(without_thinking(reply))


def _extract_json(reply: str) -> str:
    """Return the first object or array of a reply's fenced blocks, or else of the reply. Several in a row are a list.

    One that is broken is returned as it is, since a part of it might pass for a form.
    """
    text = next((block for block in _FENCED.findall(reply) if _JSON_START.search(block)), reply)
    start = _JSON_START.search(text)
    if start is None:
        return "null" if re.fullmatch(r"\W*(json\s+)?null\W*", text) else ""
    values = []
    while start:
        try:
            _, end = json.JSONDecoder(strict=False).raw_decode(text, start.end())
        except (ValueError, RecursionError):
            return text[start.end() :]
        values.append(text[start.end() : end])
        start = _NEXT_CALL.match(text, end) if values[-1].startswith("{") else None
    return values[0] if len(values) == 1 else f"[{', '.join(values)}]"


@dataclass(frozen=True)
class _Extractor:
    language: Language
    first_tokens: Collection[str]

    # Choosing among the snippets

    def extract(self, reply: str) -> str:
        """Return the form after the last correction ("Wait, ...") that has one, or else the reply's first form."""
        groups = self._snippet_groups(reply)
        snippets = [snippet for group in groups for snippet in group]
        prose = list(self._prose(reply))
        has_alternatives = any(_ALTERNATIVE.search(text) for _, text in prose)
        for start, text in reversed(prose):
            if start and _CORRECTION.search(text) and not _ALTERNATIVE.match(text):
                form = self._corrected_form(reply[start:], snippets, has_alternatives)
                if form:
                    return form
        if any(map(self._starts_like_a_form, snippets)):
            return self._choose(groups, has_alternatives)
        fenced, unfenced, _ = groups
        return next(filter(None, [*fenced, *unfenced, self._tidied(reply)]), "")

    def _corrected_form(self, correction: str, all_snippets: list[str], has_alternatives: bool) -> str:
        """Return the form that the end of a reply offers in place of a draft, or "" where it only explains."""
        fenced, unfenced, _ = self._snippet_groups(correction)
        unfenced = [snippet for snippet in unfenced if self._starts_as_code(snippet) or self._is_form(snippet)]
        inline = [self._tidied(span) for span in _OFFERED_INLINE.findall(_FENCED.sub("", correction))]
        form = self._choose((fenced, unfenced, inline), has_alternatives)
        return "" if self._is_part_of(form, all_snippets, prefix_counts=form in inline) else form

    def _choose(self, groups: Sequence[list[str]], has_alternatives: bool) -> str:
        """Return the first snippet that is no part of a longer form. Within a group, a well-formed one is preferred.

        A snippet that a longer form merely starts with is a step towards that form, unless the reply offers the
        longer form as an alternative.
        """
        forms = [snippet for group in groups for snippet in group if self._is_form(snippet)]
        for group in groups:
            candidates = [
                (index, snippet)
                for index, snippet in enumerate(group)
                if self._starts_like_a_form(snippet)
                and not self._is_part_of(snippet, forms, prefix_counts=not has_alternatives)
            ]
            if candidates:
                whole = [snippet for index, snippet in candidates if self._stands_alone(group, index)]
                return next(filter(self.language.is_well_formed, whole), next(iter(whole), ""))
        return ""

    def _stands_alone(self, group: list[str], index: int) -> bool:
        """Return whether a snippet is complete: no other contains it, and no loose clause lies around it.

        A clause that the snippet also holds is only quoted, to explain it.
        """
        snippet = group[index]
        neighbours = group[:index] if snippet.endswith(";") else [*group[:index], *group[index + 1 : index + 2]]
        for neighbour in neighbours:
            if self._is_loose_clause(neighbour) and self._comparable(neighbour) not in self._comparable(snippet):
                return False
        return not self._is_part_of(snippet, group, prefix_counts=False)

    def _is_part_of(self, snippet: str, others: Collection[str], prefix_counts: bool) -> bool:
        part = self._comparable(snippet)
        for other in map(self._comparable, others):
            if part in other[1:] or (prefix_counts and other != part and other.startswith(part)):
                return True
        return False

    def _comparable(self, snippet: str) -> str:
        """Return a snippet's tokens in lower case, with a space on both sides of each."""
        return f" {' '.join(self.language.tokens(snippet.rstrip(';'))).casefold()} "

    def _prose(self, reply: str) -> Iterator[tuple[int, str]]:
        """Yield each label or line of prose outside the fences, with the offset at which its line starts."""
        unfenced = _FENCED.sub(lambda block: "\n" * len(block[0]), reply)
        for line in re.finditer(r".+", unfenced):
            kind, text = self._classified(line[0])[0]
            if kind is not _Kind.CODE:
                yield line.start(), re.sub("`[^`]*`", "", text).strip()

    # Dividing a reply into snippets

    def _snippet_groups(self, reply: str) -> tuple[list[str], list[str], list[str]]:
        """Return the snippets in fenced blocks, those in the other lines, and those in backticks."""
        fenced = [snippet for block in _FENCED.findall(reply) for snippet in self._snippets(self._without_tag(block))]
        unfenced = self._snippets(_FENCED.sub("\n---\n", reply))
        inline = [self._tidied(span) for span in re.findall("`([^`]+)`", _FENCED.sub("", reply))]
        return fenced, unfenced, inline

    def _snippets(self, text: str) -> list[str]:
        lines = [part for line in text.splitlines() for part in self._classified(line)]
        whole = self._tidied(text)
        if is_sql(self.language.name):
            return [whole] if self._is_form(whole) else self._sql_snippets(lines)
        # Other languages would accept prose as part of a form, so the strictest reading is tried first.
        strictest = self._runs(lines, {_Kind.CODE})
        for snippets in (strictest, self._runs(lines, {_Kind.CODE, _Kind.AMBIGUOUS}), [whole]):
            if snippets and self._is_form(snippets[0]):
                return snippets
        return strictest

    def _runs(self, lines: list[_Line], kinds: set[_Kind]) -> list[str]:
        runs = (run for is_wanted, run in groupby(lines, key=lambda line: line.kind in kinds) if is_wanted)
        return [snippet for run in runs if (snippet := self._joined(list(run)))]

    def _sql_snippets(self, lines: list[_Line]) -> list[str]:
        snippets, start = [], 0
        while start < len(lines):
            end = start + 1
            if lines[start].kind is _Kind.CODE and lines[start].text.strip():
                end = self._end_of_query(lines, start)
                snippets.append(self._joined(lines[start:end]))
            start = end
        return list(filter(None, snippets))

    def _end_of_query(self, lines: list[_Line], start: int) -> int:
        """Return the index of the first line after the query that begins at `start`.

        A line of SQL can look like a bullet (`- discount + tax`) or a sentence (`Natural Join state`). So SQL's
        grammar decides: the query takes in as many further lines as it can while it stays well-formed.
        """
        end = _end_of_code(lines, start)
        limit = min(end + _LOOKAHEAD_LINES, len(lines))
        limit = next((index for index in range(end, limit) if lines[index].kind is _Kind.LABEL), limit)
        query = self._joined(lines[start:end])
        if not self._starts_like_a_form(query.lstrip(_QUOTES)):
            return end
        for later_end in range(limit, end, -1):
            longer = self._joined(lines[start:later_end])
            if self._is_form(longer) and not self._adds_a_stray_word(query, longer):
                end = _end_of_code(lines, later_end)
                break
        if end < limit and self._is_broken_sql(lines[end].text):
            end = _end_of_code(lines, end + 1)
        return end

    def _adds_a_stray_word(self, query: str, longer: str) -> bool:
        """Return whether `longer` only adds a word such as `Explanation`, which SQL would read as an unused alias."""
        tokens = self._comparable(query).split()
        added = self._comparable(longer).split()[len(tokens) :]
        return len(added) == 1 and added[0] not in {*tokens, *_SQL_KEYWORDS} and self._is_form(query)

    def _is_broken_sql(self, line: str) -> bool:
        """Return whether a line that the grammar rejects is still more like SQL than like English."""
        tokens = [token.casefold() for token in self.language.tokens(line)]
        if line.rstrip().endswith(_SENTENCE_ENDS) or re.search(r"`|\*\*|^\s*(#|</?\w+>|\d+\. |[-=_*]{3})", line):
            return False
        is_plain_word = [token.isalpha() and token not in _SQL_KEYWORDS for token in tokens]
        if any(first and second for first, second in pairwise(is_plain_word)):
            return False
        return any(token in _SQL_KEYWORDS or token[0] in "+-*/(=<>" for token in tokens[1:])

    def _joined(self, lines: list[_Line]) -> str:
        return self._tidied("\n".join(line.text for line in lines))

    def _without_tag(self, block: str) -> str:
        """Remove the name of the language that follows an opening fence, unless it is the form's first word."""
        return block if self._starts_like_a_form(block) else _FENCE_TAG.sub("", block)

    def _tidied(self, text: str) -> str:
        """Put a snippet on one line, without quotes around the whole of it."""
        text = text.strip()
        if len(text) > 2 and text[0] == text[-1] in _QUOTES and self._starts_like_a_form(text[1:-1]):
            text = text[1:-1].strip()
        if is_sql(self.language.name):
            text = text.removesuffix(".")
        return self.language.tidied(text).strip()

    # Classifying lines

    def _classified(self, line: str) -> list[_Line]:
        """Return a line with its kind. A line such as `Answer: SELECT 1` is split into its label and the rest."""
        label = _LABEL.match(line)
        if not label or self._starts_as_code(line):
            return [_Line(self._kind(line), line)]
        rest = line[label.end() :]
        rest_kind = self._kind(rest) if self._starts_like_a_form(rest.lstrip(_QUOTES)) else _Kind.PROSE
        return [_Line(_Kind.LABEL, label[0]), _Line(rest_kind, rest)]

    def _kind(self, line: str) -> _Kind:
        """Classify a line. In doubt it is code, since that can only make a form ill-formed, and never shorter."""
        tokens = self.language.tokens(line)
        if not tokens or self._starts_as_code(line):
            return _Kind.CODE
        if _HEADING_OR_BULLET.match(line):
            return _Kind.PROSE
        if not line.lstrip()[0].isalpha():
            return _Kind.CODE
        starts_with_keyword = self._is_keyword(tokens[0])
        has_comparison = re.search(r"[=<>]", line)
        if tokens[-1].endswith(_SENTENCE_ENDS):
            return _Kind.CODE if starts_with_keyword and has_comparison else _Kind.PROSE
        has_call_or_list = re.search(r"\w\(|[(,]\s*$", line)
        has_capital_keyword = any(token.isupper() and self._is_keyword(token) for token in tokens)
        if starts_with_keyword or has_comparison or has_call_or_list or has_capital_keyword or not tokens[0].istitle():
            return _Kind.CODE
        return _Kind.PROSE if len(tokens) > 2 and all(map(str.isalpha, tokens[:3])) else _Kind.AMBIGUOUS

    def _starts_as_code(self, line: str) -> bool:
        """Return whether a line starts with a keyword such as `WHERE` or `where`. `Where` may begin a sentence."""
        token = "".join(self.language.tokens(line)[:1])
        return self._is_keyword(token) and not token.istitle()

    def _is_keyword(self, token: str) -> bool:
        return token.casefold() in _CONTINUATIONS or token.casefold() in self.first_tokens

    def _is_form(self, snippet: str) -> bool:
        return self._starts_like_a_form(snippet) and self.language.is_well_formed(snippet)

    def _starts_like_a_form(self, snippet: str) -> bool:
        return first_token(snippet, self.language) in self.first_tokens

    def _is_loose_clause(self, snippet: str) -> bool:
        return first_token(snippet, self.language) in _CONTINUATIONS and not self._starts_like_a_form(snippet)


def _end_of_code(lines: list[_Line], start: int) -> int:
    """Return the index of the first line at or after `start` that is not code."""
    return next((index for index in range(start, len(lines)) if lines[index].kind is not _Kind.CODE), len(lines))
