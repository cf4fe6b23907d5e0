"""What a model is shown for a question, and how a form is taken from its reply."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from semparse_core.data.words import plain_words
from semparse_core.families.prompted.config import PromptedConfig
from semparse_core.grounding.description import Description
from semparse_core.logic.languages import Language

Messages = list[dict[str, str]]
Shown = tuple[Description, str]  # an example's question, and its form

_NAMES = {"sql": "SQLite query", "prolog": "Prolog query", "funql": "FunQL query", "top": "TOP tree"}
_THOUGHTS = re.compile(r"<think>.*?(</think>|\Z)", re.DOTALL)
_FENCED = re.compile(r"```(?:[\w+-]*[ \t]*\n)?(.*?)(?:```|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Prompt:
    question: Description
    examples: Sequence[Shown]  # the nearest first

    def messages(self, config: PromptedConfig, language: str) -> Messages:
        """A schema that all share comes first, so that a server can keep its work on that. The nearest comes last."""
        name, shown = _NAMES.get(language, "logical form"), self.examples[::-1]
        instructions = config.instructions or f"Translate each question into a {name}. Reply with only the {name}."
        is_shared = all(list(example.tables) == list(self.question.tables) for example, _ in shown)
        system = "\n".join([instructions, *(_schema(self.question) if is_shared else ())])

        def asked(one: Description) -> str:
            values = [f"Values: {'; '.join(one.values)}"] if config.shows_values and one.values else []
            context = [f"Context: {one.context}"] if one.context else []
            question = one.respelt if config.shows_values else one.question
            return "\n".join([*(() if is_shared else _schema(one)), *context, *values, f"Question: {question}"])

        if config.template == "list":
            listed = [f"{asked(example)}\nAnswer: {form}" for example, form in shown]
            turns = [("user", "\n\n".join([*listed, f"{asked(self.question)}\nAnswer:"]))]
        else:
            turns = [turn for example, form in shown for turn in (("user", asked(example)), ("assistant", form))]
            turns.append(("user", asked(self.question)))
        return [{"role": role, "content": content} for role, content in [("system", system), *turns]]

    def and_shorter(self) -> Iterator["Prompt"]:
        """This one, then with fewer examples, and last with fewer of the tables that the question does not name."""
        for count in range(len(self.examples), -1, -1):
            yield replace(self, examples=self.examples[:count])
        words = set(plain_words(" ".join([self.question.question, *self.question.values])))
        tables = sorted(self.question.tables, key=lambda table: -len(words.intersection(plain_words(table))))
        for count in range(len(tables) - 1, 0, -1):
            yield Prompt(replace(self.question, tables=tables[:count]), ())


def form_in(reply: str, language: Language, openings: Collection[str]) -> str:
    """The first of these that is well formed and opens as a training form does; failing that, the first of them.

    They are: each fenced block, the whole reply, each paragraph, each line, what follows the first colon of each line,
    and each span in backticks. A model's thoughts are left out.
    """
    reply = _THOUGHTS.sub("", reply)
    lines = reply.splitlines()
    parts = [*_FENCED.findall(reply), reply, *re.split(r"\n\s*\n", reply), *lines]
    parts += [*(line.partition(": ")[2] for line in lines), *re.findall("`([^`]+)`", reply)]
    forms = [form for part in parts if (form := language.tidied(part.strip()).strip())]
    fitting = (form for form in forms if opening(form, language) in openings and language.is_well_formed(form))
    return next(fitting, next(iter(forms), ""))


def opening(form: str, language: Language) -> str:
    return "".join(language.tokens(form)[:1]).casefold()


def _schema(one: Description) -> list[str]:
    return ["Tables:", *one.tables] if one.tables else []
