"""Makes lines that should get no call, since a parser that has seen none calls some tool for whatever it is told."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from random import Random

from semparse_core.augment.commands.command import Command, phrase_around
from semparse_core.augment.commands.english import other_subjects, uncapitalised, without_politeness
from semparse_core.augment.commands.variants import Variants
from semparse_core.data.english import AUXILIARIES, FUNCTION_WORDS, QUESTION_WORDS, base_forms
from semparse_core.data.words import CONTEXT_MARK, plain_words
from semparse_core.tools.accounting import described_words, forbids
from semparse_core.tools.short_form import ShortForms

_NEGATIONS = (
    *("Don't", "Don't", "Don't", "don't", "Do not", "Do not", "Please don't", "Please do not", "Never", "Dont"),
    *("No need to", "You don't need to", "I don't want you to", "I didn't ask you to", "Don't ever", "You must not"),
    *("Make sure you don't", "Can you not", "No, don't", "Don\u2019t", "Better not", "You shouldn't"),
)
_ASKING_ABOUT = ("Did you", "Did I", "Why did you", "When did I", "Who told you to", "Why would I", "Did anyone")
_UNDOING = ("Cancel", "Cancel", "Delete", "Remove", "Stop", "Undo", "Forget about", "Get rid of")
_HELD_OUT_ONE_IN = 6
_SWITCHING = re.compile(
    r"(?P<verb>[a-z]+) (?:(?P<before>on|off) )?(?P<thing>(?:the|my) [\w ]+?)(?: (?P<after>on|off))?(?: please)?"
)
_ARTICLE = re.compile(r"\w+ (?:(?:me|up|on) )?(?:an?|the|my|some) ", re.IGNORECASE)
_NO_IMPERATIVES = (FUNCTION_WORDS | AUXILIARIES | QUESTION_WORDS) - {
    "show",
    "list",
    "give",
    "find",
    "tell",
    "get",
    "let",
}
# Verbs that commands of any subject have, so that sharing one says nothing of a line's subject.
_LIGHT_WORDS = FUNCTION_WORDS | {
    *("turn", "set", "make", "put", "take", "go", "going", "start", "open", "check", "add", "change", "switch", "off"),
    *("down", "new", "next", "today", "tomorrow", "tonight", "now", "one", "good", "say", "be", "into", "back"),
}


class Declines:
    """Draws commands that are forbidden, undone, asked about or incomplete, and lines on other subjects."""

    def __init__(
        self,
        short_forms: ShortForms,
        commands: Sequence[Command],
        variants: Variants,
        in_english: bool,
        random: Random,
        known_words: Iterable[str] = (),
        is_held_out: bool = False,
    ) -> None:
        """With `is_held_out`, the lines on other subjects are those that no parser is trained on.

        `known_words` are on the tools' subjects, besides those of `commands`.
        """
        self._short_forms, self._variants, self._random = short_forms, variants, random
        self._commands = [command for command in commands if len(command.calls) == 1]
        self._imperatives = [command for command in self._commands if _is_imperative(command)]
        self._switches = [
            command for command in self._imperatives if any(isinstance(filled.value, bool) for filled in command.filled)
        ]
        self._given = [command for command in commands if not command.calls]
        words = {word for place in short_forms.places.values() for word in described_words(place)}
        words.update(known_words)
        words.update(word for command in commands if command.calls for word in _words_beside_texts(command))
        self._subjects = {base for word in words - _LIGHT_WORDS for base in base_forms(word)}
        self._undoing = [verb for verb in _UNDOING if not self._is_on_subject(verb.split()[0])]
        if len(self._undoing) < len(_UNDOING) - 1:  # the tools can undo, so any of these verbs may ask them to
            self._undoing = []
        lines = [
            line for number, line in enumerate(other_subjects()) if (number % _HELD_OUT_ONE_IN == 0) == is_held_out
        ]
        self._elsewhere = [line for line in lines if not self._is_on_subject(line)] if in_english else []
        ways = {
            self._on_another_subject: 10,
            self._negated: 5,
            self._undone: 1,
            self._asked_about: 1,
            self._state_asked_for: 1,
        }
        self._ways = Counter(ways if in_english else {self._gibberish: 2})
        self._ways.update({self._incomplete: 2, self._given_line: 3 if self._given else 0})

    def draw(self) -> Command | None:
        [way] = self._random.choices(list(self._ways), list(self._ways.values()))
        text = way()
        return Command(self._variants.with_any_context(text), []) if text else None

    def _is_on_subject(self, line: str) -> bool:
        return any(not self._subjects.isdisjoint(base_forms(word)) for word in plain_words(line))

    def _on_another_subject(self) -> str | None:
        if not self._elsewhere:
            return None
        return self._variants.restyled(Command(self._random.choice(self._elsewhere), [])).text

    def _given_line(self) -> str:
        return self._variants.restyled(self._random.choice(self._given)).text

    def _gibberish(self) -> str:
        words = [self._variants.values.strange_word() for _ in range(self._random.randint(1, 7))]
        return " ".join(words)

    def _negated(self) -> str | None:
        command = self._imperative()
        return command and f"{self._random.choice(_NEGATIONS)} {command}"

    def _asked_about(self) -> str | None:
        command = self._imperative()
        return command and f"{self._random.choice(_ASKING_ABOUT)} {command}"

    def _state_asked_for(self) -> str | None:
        """Turn "Lock the door" into "Is the door locked?", and "Turn off the lights" into "Are the lights off?"."""
        parts = _SWITCHING.fullmatch(self._imperative(self._switches) or "")
        if not parts:
            return None
        verb, thing = parts["verb"], parts["thing"]
        state = (
            parts["before"] or parts["after"] or (verb if verb in ("open", "shut") else f"{verb.removesuffix('e')}ed")
        )
        return f"{'Are' if thing.endswith('s') else 'Is'} {thing} {state}{self._random.choice('?? ')}".strip()

    def _undone(self) -> str | None:
        """Turn "Set a timer for 5 minutes" into "Cancel the timer for 5 minutes"."""
        opening = _ARTICLE.match(command := self._imperative() or "")
        if not opening or not self._undoing:
            return None
        return f"{self._random.choice(self._undoing)} {self._random.choice(['the', 'my'])} {command[opening.end() :]}"

    def _incomplete(self) -> str | None:
        """Return a command without the phrase that gives a required argument."""
        if not self._commands:
            return None
        command = self._random.choice(self._commands)
        place, wording = self._short_forms.places[command.calls[0].name], command.wording
        for member, _, span in command.filled:
            is_required = all(member.key in layout.required for layout in place.layouts) and not member.fits(None)
            phrase = phrase_around(wording, span) if span and is_required and len(member.path) == 2 else None
            if phrase and not command.text.partition(CONTEXT_MARK)[2]:  # a context might supply it
                start, end = wording.characters(phrase)
                return (command.text[:start].rstrip() + command.text[end:]).strip(" ,")
        return None

    def _imperative(self, among: Sequence[Command] | None = None) -> str | None:
        """Return a variant of a command that starts with its verb, in lower case."""
        among = self._imperatives if among is None else among
        if not among:
            return None
        question, mark, context = self._variants.with_other_values(self._random.choice(among)).text.partition(
            f" {CONTEXT_MARK}"
        )
        return uncapitalised(without_politeness(question)) + (mark + context if context else "")


def _is_imperative(command: Command) -> bool:
    """Tell whether a command seems to start with a verb, and negates nothing."""
    bare = without_politeness(command.text)
    first = "".join(plain_words(bare)[:1])
    is_value = any(span and bare.startswith(command.wording.typed(span)) for _, _, span in command.filled)
    return first.isalpha() and first not in _NO_IMPERATIVES and not is_value and not any(forbids(bare))


def _words_beside_texts(command: Command) -> list[str]:
    """Return a question's words, apart from those that a call quotes, which may be on any subject."""
    quoted = {index for place, _, span in command.filled if span and place.takes_any_text for index in range(*span)}
    words = command.wording.folded[: command.wording.question_length]
    return [word for index, word in enumerate(words) if index not in quoted and word.isalpha() and len(word) > 2]
