"""Puts together again the rules that compression has cut into fragments."""

from collections import Counter

from semparse_core.augment.recombination.flat.rules import HOLES, MOST_HOLES, WHOLE, Derivation, Rule, Slot

_FEWEST_USES = 2
_NEARLY_ALL = 0.95  # the share of a fragment's uses that are in one slot


def with_fragments_merged(rules: list[Rule], derivations: list[Derivation]) -> list[Rule]:
    """Return the rules that the derivations use, with those that are fragments of one put together again.

    Compression may cut `[1] after [2]` into `[1] [2]` and `[1] after`, which hides what binds tighter than it.
    """
    rules = list(rules)
    while True:
        uses = Counter(use for derivation in derivations for use in derivation.uses())
        of_rules: Counter[int] = Counter()
        for (rule, _), count in uses.items():
            of_rules[rule] += count
        bound = (
            (child, slot)
            for (child, slot), count in uses.most_common()
            if slot != WHOLE
            and slot[0] != child
            and count >= max(_FEWEST_USES, _NEARLY_ALL * of_rules[child])
            and _are_fragments(rules[slot[0]], rules[child])
        )
        if (use := next(bound, None)) is None:
            return list(dict.fromkeys(rules[number] for number in sorted(of_rules)))
        child, (parent, hole) = use
        rules.append(rules[parent].with_hole_filled(hole, rules[child]))
        derivations = [_with_merged(derivation, use, len(rules) - 1) for derivation in derivations]


def _are_fragments(parent: Rule, child: Rule) -> bool:
    if len(parent.holes) + len(child.holes) - 1 > MOST_HOLES:
        return False
    return not parent.words or (bool(child.holes) and (parent.form in HOLES or child.form in HOLES))


def _with_merged(derivation: Derivation, use: tuple[int, Slot], merged: int) -> Derivation:
    (rule, children), (child, (parent, hole)) = derivation, use
    if rule == parent and children[hole].rule == child:
        rule, children = merged, (*children[:hole], *children[hole].children, *children[hole + 1 :])
    return Derivation(rule, tuple(_with_merged(inner, use, merged) for inner in children))
