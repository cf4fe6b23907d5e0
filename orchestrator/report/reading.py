"""Shows how a data set was read, since a wrong column or language would make every score meaningless."""

from orchestrator.formatting import counted
from semparse_core.data.examples import Dataset, pairs
from semparse_core.data.readers.source import printable
from semparse_core.logic.json_values import calls_of
from semparse_core.logic.languages import LANGUAGES
from semparse_core.tools.definitions import ToolSet
from semparse_core.tools.inference import inferred_tools

_MAX_CHARACTERS = 300


def as_read(dataset: Dataset, is_stated: bool) -> str:
    """Describe a data set's language and first example. `is_stated` says whether the user named the language."""
    ((question, form),) = pairs(dataset.train[:1])
    origin = "" if is_stated else ", proposed from the forms (--language, or `language` in a study file, sets another)"
    return (
        f"Language: {dataset.language}{origin}. Forms are compared {LANGUAGES[dataset.language].comparison}.\n"
        f"The first example, as it was read:\n  question  {_shortened(question)}\n  form      {_shortened(form)}"
    )


def about_tools(dataset: Dataset, given: ToolSet | None) -> str:
    """Say what a data set's JSON forms will be held to, and what a parser will have to learn declining from."""
    examples = dataset.train + dataset.dev
    tools = given or inferred_tools(pairs(examples))
    if not tools.has_calls:
        return (
            "The forms are not tool calls. Every prediction will keep to their keys, types and enumerations. "
            "If only one field of each is the form, name it, as in --form-column a.b."
        )
    replies = [calls_of(example.form) or [] for example in examples]
    lines = [f"Every call will fit one of your {counted(len(tools.tools), 'tool')}."]
    if given is None:
        lines = [
            f"{counted(len(tools.tools), 'tool')}, with their required keys, types and enumerations, will be learned "
            "from the forms. If you have their definitions, give those with --tools."
        ]
    if unused := sorted(tools.by_name.keys() - {call.name for calls in replies for call in calls}):
        lines.append(
            f"No training example calls {_shortened(', '.join(unused))}. A parser learns little from a tool's name "
            "and description alone, so add about 15 examples of each."
        )
    lines.append(
        f"A parser needs examples of what it should decline, and you have {replies.count([]) or 'none'}. "
        f"{'It is also' if [] in replies else 'It is only'} trained on general ones, such as small talk and negated "
        "commands. Put lines from your users that no tool fits in a file, and give that with --decline."
    )
    return "\n".join(lines)


def _shortened(text: str) -> str:
    return printable(text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}...")
