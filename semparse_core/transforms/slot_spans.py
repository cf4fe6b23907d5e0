"""The transform for TOP: the model writes the intent and its slots, and the question supplies the words around them.

`[IN:GET_WEATHER weather in [SL:LOCATION Boston ] ? ]` is learned as `[IN:GET_WEATHER [SL:LOCATION Boston ] ]`, as in
Aghajanyan et al. (2020). A form is rejected unless its slots are spans of the question, in their order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

from semparse_core.data.words import pieces
from semparse_core.logic.languages import LANGUAGES
from semparse_core.logic.tree import Tree, atoms
from semparse_core.transforms.contract import Question, TrainingData, Transform, register_transform

_SAMPLE = 1000
_LEAST_SPELT_OUT = 0.97  # the share of the forms that must have just the words of their question
_WITHOUT_BRACKETS = str.maketrans("[]", "  ")


@register_transform("slot_spans")
@dataclass(frozen=True)
class SlotSpans(Transform):
    """Takes the words around the slots out of a form, and puts them back as the training forms spell them."""

    required_language = "top"

    lower_case: bool
    spaces_punctuation: bool

    @classmethod
    def fit(cls, data: TrainingData) -> Self | None:
        """Return None for forms that do not hold their questions, such as those that have only the slots already."""
        sample = data.examples[:: 1 + len(data.examples) // _SAMPLE]
        for lower_case, spaces_punctuation in product((False, True), repeat=2):
            transform = cls(lower_case, spaces_punctuation)
            spelt_out = sum(transform._filled_in(_tree(form), question) == _tree(form) for question, form in sample)
            if spelt_out >= _LEAST_SPELT_OUT * len(sample):
                return transform
        return None

    def rewrite_form(self, form: str, question: Question) -> str:
        """Drop the words outside the slots. Where a slot's words occur twice, keep enough before it to say which."""
        tree = _tree(form)
        gold_starts = _starts(tree, question.text)
        kept: list[Tree] = list(tree[:1])
        before: list[str] = []
        for place, child in enumerate(tree[1:]):
            if isinstance(child, str):
                before = child.split()
                continue
            for count in range(len(before) + 1):
                anchored: list[Tree] = [" ".join(before[-count:]), child] if count else [child]
                starts = _starts((*kept, *anchored), question.text)
                if not (starts and gold_starts) or starts[-1] == gold_starts[place]:
                    break
            kept, before = kept + anchored, []
        return _form(tuple(kept)) if tree else form

    def restore_form(self, form: str, question: Question) -> str | None:
        tree = self._filled_in(_tree(form), question.text)
        return _form(tree) if tree else None

    def _filled_in(self, tree: tuple[Tree, ...], question: str) -> tuple[Tree, ...] | None:
        """Return the tree with all the question's words, or None if the words that it has are not the question's."""
        starts = _starts(tree, question) if tree else None
        if starts is None:
            return None
        question = question.translate(_WITHOUT_BRACKETS)
        typed = pieces(question)
        position = 0

        def words_up_to(end: int) -> list[Tree]:
            """Take the next words, as one literal or none."""
            nonlocal position
            span, position = typed[position:end], end
            if not span:
                return []
            words = [piece[0] for piece in span]
            text = " ".join(words if self.spaces_punctuation else question[span[0].start() : span[-1].end()].split())
            return [text.lower() if self.lower_case else text]

        def as_typed(node: Tree) -> list[Tree]:
            if isinstance(node, str):
                return words_up_to(position + len(pieces(node)))
            return [(node[0], *(part for child in node[1:] for part in as_typed(child)))]

        children: list[Tree] = []
        for child, start in zip(tree[1:], starts, strict=True):
            if isinstance(child, tuple):
                children += words_up_to(start) + as_typed(child)
        return (tree[0], *children, *words_up_to(len(typed)))


def _starts(tree: tuple[Tree, ...], question: str) -> list[int] | None:
    """Return where each child of the root starts among the question's pieces, or None if one is not there.

    Each takes the first place that is left. Words outside a slot must stand right before the next slot.
    """
    words, children = _folded(question.translate(_WITHOUT_BRACKETS)), tree[1:]
    spans = [[word for atom in atoms(child) if atom[0] != "[" for word in _folded(atom)] for child in children]
    starts, end = [], 0
    for place, (child, span) in enumerate(zip(children, spans, strict=True)):
        following = spans[place + 1] if isinstance(child, str) and place + 1 < len(spans) else []
        start = _find(span + following, words, end)
        if start is None or not span:
            return None
        starts.append(start)
        end = start + len(span)
    return starts


def _find(wanted: Sequence[str], words: Sequence[str], first: int) -> int | None:
    return next((start for start in range(first, len(words)) if words[start : start + len(wanted)] == wanted), None)


def _folded(text: str) -> list[str]:
    return [piece[0].casefold() for piece in pieces(text)]


def _tree(form: str) -> tuple[Tree, ...]:
    """Return a form's tree, which is empty if the form is ill-formed."""
    top = LANGUAGES["top"]
    return tuple(top.tree(top.tokens(form)) or ())


def _form(tree: Tree) -> str:
    return " ".join(LANGUAGES["top"].tokens_of(tree))
