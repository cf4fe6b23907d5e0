"""Writes the prompt for a question, and shortens it when it is too long."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from semparse_core.families.prompted.config import PromptedConfig
from semparse_core.families.prompted.tables import is_within, ranked_tables, tables_named
from semparse_core.logic.json_values import write_json
from semparse_core.logic.languages import ENGINES, JSON
from semparse_core.sql.description import Description
from semparse_core.tools.definitions import ToolSet

Messages = list[dict[str, str]]
PromptExample = tuple[Description, str]  # a training question, and its form

_FORM_NAMES = {"sql": "SQLite query", "prolog": "Prolog query", "funql": "FunQL query", "top": "TOP tree"}
_FORM_NAMES |= {JSON: "JSON value"}
_FORM_NAMES |= {language: f"{engine} query" for language, engine in ENGINES.items()}
_SHARE_KEPT = 0.75  # of the tables that are not needed, at each shortening


@dataclass(frozen=True)
class Prompt:
    question: Description
    examples: Sequence[PromptExample]  # the nearest first

    def messages(self, config: PromptedConfig, language: str, tools: ToolSet | None = None) -> Messages:
        """Return the prompt as chat messages. The nearest example comes last, next to the question.

        The tools, and a schema that the question and the examples share, go in the system message, which
        a server can cache.
        """
        name = _FORM_NAMES.get(language, "logical form")
        examples = self.examples[::-1]
        instructions = config.instructions or f"Translate each question into a {name}. Reply with only the {name}."
        shares_schema = self._shares_schema()
        system = "\n".join(
            [instructions, *_tool_lines(tools), *(_schema_lines(self.question) if shares_schema else ())]
        )

        def user_turn(description: Description) -> str:
            lines = [] if shares_schema else _schema_lines(description)
            if description.context:
                lines.append(f"Context: {description.context}")
            if config.shows_values and description.values:
                lines.append(f"Values: {'; '.join(description.values)}")
            question = description.respelt if config.shows_values else description.question
            return "\n".join([*lines, f"Question: {question}"])

        if config.template == "list":
            listed = [f"{user_turn(example)}\nAnswer: {form}" for example, form in examples]
            turns = [("user", "\n\n".join([*listed, f"{user_turn(self.question)}\nAnswer:"]))]
        else:
            turns = []
            for example, form in examples:
                turns += [("user", user_turn(example)), ("assistant", form)]
            turns.append(("user", user_turn(self.question)))
        return [{"role": role, "content": content} for role, content in [("system", system), *turns]]

    def shortenings(self, trained_names: Collection[str] = ()) -> Iterator["Prompt"]:
        """Yield this prompt and then ever shorter ones. `trained_names` has the identifiers of the training forms.

        Each step drops the farthest example or some tables that the question does not seem to need, whichever of the
        two is longer. The tables that it needs go last.
        """
        yield self
        forms = [form for _, form in self.examples]
        tables, needed = ranked_tables(self.question, forms, trained_names)
        needed = max(1, needed)
        shares_schema = self._shares_schema()
        examples = [
            (replace(example, tables=() if shares_schema else tables_named(example.tables, form)), form)
            for example, form in self.examples
        ]
        if not shares_schema:
            yield Prompt(self.question, examples)
        while examples or len(tables) > 1:
            spare_tables = tables[needed:]
            if sum(map(len, spare_tables)) > sum(map(_length, examples)):
                tables = tables[: needed + int(_SHARE_KEPT * len(spare_tables))]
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


def _schema_lines(description: Description) -> list[str]:
    return ["Tables:", *description.tables] if description.tables else []


def _tool_lines(tools: ToolSet | None) -> list[str]:
    if tools is None:
        return []
    if not tools.has_calls:
        return [f"It must fit this JSON Schema: {write_json(tools.tools[0].parameters)}"]
    return [
        'Write a call as {"name": ..., "arguments": {...}}, and several as a list. If no tool fits, write [].',
        "Tools:",
        *(write_json({key: value for key, value in asdict(tool).items() if value}) for tool in tools.tools),
    ]


def _length(example: PromptExample) -> int:
    """Return about how many characters an example takes in a prompt."""
    description, form = example
    return len(description.question) + len(description.context or "") + sum(map(len, description.tables)) + len(form)
