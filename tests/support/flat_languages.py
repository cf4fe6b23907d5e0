"""Generated command languages whose forms are flat. Each function returns one random question and its tokens."""

from random import Random

STITCHES = {"knit": "K", "purl": "P", "slip": "SL", "cable": "C4", "loop": "YO", "twist": "TW"}
NOTES = {"dax": "red", "wif": "green", "lug": "blue", "zup": "yellow", "tufa": "pink"}
ARM = {
    "grab": ["OPEN", "CLOSE"],
    "drop": ["OPEN"],
    "go up": ["UP"],
    "rise": ["UP"],
    "go down": ["DOWN"],
    "wait": ["NOP"],
}


def knitting(random, depth=2):
    """Brackets that nest, counts, and a list with commas: `( knit , purl ) 3 times , slip`."""

    def item():
        if depth and random.random() < 0.3:
            words, tokens = knitting(random, depth - 1)
            words = f"( {words} )"
        else:
            words = random.choice(list(STITCHES))
            tokens = [STITCHES[words]]
        if random.random() < 0.5:
            count = random.choice([2, 3, 4])
            return f"{words} {count} times", tokens * count
        return (f"edged {words}", ["E", *tokens, "E"]) if random.random() < 0.2 else (words, tokens)

    items = [item() for _ in range(random.choice([1, 2, 2, 3]))]
    return " , ".join(words for words, _ in items), [token for _, tokens in items for token in tokens]


def colours(random):
    """Three levels of precedence: `fep` trebles, `blicket` surrounds, and `kiki`, the loosest, reverses."""

    def trebled():
        word = random.choice(list(NOTES))
        return (f"{word} fep", [NOTES[word]] * 3) if random.random() < 0.3 else (word, [NOTES[word]])

    def surrounded():
        (outer, outer_tokens), (inner, inner_tokens) = trebled(), trebled()
        if random.random() < 0.4:
            return f"{outer} blicket {inner}", outer_tokens + inner_tokens + outer_tokens
        return outer, outer_tokens

    parts = [surrounded() for _ in range(random.choice([1, 2, 2, 3]))]
    return " kiki ".join(words for words, _ in parts), [token for _, tokens in reversed(parts) for token in tokens]


def colours_of(question):
    """Return the tokens of any question of `colours`, however long."""
    first, _, rest = question.partition(" kiki ")
    if rest:
        return colours_of(rest) + colours_of(first)
    first, _, rest = question.partition(" blicket ")
    if rest:
        return colours_of(first) + colours_of(rest) + colours_of(first)
    return [NOTES[question.split()[0]]] * 3 ** question.count("fep")


def robot_arm(random):
    """Synonyms, idle words, actions of two tokens, separators, and tokens that every form has."""

    def step():
        words = random.choice(list(ARM))
        tokens = ARM[words]
        if random.random() < 0.25:
            words, tokens = f"carefully {words}", ["NOP", *tokens]
        if random.random() < 0.4:
            said, count = random.choice([("two times", 2), ("twice", 2), ("five times", 5)])
            words, tokens = f"{words} {said}", [*tokens, ";"] * (count - 1) + tokens
        return words, tokens

    words, tokens = step()
    if random.random() < 0.9:
        (other, its_tokens), joint = step(), random.choice(["and then", "then", "but first"])
        words = f"{words} {joint} {other}"
        tokens = [*its_tokens, ";", *tokens] if joint == "but first" else [*tokens, ";", *its_tokens]
    return random.choice(["", "", "please "]) + words, ["BEGIN", *tokens, "END"]


def by_length(language, count, seed=0):
    """Return `count` examples with short forms, and a quarter as many whose forms are all longer."""
    random, found = Random(seed), {}
    while len(found) < 5 * count // 4:
        question, tokens = language(random)
        found[question] = tokens
    ordered = sorted(found.items(), key=lambda example: len(example[1]))
    longer = [example for example in ordered[count:] if len(example[1]) > len(ordered[count - 1][1])]
    return [[(question, " ".join(tokens)) for question, tokens in part] for part in (ordered[:count], longer)]


def with_noise(examples, share, seed=0):
    """Drop, repeat or replace one token in this share of the forms."""
    random, noisy = Random(seed), []
    vocabulary = sorted({token for _, form in examples for token in form.split()})
    for question, form in examples:
        tokens = form.split()
        if random.random() < share and len(tokens) > 1:
            place = random.randrange(len(tokens))
            tokens[place : place + 1] = random.choice([[], [tokens[place]] * 2, [random.choice(vocabulary)]])
        noisy.append((question, " ".join(tokens)))
    return noisy
