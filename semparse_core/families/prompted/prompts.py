"""What a model is shown for a question, and what is left out when that is too long."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from semparse_core.families.prompted.config import PromptedConfig
from semparse_core.families.prompted.tables import is_within, ranked_tables, tables_named
from semparse_core.sql.description import Description

Messages = list[dict[str, str]]
Shown = tuple[Description, str]  # an example's question, and its form

_NAMES = {"sql": "SQLite query", "prolog": "Prolog query", "funql": "FunQL query", "top": "TOP tree"}
_SHARE_KEPT = 0.75  # of the tables that are not needed, at each shortening


@dataclass(frozen=True)
class Prompt:
    question: Description
    examples: Sequence[Shown]  # the nearest first

    def messages(self, config: PromptedConfig, language: str) -> Messages:
        """A schema that all share comes first, so that a server can keep its work on that. The nearest comes last."""
        name, shown = _NAMES.get(language, "logical form"), self.examples[::-1]
        instructions = config.instructions or f"Translate each question into a {name}. Reply with only the {name}."
        shares_schema = self._shares_schema()
        system = "\n".join([instructions, *(_schema(self.question) if shares_schema else ())])

        def asked(description: Description) -> str:
            lines = [] if shares_schema else _schema(description)
            if description.context:
                lines.append(f"Context: {description.context}")
            if config.shows_values and description.values:
                lines.append(f"Values: {'; '.join(description.values)}")
            question = description.respelt if config.shows_values else description.question
            return "\n".join([*lines, f"Question: {question}"])

        if config.template == "list":
            listed = [f"{asked(example)}\nAnswer: {form}" for example, form in shown]
            turns = [("user", "\n\n".join([*listed, f"{asked(self.question)}\nAnswer:"]))]
        else:
            turns = [turn for example, form in shown for turn in (("user", asked(example)), ("assistant", form))]
            turns.append(("user", asked(self.question)))
        return [{"role": role, "content": content} for role, content in [("system", system), *turns]]

    def and_shorter(self, trained_names: Collection[str] = ()) -> Iterator["Prompt"]:
        """Yield this prompt and then ever shorter ones. `trained_names` has the identifiers of the training forms.

        Each step drops the farthest example or some tables that the question does not seem to need, whichever of the
        two take more room. The tables that it needs go last.
        """
        yield self
        forms = [form for _, form in self.examples]
        tables, needed = ranked_tables(self.question, forms, trained_names)
        needed, shares_schema = max(1, needed), self._shares_schema()
        examples = [
            (replace(example, tables=() if shares_schema else tables_named(example.tables, form)), form)
            for example, form in self.examples
        ]
        if not shares_schema:
            yield Prompt(self.question, examples)
        while examples or len(tables) > 1:
            if len(tables) > needed and sum(map(len, tables[needed:])) > sum(map(_length, examples)):
                tables = tables[: needed + int(_SHARE_KEPT * (len(tables) - needed))]
            elif examples:
                examples = examples[:-1]
            else:
                tables = tables[:-1]
            kept = set(tables)
            in_order = [table for table in self.question.tables if table in kept]
            yield Prompt(replace(self.question, tables=in_order), examples)

    def _shares_schema(self) -> bool:
        return all(is_within(example.tables, self.question.tables) for example, _ in self.examples)


def without_system_role(messages: Messages) -> Messages:
    """Put the instructions at the start of the first question, for a chat template that has no system role."""
    system, first, *rest = messages
    return [{**first, "content": f"{system['content']}\n\n{first['content']}"}, *rest]


def _schema(description: Description) -> list[str]:
    return ["Tables:", *description.tables] if description.tables else []


def _length(shown: Shown) -> int:
    example, form = shown
    return len(example.question) + len(example.context or "") + sum(map(len, example.tables)) + len(form)
