"""Checks a data set's forms against its tools before anything is trained on them."""

from pathlib import Path

from semparse_core.base.errors import InputError
from semparse_core.data.examples import Dataset
from semparse_core.data.readers.source import excerpt, printable
from semparse_core.logic.json_values import calls_of, read_json
from semparse_core.logic.languages import JSON
from semparse_core.tools.definitions import ToolSet, read_tools


def checked_tools(path: str | None, dataset: Dataset) -> ToolSet | None:
    """Return the tools in a file, if one is named. Raise InputError if a form is no JSON, or does not fit them."""
    if dataset.language != JSON:
        return None
    tools = read_tools(Path(path)) if path else None
    examples = [example for part in dataset.parts().values() for example in part]
    check = tools.problem_with if tools else _problem_as_json
    problems = {form: check(form) for form in {example.form for example in examples}}
    if faulty := list(dict.fromkeys(example for example in examples if problems[example.form])):
        others = f" {len(faulty) - 1:,} more forms have such a problem." if len(faulty) > 1 else ""
        raise InputError(
            printable(
                f"The form of {excerpt(faulty[0].question)} {f'does not fit {path}' if path else 'cannot be used'}: "
                f"{problems[faulty[0].form]}.{others} Correct the {'examples or the tools' if path else 'examples'}."
            )
        )
    if all(calls_of(example.form) == [] for example in dataset.train):
        raise InputError(
            "No training example has a call. A chat record's calls are the `tool_calls` of the assistant's reply. "
            "For any other forms, write records with a question and a logical_form."
        )
    return tools


def _problem_as_json(form: str) -> str | None:
    try:
        read_json(form)
    except ValueError as error:
        return f"it is not valid JSON ({error})"
    return None
