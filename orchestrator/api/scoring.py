"""`orch score`: scores forms that any system has predicted."""

from collections.abc import Sequence
from typing import Any

from semparse_core.base.candidate import Candidate
from semparse_core.base.errors import InputError
from semparse_core.data.examples import Example, categories
from semparse_core.evaluation import metrics
from semparse_core.evaluation.slices import scores_by_category


def score_forms(
    examples: list[Example], forms: Sequence[str], language: str, database: str | None, further: Sequence[str]
) -> dict[str, Any]:
    metrics.require_known(further)
    for name in further:
        if metrics.METRICS[name].score is None:
            raise InputError(f"{name} is a cost of a run, which predictions do not show. Leave it out.")
    answering = None
    if database:
        from orchestrator.api.databases import named_database
        from orchestrator.workspace import Workspace

        answering, further = (
            named_database(Workspace.from_environment(), database, language),
            ["answer_accuracy", *further],
        )
    predictions = [
        metrics.Prediction(
            one.text,
            one.form,
            [Candidate(form, 0.0)] if form.strip() else [],
            one.entities or {},
            language,
            database=answering and answering.named(one.database),
        )
        for one, form in zip(examples, forms, strict=True)
    ]
    scores = metrics.measure(metrics.with_companions([*metrics.THE_THREE_ACCURACIES, *further]), predictions, {})
    by_category = scores_by_category(categories(examples), predictions, further)
    return {"examples": len(examples), **scores, **by_category}
