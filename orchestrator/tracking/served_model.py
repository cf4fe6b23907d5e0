"""The code of the MLflow model. MLflow stores this file with each model, so nothing is pickled."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.protos.databricks_pb2 import TEMPORARILY_UNAVAILABLE

_EMPTY_REPLY: dict[str, Any] = {
    "logical_form": "",
    "score": None,
    "error": None,
    "confidence": None,
    "answer": None,
    "candidates": [],
    "values": [],
    "unexplained": [],
    "unasked": [],
}

log = logging.getLogger("orch.served_model")


class ServedParser(mlflow.pyfunc.PythonModel):
    def load_context(self, context: Any) -> None:
        from semparse_core import load_parser  # here, so that saving the model does not import torch
        from semparse_core.base.plugins import load_listed_plugins

        if "plugins" in context.artifacts:
            load_listed_plugins(Path(context.artifacts["plugins"]))
        # Only whoever starts the server names the database. Otherwise no file is read, not even that of training.
        named = os.environ.get("ORCH_SERVED_DATABASE") or None
        parser = load_parser(context.artifacts["checkpoint"], database=named)
        self._parser = parser if named else replace(parser, database=None)

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Parse each row. One that cannot be parsed gets an `error`, and does not affect the others."""
        from semparse_core import InputError, Unavailable
        from semparse_core.parsing.parser import check_n_best
        from semparse_core.parsing.replies import check_min_confidence

        n_best = (params or {}).get("n_best", 1)
        min_confidence = (params or {}).get("min_confidence", 0.0)
        try:
            check_n_best(n_best)
            check_min_confidence(self._parser, min_confidence)
        except InputError as error:
            raise mlflow.MlflowException.invalid_parameter_value(str(error)) from None
        try:
            replies = self._replies(model_input.to_dict("records"), n_best, min_confidence)
        except Unavailable as error:  # its message may have the address of the database
            log.warning("%s.", error)
            raise mlflow.MlflowException(
                "The database or the endpoint is locked or out of reach. Try again later.", TEMPORARILY_UNAVAILABLE
            ) from None
        except Exception:  # MLflow would send the client its message and its traceback, with the server's paths
            log.exception("A request failed.")
            raise mlflow.MlflowException("The request failed. The server's log has the cause.") from None
        return pd.DataFrame(replies, columns=list(_EMPTY_REPLY), dtype=object)  # or None becomes NaN

    def _replies(self, rows: list[Any], n_best: int, min_confidence: float) -> list[dict[str, Any]]:
        parser = self._parser
        problems = [
            parser.problem_with(row["question"], row.get("context")) or self._problem_with_database(row) for row in rows
        ]
        good = [row for row, problem in zip(rows, problems, strict=True) if problem is None]
        questions = [row["question"] for row in good]
        contexts = [row.get("context") for row in good] if parser.has_context else None
        databases = [str(row["database"]) for row in good] if parser.database_is_input else None
        parses = iter(parser.parse(questions, n_best=n_best, contexts=contexts, databases=databases) if good else ())
        return [
            _refusal(problem) if problem else self._reply(row, next(parses), min_confidence)
            for row, problem in zip(rows, problems, strict=True)
        ]

    def _problem_with_database(self, row: dict[str, Any]) -> str | None:
        from semparse_core import InputError

        if not self._parser.database_is_input:
            return None
        if self._parser.database is None:
            return "needs its database, and this server was given no database in ORCH_SERVED_DATABASE."
        try:
            self._parser.database.named(str(row["database"]))
        except InputError:  # its message has the folder's path, and the names of the others
            return "names a database that this server does not have."
        return None

    def _reply(self, row: dict[str, Any], found: list[Any], min_confidence: float) -> dict[str, Any]:
        from semparse_core.parsing.replies import reply_to

        if not found:
            return _refusal("has no parse." if row["question"].strip() else "is blank.")
        database = self._parser.database
        reply = reply_to(row["question"], found, min_confidence, database and database.named(str(row.get("database"))))
        if reply["candidates"]:
            return _EMPTY_REPLY | reply["candidates"][0] | reply
        return _refusal("has no parse that is likely enough to be right.") | reply | {"confidence": found[0].confidence}


def _refusal(problem: str) -> dict[str, Any]:
    return {**_EMPTY_REPLY, "error": f"The question {problem}"}


mlflow.models.set_model(ServedParser())
