"""Turns a tree that was put together from several into a form."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from semparse_core.augment.recombination.aligned import tokens_of
from semparse_core.logic.canonical import variable_name
from semparse_core.logic.languages import LANGUAGES
from semparse_core.logic.spelling import Spelling
from semparse_core.logic.tree import MAX_DEPTH, Tree, atoms, replaced

GROWTH = 3  # a new pair may be this many times as long as the longest example
_SAMPLE = 2000


@dataclass(frozen=True)
class FormWriter:
    """Writes a tree with the spacing and the names of variables that the training forms have."""

    language: str
    spelling: Spelling
    variables: list[str]  # what training calls a form's first variable, its second, and so on
    most_tokens: int

    @classmethod
    def learn(cls, forms: Sequence[str], language: str) -> "FormWriter":
        rules, distinct = LANGUAGES[language], list(dict.fromkeys(forms))
        names: dict[int, Counter[str]] = defaultdict(Counter)
        longest = sorted(distinct, key=len)[-_SAMPLE:]
        sample = [*distinct[:: 1 + len(distinct) // _SAMPLE], *longest]
        for form in sample:
            for number, name in enumerate(_variables(rules.tree(rules.tokens(form)) or ())):
                names[number][name] += 1
        variables: list[str] = []
        for counts in names.values():
            variables += [name for name, _ in counts.most_common() if name not in variables][:1]
        most_tokens = GROWTH * max((len(rules.tokens(form)) for form in longest), default=0)
        return cls(language, Spelling.learn(sample, rules), variables, most_tokens)

    def form(self, tree: Tree) -> str | None:
        """Return the tree's form, or None if it is too long, or has more variables than training has names for."""
        if self.variables:
            if len(variables := _variables(tree)) > len(self.variables):
                return None
            names = dict(zip(variables, self.variables, strict=False))
            renamed = {atom: names[name] + atom[len(name) :] for atom in atoms(tree) if (name := variable_name(atom))}
            tree = replaced(tree, renamed)
        tokens = tokens_of(tree, LANGUAGES[self.language])
        if len(tokens) > self.most_tokens or (len(tokens) > MAX_DEPTH and _depth(tree) > MAX_DEPTH // 2):
            return None
        return self.spelling.write(tokens, LANGUAGES[self.language])


def adopted(tree: Tree, shared: Mapping[str, str], mark: str = "'") -> Tree:
    """Rename a tree's variables for use inside another tree.

    Those in `shared` get the other tree's names. The rest get `mark` added, so that they clash with none of its own.
    """
    if isinstance(tree, tuple):
        return tuple(adopted(child, shared, mark) for child in tree)
    name = variable_name(tree)
    return tree if name is None else shared.get(name, name + mark) + tree[len(name) :]


def _variables(tree: Tree) -> list[str]:
    return list(dict.fromkeys(filter(None, map(variable_name, atoms(tree)))))


def _depth(tree: Tree) -> int:
    return 0 if isinstance(tree, str) else 1 + max(map(_depth, tree), default=0)
