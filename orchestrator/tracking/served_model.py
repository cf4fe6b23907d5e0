"""The code of the MLflow model. MLflow stores this file with each model, so nothing is pickled."""

import os
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd

_NOTHING: dict[str, Any] = {
    "logical_form": "",
    "score": None,
    "error": None,
    "confidence": None,
    "answer": None,
    "candidates": [],
}


class ServedParser(mlflow.pyfunc.PythonModel):
    def load_context(self, context: Any) -> None:
        from semparse_core import load_parser  # here, so that saving the model does not import torch
        from semparse_core.base.plugins import load_listed_plugins

        if "plugins" in context.artifacts:
            load_listed_plugins(Path(context.artifacts["plugins"]))
        # Only whoever starts the server names the database, and only then does a reply hold its rows.
        named = os.environ.get("ORCH_SERVED_DATABASE") or None
        self._parser = load_parser(context.artifacts["checkpoint"], database=named)
        self._answering = self._parser.database if named else None

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """A row that cannot be parsed gets an `error`, and spares the others."""
        from semparse_core import InputError
        from semparse_core.parsing.replies import check_min_confidence

        parser, rows = self._parser, model_input.to_dict("records")
        n_best, least = (params or {}).get("n_best", 1), (params or {}).get("min_confidence", 0.0)
        problems = [parser.problem_with(row["question"], row.get("context")) for row in rows]
        good = [row for row, problem in zip(rows, problems, strict=True) if problem is None]
        contexts = [row["context"] for row in good] if parser.has_context else None
        databases = [str(row["database"]) for row in good] if parser.preparer.database_is_input else None
        try:
            check_min_confidence(parser, least)
            questions = [row["question"] for row in good]
            parses = iter(parser.parse(questions, n_best=n_best, contexts=contexts, databases=databases))
        except InputError as error:
            raise mlflow.MlflowException.invalid_parameter_value(str(error)) from None
        replies = [
            _refusal(problem) if problem else self._reply(row, next(parses), least)
            for row, problem in zip(rows, problems, strict=True)
        ]
        return pd.DataFrame(replies, columns=list(_NOTHING), dtype=object)  # or None becomes NaN

    def _reply(self, row: dict[str, Any], found: list[Any], least: float) -> dict[str, Any]:
        from semparse_core.parsing.replies import trusted

        if not found:
            return _refusal("has no parse." if row["question"].strip() else "is blank.")
        if listed := trusted(found, least, self._answering and self._answering.named(row.get("database"))):
            return {**_NOTHING, **listed[0], "candidates": listed}
        return {**_refusal("has no parse that is likely enough to be right."), "confidence": found[0].confidence}


def _refusal(problem: str) -> dict[str, Any]:
    return {**_NOTHING, "error": f"The question {problem}"}


mlflow.models.set_model(ServedParser())
