"""Generated corpora for testing composition: questions about films, commands, and sentences with positions."""
# ruff: noqa: E501

import random
from itertools import product

from tests.support.invented import FIRST, LAST

NAMES = {
    "person": [f"{first} {last}".lower() for first, last in zip(FIRST * 2, LAST * 3, strict=False) if "'" not in last],
    "film": [*["driftwood", "undertow", "halcyon", "tinder", "vesper", "marrow", "solstice", "kestrel", "lantern", "quarry", "ember", "fathom", "gannet", "harrow"], "cold harbour", "salt road", "paper moths", "late frost", "tin crown", "glass orchard"],
    "studio": ["northlight", "bluebell", "ironside", "meridian", "foxglove", "pinnacle", "redwing"],
}  # fmt: skip
NOUNS = {
    "person": [("actor", "actor", "actors"), ("person", "person", "people"), ("writer", "writer", "writers"), ("actor", "performer", "performers")],
    "film": [("film", "film", "films"), ("film", "movie", "movies"), ("comedy", "comedy", "comedies")],
    "studio": [("studio", "studio", "studios"), ("studio", "company", "companies")],
}  # fmt: skip
# What it picks, its symbol and what it takes; its wordings after a noun; and those that end a question.
RELATIONS = [
    ("film", "directed_by", "person", ["directed by {}", "by {}", "that {} directed", "that were directed by {}"], ["did {} direct", "were directed by {}"]),
    ("film", "made_by", "studio", ["from {}", "made by {}", "of {}", "which {} produced"], ["come from {}", "did {} produce", "were made by {}"]),
    ("film", "starring", "person", ["with {}", "starring {}", "that feature {}", "in which {} plays"], ["feature {}", "does {} appear in", "star {}"]),
    ("film", "sequel_to", "film", ["that follow {}", "following {}", "after {}"], ["follow {}", "came after {}"]),
    ("person", "cast_of", "film", ["in {}", "of {}", "who appear in {}", "playing in {}"], ["are in {}", "appear in {}", "play in {}"]),
    ("person", "works_for", "studio", ["at {}", "of {}", "who work for {}", "employed by {}"], ["work for {}", "does {} employ", "are at {}"]),
    ("person", "friend_of", "person", ["who know {}", "knowing {}", "close to {}", "whom {} knows"], ["know {}", "does {} know", "are close to {}"]),
    ("studio", "maker_of", "film", ["behind {}", "that made {}", "of {}"], ["made {}", "produced {}"]),
    ("studio", "employer_of", "person", ["that employ {}", "employing {}"], ["employ {}", "does {} work for"]),
]  # fmt: skip
ADJECTIVES = {
    "person": [("oldest", "oldest"), ("youngest", "youngest"), ("tallest", "tallest")],
    "film": [("longest", "longest"), ("shortest", "shortest"), ("oldest", "oldest"), ("oldest", "earliest")],
    "studio": [("largest", "largest"), ("largest", "biggest"), ("smallest", "smallest")],
}
MEASURES = {
    "person": [("age", "age", "how old is {}"), ("salary", "salary", "how much does {} earn")],
    "film": [("budget", "budget", "how much did {} cost"), ("runtime", "length", "how long is {}"), ("audience", "audience", "how many people saw {}")],
    "studio": [("revenue", "revenue", "how much does {} earn"), ("staff", "size", "how big is {}")],
}  # fmt: skip


