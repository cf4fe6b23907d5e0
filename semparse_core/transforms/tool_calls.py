"""The two transforms of the language `json`, either of which holds every form to the tools.

A model that is trained writes short forms. A prompted model knows JSON already, so it writes that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from semparse_core.base.candidate import Omission, Reading
from semparse_core.base.errors import InputError
from semparse_core.data.readers.source import excerpt
from semparse_core.data.words import with_context
from semparse_core.logic.json_values import read_json
from semparse_core.logic.languages import JSON, LANGUAGES
from semparse_core.tools.accounting import Accounting
from semparse_core.tools.automaton import ShortFormAutomaton
from semparse_core.tools.definitions import ToolSet
from semparse_core.tools.inference import tools_for
from semparse_core.tools.mentions import Wording
from semparse_core.tools.short_form import LANGUAGE, Envelope, ShortForms
from semparse_core.transforms.contract import Question, TrainingData, Transform, register_transform
from semparse_core.transforms.pipeline import Pipeline


@register_transform("short_calls")
@dataclass(frozen=True)
class ShortCalls(Transform):
    required_language = JSON
    model_language = LANGUAGE

    short_forms: ShortForms
    accounting: Accounting

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        examples = _with_contexts(data)
        short_forms = ShortForms.learn(_checked_tools(examples, data), examples)
        return cls(short_forms, Accounting.learn(short_forms, examples))

    def rewrite_question(self, question: Question) -> Question:
        automaton = ShortFormAutomaton(self.short_forms, Wording(with_context(question.text, question.context)))
        return replace(question, constraint=automaton, novelty=0.0)  # the omissions count the unknown words

    def rewrite_form(self, form: str, question: Question) -> str:
        return self.short_forms.short_form(self.short_forms.tools.calls(read_json(form)) or [], _wording(question))

    def restore_form(self, form: str, question: Question) -> str | None:
        read = self.short_forms.read(form, _wording(question))
        return read and self.short_forms.envelope.form(read[0])

    def readings(self, form: str, question: Question) -> Sequence[Reading]:
        wording = _wording(question)
        read = self.short_forms.read(form, wording)
        return self.accounting.readings(read[1], wording) if read else ()

    def omissions(self, form: str, question: Question, readings: Sequence[Reading]) -> Sequence[Omission]:
        wording = _wording(question)
        read = self.short_forms.read(form, wording)
        return self.accounting.omissions(self.short_forms, *read, wording) if read else ()


@register_transform("checked_calls")
@dataclass(frozen=True)
class CheckedCalls(Transform):
    required_language = JSON

    tools: ToolSet
    envelope: Envelope

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        tools = _checked_tools(_with_contexts(data), data)
        values = [read_json(form) for _, form in data.examples]
        return cls(tools, Envelope.learn(values) if tools.has_calls else Envelope())

    def restore_form(self, form: str, question: Question) -> str | None:
        form = LANGUAGES[JSON].tidied(form)
        if self.tools.problem_with(form):
            return None
        return self.envelope.form(self.tools.calls(read_json(form)) or [])


def short_calls_of(pipeline: Pipeline) -> ShortCalls | None:
    """Return a pipeline's last transform, if its model writes short forms."""
    last = next(reversed(list(pipeline.transforms.values())), None)
    return last if isinstance(last, ShortCalls) else None


def _with_contexts(data: TrainingData) -> list[tuple[str, str]]:
    contexts = data.contexts or [None] * len(data.examples)
    return [(with_context(text, context), form) for (text, form), context in zip(data.examples, contexts, strict=True)]


def _checked_tools(examples: Sequence[tuple[str, str]], data: TrainingData) -> ToolSet:
    for question, form in examples:
        try:
            read_json(form)
        except ValueError as error:
            raise InputError(f"The form of {excerpt(question)} is not valid JSON ({error}). Correct it.") from None
    return tools_for(examples, data.resources)


def _wording(question: Question) -> Wording:
    """Return the wording of a question that `rewrite_question` returned. It keeps the mentions that it has found."""
    assert isinstance(question.constraint, ShortFormAutomaton)
    return question.constraint.wording
