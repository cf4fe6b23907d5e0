"""`orch score`: scores forms that any system has predicted."""

from collections.abc import Sequence
from typing import Any

from semparse_core.base.candidate import Candidate
from semparse_core.base.errors import InputError
from semparse_core.data.examples import Example, categories
from semparse_core.evaluation import metrics
from semparse_core.evaluation.slices import scores_by_slice


def score_forms(
    examples: list[Example], forms: Sequence[str], language: str, database: str | None, further: Sequence[str]
) -> dict[str, Any]:
    """Return the three accuracies and the `further` metrics. With a database, answers are scored too."""
    metrics.require_known(further)
    for name in further:
        if metrics.METRICS[name].score is None:
            raise InputError(f"{name} is a cost of a run, which predictions do not show. Leave it out.")
    opened = None
    if database:
        from orchestrator.api.databases import named_database
        from orchestrator.workspace import Workspace

        opened = named_database(Workspace.from_environment(), database, language)
        further = ["answer_accuracy", *further]
    predictions = [
        metrics.Prediction(
            example.text,
            example.form,
            [Candidate(form, 0.0)] if form.strip() else [],
            example.entities or {},
            language,
            database=opened.named(example.database) if opened else None,
        )
        for example, form in zip(examples, forms, strict=True)
    ]
    scores = metrics.measure(metrics.with_companions([*metrics.usual_metrics(language), *further]), predictions, {})
    by_slice = scores_by_slice(categories(examples), predictions, further)
    return {"examples": len(examples), **scores, **by_slice}