def film_examples(count, seed=0):
    generator, found = random.Random(seed), {}

    def pick(options):
        return generator.choices(options, [1 / (rank + 1) for rank in range(len(options))])[0]

    def relation(kind, depth, wordings):
        _, symbol, taken, *both = pick([one for one in RELATIONS if one[0] == kind])
        words, form = thing(taken, depth - 1)
        return pick(both[wordings]).format(words), f"{symbol}({form})", symbol, taken

    def group(kind, depth, plural):
        symbol, *nouns = pick(NOUNS[kind])
        words, form = nouns[plural], f"{symbol}(all)"
        if depth > 0 and generator.random() < 0.7:
            said, inner, *_ = relation(kind, depth, 0)
            words, form = f"{words} {said}", f"{symbol}({inner})"
        return (f"famous {words}", f"famous({form})") if generator.random() < 0.08 else (words, form)

    def best(kind, depth):
        """Its words before and after the noun, and what wraps the noun's form."""
        if generator.random() < 0.6:
            symbol, word = pick(ADJECTIVES[kind])
            return f"{word} ", "", f"{symbol}({{}})"
        symbol, word, _ = pick(MEASURES[kind])
        end, said = pick([("top", "highest"), ("bottom", "lowest"), ("top", "greatest"), ("top", "largest")])
        return "", f" with the {said} {word}", f"{end}({symbol}({{}}))"

    def thing(kind, depth):
        if (chance := generator.random()) < 0.55 or depth < 0:
            name = pick(NAMES[kind])
            return name, f"{kind}_id('{name}')"
        if chance < 0.75:
            words, form = group(kind, depth, True)
            return pick(["", "the "]) + words, form
        (before, after, wrapper), (words, form) = (
            best(kind, depth),
            group(kind, depth - (generator.random() < 0.5), False),
        )
        return f"the {before}{words}{after}", wrapper.format(form)

    def question():
        kind, chance = pick(["film", "person", "studio"]), generator.random()
        symbol, noun, nouns = pick(NOUNS[kind])
        if chance < 0.25:
            words, form = thing(kind, 2)
            return pick(["what is {}", "name {}", "give me {}", "can you list {}"]).format(words), form
        if chance < 0.5:
            (words, form), (measure, word, own) = thing(kind, 2), pick(MEASURES[kind])
            return pick([f"what is the {word} of {{}}", own, f"tell me the {word} of {{}}"]).format(
                words
            ), f"{measure}({form})"
        if chance < 0.58:
            _, after, wrapper = best(kind, 0)
            if after:
                return f"{pick(['which', 'what'])} {noun}{after.replace('with', 'has')}", wrapper.format(
                    f"{symbol}(all)"
                )
        said, inner, *_ = relation(kind, 2, 1)
        if chance < 0.72:
            return f"how many {nouns} {said}", f"count({symbol}({inner}))"
        if chance < 0.76 and not said.startswith(("did", "does", "are", "were")):
            return f"which {nouns} do not {said}", f"except({symbol}(all),{inner})"
        return f"{pick(['which', 'what'])} {nouns} {said}", f"{symbol}({inner})"

    while len(found) < count:
        words, form = question()
        found[f"{words} ?"] = f"ask({form})"
    return list(found.items())


MOVES = {"hop": "HOP", "nod": "BOW", "spin": "TWIRL", "dax": "LEAP"}


def command_examples():
    """Flat forms with repeats, in which `dax` has only ever stood alone. Then the commands that combine it."""
    hands = {"": [], " north": ["FACE_N"], " south": ["FACE_S"]}
    steps = [
        (f"{move}{hand}{times}", (hands[hand] + [MOVES[move]]) * count)
        for move, hand, (times, count) in product(MOVES, hands, [("", 1), (" again", 2), (" trebly", 3)])
    ]
    both = [(f"{one} then {other}", first + second) for (one, first), (other, second) in product(steps, repeat=2)]
    examples = [(words, " ".join(form)) for words, form in steps + both]
    later = [one for one in examples if "dax" in one[0] and one[0] != "dax"]
    return [one for one in examples if one not in later], later


def sentence_examples():
    """Forms in the style of COGS, in which only objects have a place. Then sentences whose subjects have one."""
    nouns, verbs = ["otter", "kite", "drum", "heron"], {"chased": "chase", "drew": "draw", "hid": "hide"}

    def article(*reasons):
        return random.Random(repr(reasons)).choice(["a", "the"])

    def phrase(determiner, noun, start, place):
        """Its words, its conjuncts by the position that orders them, and its variable."""
        conjuncts = [(start + 1, determiner == "the", f"{noun} ( x _ {start + 1} )")]
        words = [determiner, noun]
        if place:
            further, inner, variable = phrase(article(noun, place, start), place, start + 3, None)
            words += ["near", *further]
            conjuncts += [(start + 1, False, f"{noun} . nmod . near ( x _ {start + 1} , {variable} )"), *inner]
        return words, conjuncts, f"x _ {start + 1}"

    def sentence(subject, verb, object_, places):
        first, conjuncts, agent = phrase(article(subject, verb, object_), subject, 0, places[0])
        second, others, theme = phrase(article(object_, verb, places), object_, len(first) + 1, places[1])
        roles = [
            f"{verbs[verb]} . {role} ( x _ {len(first)} , {one} )" for role, one in [("agent", agent), ("theme", theme)]
        ]
        conjuncts = sorted([*conjuncts, *((len(first), False, one) for one in roles), *others], key=lambda one: one[0])
        definite = "".join(f"* {text} ; " for _, is_definite, text in conjuncts if is_definite)
        form = definite + " AND ".join(text for _, is_definite, text in conjuncts if not is_definite)
        return " ".join([*first, verb, *second, "."]), form

    triples = [(one, verb, other) for one, verb, other in product(nouns, verbs, nouns) if one != other]
    known = [sentence(*triple, (None, place)) for triple in triples for place in (None, "pond", "gate")]
    return known, [sentence(*triple, ("gate", None)) for triple in triples]
