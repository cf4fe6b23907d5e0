"""The augmenter of the language `json`."""

from collections.abc import Callable, Iterable, Sequence
from itertools import cycle, islice
from random import Random

from semparse_core.augment.commands.command import Command
from semparse_core.augment.commands.declines import Declines
from semparse_core.augment.commands.english import are_english
from semparse_core.augment.commands.variants import Variants
from semparse_core.augment.contract import COMMANDS, Augmenter, Pair, register_augmenter
from semparse_core.tools.mentions import Wording
from semparse_core.tools.short_form import ShortForms

_EXAMPLES_PER_SYNTHETIC_PAIR = 0.15
_SHARE_DECLINED, _SHARE_FROM_SCHEMA, _SHARE_JOINED = 0.17, 0.05, 0.1
_LEAST_FROM_SCHEMA = 12  # pairs for each tool
_TRIES_PER_PAIR = 5


@register_augmenter(COMMANDS)
class Commands(Augmenter):
    """Adds `training.synthetic_pairs` new pairs to the examples, which it repeats so that they are not drowned."""

    def draw(self, examples: Sequence[Pair], seed: int) -> list[Pair]:
        short_forms, count = self.task.short_forms, self.task.training.synthetic_pairs
        assert short_forms is not None
        random = Random(seed)
        commands = [command for pair in examples if (command := Command.read(short_forms, *pair))]
        random.shuffle(commands)
        in_english = are_english([text for text, _ in examples])
        variants = Variants(short_forms, commands, in_english, random)
        in_turn = cycle(commands)

        def made(wanted: float, make: Callable[[], Command | None]) -> list[Pair]:
            drawn = (make() for _ in range(round(_TRIES_PER_PAIR * wanted)))
            return list(islice(filter(None, map(self._checked, drawn)), round(wanted)))

        pairs = []
        if short_forms.tools.has_calls:
            tools = cycle(short_forms.places.values())
            least = min(_LEAST_FROM_SCHEMA * len(short_forms.places), count / 2)
            pairs += made(max(_SHARE_FROM_SCHEMA * count, least), lambda: variants.from_schema(next(tools)))
            pairs += made(_SHARE_DECLINED * count, Declines(short_forms, commands, variants, in_english, random).draw)
        if short_forms.has_several_calls and in_english:
            pairs += made(_SHARE_JOINED * count, variants.joined)
        if commands:
            pairs += made(count - len(pairs), lambda: variants.of(next(in_turn)))
        return [*list(examples) * _repeats(len(examples), count), *pairs]

    def _checked(self, command: Command | None) -> Pair | None:
        """Return a made command as a pair, if its calls fit the tools and can be read from its words."""
        short_forms = self.task.short_forms
        if command is None or short_forms is None:
            return None
        wording = Wording(command.text)
        form = short_forms.short_form(command.calls, wording)
        read = short_forms.read(form, wording)
        return (command.text, form) if read and read[0] == command.calls and wording.question_length else None


def pairs_with_commands(examples: int, synthetic: int) -> int:
    """Return about how many pairs an epoch has, with this many examples and synthetic pairs."""
    return examples * _repeats(examples, synthetic) + synthetic


def _repeats(examples: int, synthetic: int) -> int:
    return max(1, round(_EXAMPLES_PER_SYNTHETIC_PAIR * synthetic / examples))


def held_out_declines(
    short_forms: ShortForms, examples: Sequence[Pair], known_words: Iterable[str], count: int
) -> list[str]:
    """Return up to `count` lines that should get no call, from held-out examples and lines that training never has."""
    random = Random(0)
    commands = [command for pair in examples if (command := Command.read(short_forms, *pair))]
    in_english = are_english([text for text, _ in examples])
    variants = Variants(short_forms, commands, in_english, random)
    declines = Declines(
        short_forms,
        [command for command in commands if command.calls],
        variants,
        in_english,
        random,
        known_words,
        is_held_out=True,
    )
    drawn = (declines.draw() for _ in range(_TRIES_PER_PAIR * count))
    return list(dict.fromkeys(command.text for command in drawn if command))[:count]
