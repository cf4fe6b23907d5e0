"""The code of the MLflow model. MLflow stores this file with each model, so nothing is pickled."""

from pathlib import Path
from typing import Any

import mlflow
import pandas as pd


class ServedParser(mlflow.pyfunc.PythonModel):
    def load_context(self, context: Any) -> None:
        from semparse_core import load_parser  # here, so that saving the model does not import torch
        from semparse_core.base.plugins import load_listed_plugins

        if "plugins" in context.artifacts:
            load_listed_plugins(Path(context.artifacts["plugins"]))
        self._parser = load_parser(context.artifacts["checkpoint"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """A row that cannot be parsed gets an `error`, and spares the others."""
        parser, rows = self._parser, model_input.to_dict("records")
        problems = [parser.problem_with(row["question"], row.get("context")) for row in rows]
        good = [row for row, problem in zip(rows, problems, strict=True) if problem is None]
        contexts = [row["context"] for row in good] if parser.has_context else None
        parses = iter(parser.parse([row["question"] for row in good], contexts=contexts))
        answers: list[tuple[str, float | None, str | None]] = []
        for row, problem in zip(rows, problems, strict=True):
            if found := [] if problem else next(parses):
                answers.append((found[0].form, found[0].score, None))
            else:
                problem = problem or ("has no parse." if row["question"].strip() else "is blank.")
                answers.append(("", None, f"The question {problem}"))
        return pd.DataFrame(answers, columns=["logical_form", "score", "error"], dtype=object)  # or None becomes NaN


mlflow.models.set_model(ServedParser())
