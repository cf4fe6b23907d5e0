"""A trained parser: prepare, propose, rerank and calibrate, the same for every family."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from semparse_core.base.candidate import Candidate
from semparse_core.base.errors import InputError
from semparse_core.data.examples import Example
from semparse_core.data.limits import MAX_QUESTION_WORDS
from semparse_core.data.words import clean_text, question_words
from semparse_core.evaluation.metrics import Prediction
from semparse_core.families.contract import CountsParameters, Metered, Usage
from semparse_core.logic.answer import Database
from semparse_core.logic.languages import LANGUAGES
from semparse_core.parsing.prepare import Prepared, Preparer
from semparse_core.parsing.propose import Accepts, Proposer
from semparse_core.parsing.ranking import Ranking
from semparse_core.parsing.rerank import rescored
from semparse_core.parsing.rerankers.contract import Reranker
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.query_check import fits_database, fits_schema
from semparse_core.transforms.sql_markers import NEXT

MAX_N_BEST = 256
_NO_DATABASE = (
    "The model has no database to read here, so values are taken only as they are typed. "
    "Name it with --database FILE, from Python with `database=`, or for a server in ORCH_SERVED_DATABASE."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SemanticParser:
    """Made by `load_parser`. Only `parse` is public."""

    preparer: Preparer
    proposer: Proposer
    rerankers: Sequence[Reranker] = ()
    ranking: Ranking | None = field(default_factory=Ranking)  # None leaves the rerankers' scores unweighed, to fit one
    schema: Database | None = None  # what a form must fit or run on. It holds no user's rows
    database: Database | None = None  # where a question's values are looked up, as it is at that time

    @property
    def config(self) -> TrialConfig:
        return self.proposer.config

    @property
    def language(self) -> str:
        return self.preparer.language

    @property
    def has_context(self) -> bool:
        return self.preparer.has_context

    @property
    def is_calibrated(self) -> bool:
        return bool(self.ranking and self.ranking.calibration)

    @property
    def parameter_count(self) -> int:
        if not isinstance(self.proposer.parser, CountsParameters):
            raise InputError("the metric parameters needs a family whose parser has `parameter_count`; leave it out")
        return self.proposer.parser.parameter_count + sum(one.parameter_count for one in self.rerankers)

    def parse(
        self,
        questions: Sequence[str],
        *,
        n_best: int = 1,
        anonymised: bool = False,
        contexts: Sequence[str] | None = None,
        databases: Sequence[str] | None = None,
    ) -> list[list[Candidate]]:
        """For each question, its `n_best` candidates, best first. A blank question has none.

        Nor has one that is longer than the model can read; a warning names it, and the others are parsed.

        A parser trained on anonymised data anonymises each question and puts the entities back in the forms.
        With `anonymised`, the questions are taken to be in that shape already.
        One that was trained with a `context_column` needs `contexts`, one for each question.
        Where its database is a folder, `databases` has the name of each question's.
        """
        if isinstance(questions, str):
            raise TypeError("parse takes a list of questions: write parse([question])")
        check_n_best(n_best)
        self.check_context(contexts is not None)
        if contexts is not None and (isinstance(contexts, str) or len(contexts) != len(questions)):
            raise InputError("Give `contexts` as a list, with one for each question.")
        if databases is not None and (isinstance(databases, str) or len(databases) != len(questions)):
            raise InputError("Give `databases` as a list, with one name for each question.")
        examples = []
        for number, (question, context) in enumerate(zip_longest(questions, () if contexts is None else contexts), 1):
            if problem := self._problem_with_text(question, context):
                raise InputError(f"Question {number} {problem}")
            examples.append(replace(_typed(question, context), database=databases[number - 1] if databases else None))
        return [found[:n_best] for _, found in self._parses(examples, anonymised, n_best)]

    def predict(
        self, examples: Sequence[Example], anonymised: bool = False, database: Database | None = None
    ) -> list[Prediction]:
        """For metrics, which get the `database`. The gold forms have no say in the parsing."""
        parser = replace(self, database=database or self.database)
        parses = parser._parses(examples, anonymised, self.config.decoding.candidates_kept)
        return [
            Prediction(
                example.text,
                example.form,
                found,
                example.entities or ({} if self.preparer.linker else one.entities),
                self.language,
                novelty=one.novelty,
                database=database and database.named(example.database),
            )
            for example, (one, found) in zip(examples, parses, strict=True)
        ]

    def take_usage(self) -> Usage:
        """Of a language model, since it was last taken."""
        return self.proposer.parser.take_usage() if isinstance(self.proposer.parser, Metered) else Usage()

    def in_language(self, language: str) -> "SemanticParser":
        """One whose forms are compared by another language's rules."""
        return replace(self, preparer=replace(self.preparer, language=language))

    def check_context(self, is_given: bool) -> None:
        if is_given and not self.has_context:
            raise InputError("This model was trained without a context. Leave it out.")
        if self.has_context and not is_given:
            raise InputError(
                "This model was trained with a context for each question. "
                "Give it with --context or --context-column, or from Python as `contexts`."
            )

    def problem_with(self, question: object, context: object) -> str | None:
        """Why it cannot be parsed, as the end of a sentence."""
        if problem := self._problem_with_text(question, context):
            return problem
        example = _typed(str(question), str(context) if self.has_context else None)
        return self.proposer.problem_with(self.preparer.prepare(example).text)

    def _problem_with_text(self, question: object, context: object) -> str | None:
        if not isinstance(question, str):
            return "is missing, or is not text. Give it as a string."
        if self.has_context and not isinstance(context, str):
            return "has no context, which this model was trained with. Give it as a string."
        text = f"{question} {context}" if self.has_context else question
        if len(text) > 100 * MAX_QUESTION_WORDS or len(question_words(text)) > MAX_QUESTION_WORDS:
            return f"is over the limit of {MAX_QUESTION_WORDS} words. Shorten it."
        return None

    def _parses(
        self, examples: Sequence[Example], anonymised: bool, n_best: int
    ) -> list[tuple[Prepared, list[Candidate]]]:
        """There may be more than `n_best`, since choosing among them and trusting one both depend on its rivals."""
        if self.rerankers or self.is_calibrated or self.schema or self.preparer.describes or self.preparer.positions:
            n_best = max(n_best, self.config.decoding.candidates_kept)
        if self.preparer.linker and self.preparer.linker.needs_database and self.database is None:
            log.warning(_NO_DATABASE)
        prepared = self.preparer.prepare_all(examples, anonymised, self.database or self.schema)
        texts = [example.question and one.text for example, one in zip(examples, prepared, strict=True)]
        parses = self.proposer.propose(texts, n_best, accepts := self._fit_to_database(examples, prepared))
        if self.rerankers:
            parses = self.proposer.with_others(texts, parses, self.rerankers, accepts)
            parses = rescored(texts, parses, self.rerankers)
        return list(zip(prepared, map(self._finished, examples, prepared, parses), strict=True))

    def _fit_to_database(self, examples: Sequence[Example], prepared: Sequence[Prepared]) -> Accepts | None:
        linker, values = self.preparer.linker, self.preparer.values_in(self.database)
        if linker is None and not self.preparer.describes:
            return None

        def fits(row: int, form: str) -> bool:
            markers = linker.marker_pattern.findall(form) if linker and not self.preparer.describes else ()
            if not {marker.lower().removesuffix(NEXT) for marker in markers} <= prepared[row].entities.keys():
                return False
            restored, schema = self.preparer.restored(form, prepared[row]), self._schema_for(examples[row])
            if schema is None or (linker and not linker.needs_database):
                return LANGUAGES["sql"].is_well_formed(restored)
            return fits_database(restored, schema, linker, values) if linker else fits_schema(restored, schema)

        return fits

    def _schema_for(self, example: Example) -> Database | None:
        """The live database's, where there is one."""
        database = self.database and self.database.named(example.database)
        return database.emptied() if isinstance(database, SqlDatabase) else self.schema

    def _finished(self, example: Example, prepared: Prepared, found: list[Candidate]) -> list[Candidate]:
        if positions := self.preparer.positions:
            found = [one for one in found if positions.put_back(prepared.text, one.form)]
        found = [replace(one, form=self.preparer.restored(one.form, prepared)) for one in found]
        if self.config.decoding.must_execute and (schema := self._schema_for(example)):
            found = [one for one in found if schema.answer(one.form, example.entities)] or found
        return self.ranking.ranked(found, prepared.novelty, self.language) if self.ranking else found


def check_n_best(n_best: int) -> None:
    if not 1 <= n_best <= MAX_N_BEST:
        raise InputError(f"n_best is {n_best}. Ask for 1 to {MAX_N_BEST} candidates.")


def _typed(question: str, context: str | None) -> Example:
    return Example(clean_text(question), context=context and clean_text(context))
