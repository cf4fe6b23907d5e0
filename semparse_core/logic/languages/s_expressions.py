"""S-expressions, `( head argument ... )`, in which variables start with `$`."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from semparse_core.logic.canonical import rename_variables
from semparse_core.logic.languages.language import SEQUENCE, Language, register_language
from semparse_core.logic.tokens import spaced_form_tokens
from semparse_core.logic.tree import Tree, read_tree, subtrees, tree_tokens

LAMBDA = "lambda"


@register_language
class SExpressions(Language):
    name = "sexpr"
    comparison = "as trees, with the children of and/or in any order"
    masked_value = "\u25a1"

    def tree(self, tokens: Sequence[str]) -> "Tree | None":
        tree = read_tree(tokens)
        if tree is None:
            return super().tree(tokens)  # a name of several tokens
        return tree if all(node and isinstance(node[0], str) for node in subtrees(tree)) else None

    def tokens_of(self, tree: Tree) -> list[str]:
        if isinstance(tree, tuple) and tree[0] == SEQUENCE:
            return [token for child in tree[1:] for token in tree_tokens(child)]
        return tree_tokens(tree)

    def canonical(self, form: str, renamed: bool) -> "Tree | None":
        tree = read_tree(self.tokens(form))
        return None if tree is None else self.sort_children(rename_variables(tree) if renamed else tree)

    def value_positions(self, tokens: Sequence[str]) -> list[bool]:
        depths = accumulate((token == "(") - (token == ")") for token in tokens)
        return [
            self.literal(token) is not None or token[0].isdigit() or (depth > 0 and before != "(")
            for token, before, depth in zip(tokens, ["", *tokens], depths, strict=False)
        ]


@register_language
class LambdaCalculus(SExpressions):
    """The language of the paper's corpora, which has no literals. Whatever was stored without a language has it."""

    name = LAMBDA
    comparison = "as s-expressions with the children of and/or in any order, and otherwise token for token"

    def spaced_tokens(self, form: str) -> Iterator[tuple[bool, str]]:
        return iter(spaced_form_tokens(form))

    def literal(self, token: str) -> None:
        return None

    def tidied(self, form: str) -> str:
        return " ".join(form.split())

    def value_positions(self, tokens: Sequence[str]) -> list[bool]:
        """Say for each token whether a value could stand there, in a form of any shape.

        Stored studies have forms of other shapes in this language, and their query splits must come out as they did.
        """
        rule = SExpressions if list(tokens[:1]) == ["("] else Language
        by_rule = rule.value_positions(self, tokens)
        in_quotes = [count % 2 == 1 for count in accumulate(token in ("'", '"') for token in tokens)]
        return [is_value or is_quoted for is_value, is_quoted in zip(by_rule, in_quotes, strict=True)]
