"""The transform of models from before checkpoint format 4, which took a context for more of the question."""

from dataclasses import replace

from semparse_core.data.words import with_context
from semparse_core.transforms.contract import Question, Transform, register_transform

CONTEXT_IN_QUESTION = "context_in_question"


@register_transform(CONTEXT_IN_QUESTION)
class ContextInQuestion(Transform):
    """Joins the context to the question, so that it too is anonymised and its words can be unknown."""

    def rewrite_question(self, question: Question) -> Question:
        return replace(question, text=with_context(question.text, question.context), context=None)
