"""A trained parser. It prepares, proposes, reranks and calibrates in the same way for every family."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from semparse_core.base.candidate import Candidate
from semparse_core.base.errors import InputError
from semparse_core.base.registry import Registry
from semparse_core.data.examples import Example
from semparse_core.data.limits import MAX_QUESTION_WORDS
from semparse_core.data.words import clean_text, question_words
from semparse_core.evaluation.metrics import Prediction
from semparse_core.families.contract import CountsParameters, Metered, Usage
from semparse_core.logic.answer import Database
from semparse_core.logic.languages import JSON, LANGUAGES
from semparse_core.parsing.cues import WordCues
from semparse_core.parsing.omissions import omissions
from semparse_core.parsing.propose import Proposer
from semparse_core.parsing.ranking import Ranking
from semparse_core.parsing.rerank import rescored
from semparse_core.parsing.rerankers.contract import Reranker
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.transforms.contract import TRANSFORMS
from semparse_core.transforms.markers import as_anonymised
from semparse_core.transforms.pipeline import Pipeline, Prepared

MAX_N_BEST = 256
_MAX_QUESTION_CHARACTERS = 100 * MAX_QUESTION_WORDS
_SCHEMA_HAS_CHANGED = (
    "%r gets no parse, since the database's schema has changed since training (%s). "
    "Mend the examples, and run the study again with --update."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SemanticParser:
    """Turns questions into logical forms. `load_parser` makes one, and only `parse` is public."""

    pipeline: Pipeline
    proposer: Proposer
    language: str
    has_context: bool = False
    database_is_input: bool = False  # whether each question names its own database
    rerankers: Sequence[Reranker] = ()
    ranking: Ranking | None = field(default_factory=Ranking)  # None leaves the rerankers' scores unweighed, to fit one
    schema: Database | None = None  # what a form must fit or run on. It holds none of a user's rows
    database: Database | None = None  # the one that `load_parser` was given, which is read anew at each call
    cues: WordCues | None = None  # by which a form's omissions are found. Without them, none are looked for

    @property
    def config(self) -> TrialConfig:
        return self.proposer.config

    @property
    def is_calibrated(self) -> bool:
        return bool(self.ranking and self.ranking.calibration)

    @property
    def needs_context(self) -> bool:
        """Whether each question must come with a context. A command that opens a chat has none."""
        return self.has_context and self.language != JSON

    @property
    def parameter_count(self) -> int:
        if not isinstance(self.proposer.parser, CountsParameters):
            raise InputError("the metric parameters needs a family whose parser has `parameter_count`; leave it out")
        return self.proposer.parser.parameter_count + sum(reranker.parameter_count for reranker in self.rerankers)

    def parse(
        self,
        questions: Sequence[str],
        *,
        n_best: int = 1,
        anonymised: bool = False,
        contexts: Sequence[str] | None = None,
        databases: Sequence[str] | None = None,
    ) -> list[list[Candidate]]:
        """Return up to `n_best` candidates for each question, best first.

        A blank question has none. Nor has one that is longer than the model can read: a warning names it, and the
        others are parsed.

        A parser that was trained on anonymised data anonymises each question and puts the entities back in the forms.
        With `anonymised`, the questions are taken to be in that shape already.
        A parser that was trained with a `context_column` needs `contexts`, one for each question.
        For tool calls, it may do without.
        Where its database is a folder, `databases` has the name of each question's database.
        """
        if isinstance(questions, str):
            raise TypeError("parse takes a list of questions: write parse([question])")
        check_n_best(n_best)
        examples = self._examples(questions, contexts, databases)
        if anonymised:
            examples = as_anonymised(examples)
        return [candidates[:n_best] for _, candidates in self._parses(examples, n_best, self.database)]

    def predict(self, examples: Sequence[Example], database: Database | None = None) -> list[Prediction]:
        """Parse examples for an evaluation, whose metrics also get `database`. The gold forms have no say in it."""
        parses = self._parses(examples, self.config.decoding.candidates_kept, database or self.database)
        return [
            Prediction(
                example.text,
                example.form,
                candidates,
                prepared.question.entities,
                self.language,
                novelty=prepared.novelty,
                database=database and database.named(example.database),
            )
            for example, (prepared, candidates) in zip(examples, parses, strict=True)
        ]

    def take_usage(self) -> Usage:
        """Return what its language model has cost since the last call."""
        return self.proposer.parser.take_usage() if isinstance(self.proposer.parser, Metered) else Usage()

    def in_language(self, language: str) -> "SemanticParser":
        """Return a copy whose forms are compared by another language's rules."""
        return replace(self, language=language)

    def registered_parts(self) -> list[tuple[Registry[Any], str]]:
        """Return each named part with its registry. A plug-in may have added any of them."""
        transforms = [(TRANSFORMS, name) for name in self.pipeline.transforms]
        return list(dict.fromkeys([*self.config.registered_parts(), *transforms, (LANGUAGES, self.language)]))

    def check_context(self, is_given: bool) -> None:
        """Raise InputError if a context is given to a model that takes none, or the other way round."""
        if is_given and not self.has_context:
            raise InputError("This model was trained without a context. Leave it out.")
        if self.needs_context and not is_given:
            raise InputError(
                "This model was trained with a context for each question. "
                "Give it with --context or --context-column, or from Python as `contexts`."
            )

    def problem_with(self, question: object, context: object) -> str | None:
        """Return why a question cannot be parsed, as the end of a sentence, or None if it can."""
        if problem := self._problem_with_text(question, context):
            return problem
        example = _cleaned_example(str(question), context if self.has_context and isinstance(context, str) else None)
        [prepared] = self.pipeline.prepare([example])
        return self.proposer.problem_with(prepared.text)

    def _examples(
        self, questions: Sequence[str], contexts: Sequence[str] | None, databases: Sequence[str] | None
    ) -> list[Example]:
        """Check the arguments of `parse`, and return them as an example for each question."""
        self.check_context(contexts is not None)
        if contexts is not None and (isinstance(contexts, str) or len(contexts) != len(questions)):
            raise InputError("Give `contexts` as a list, with one for each question.")
        if databases is not None and (isinstance(databases, str) or len(databases) != len(questions)):
            raise InputError("Give `databases` as a list, with one name for each question.")
        absent = [None] * len(questions)
        rows = zip(
            questions, absent if contexts is None else contexts, absent if databases is None else databases, strict=True
        )
        examples = []
        for number, (question, context, database) in enumerate(rows, 1):
            if problem := self._problem_with_text(question, context):
                raise InputError(f"Question {number} {problem}")
            examples.append(_cleaned_example(question, context, database))
        return examples

    def _problem_with_text(self, question: object, context: object) -> str | None:
        if not isinstance(question, str):
            return "is missing, or is not text. Give it as a string."
        if self.has_context and not isinstance(context, str) and (self.needs_context or context is not None):
            return "has no context, which this model was trained with. Give it as a string."
        text = f"{question} {context}" if self.has_context and context else question
        if len(text) > _MAX_QUESTION_CHARACTERS or len(question_words(text)) > MAX_QUESTION_WORDS:
            return f"is over the limit of {MAX_QUESTION_WORDS} words. Shorten it."
        return None

    def _parses(
        self, examples: Sequence[Example], n_best: int, database: Database | None
    ) -> list[tuple[Prepared, list[Candidate]]]:
        """Run the four steps, and return each prepared question with its candidates.

        There may be more than `n_best` candidates, since both the choice of the best and its confidence depend on its
        rivals.
        """
        if self.rerankers or self.is_calibrated or self.schema or self.pipeline.may_reject:
            n_best = max(n_best, self.config.decoding.candidates_kept)
        self.pipeline.check_database(database, self.schema)
        if self.language == JSON:  # a chat has earlier turns or not, whichever the training examples had
            examples = [
                replace(found, context=(found.context or "") if self.has_context else None) for found in examples
            ]
        questions = self.pipeline.prepare(examples, database, self.schema)
        texts = [
            prepared.text if example.question else "" for example, prepared in zip(examples, questions, strict=True)
        ]

        def accepts(row: int, form: str) -> bool:
            return questions[row].restored(form) is not None

        parses = self.proposer.propose(texts, n_best, accepts, self.pipeline.retries)
        if self.rerankers:
            parses = self.proposer.with_rerankers_forms(texts, parses, self.rerankers, accepts)
            parses = rescored(texts, parses, self.rerankers)
        return [
            (prepared, self._finished(example, prepared, candidates))
            for example, prepared, candidates in zip(examples, questions, parses, strict=True)
        ]

    def _finished(self, example: Example, prepared: Prepared, proposed: list[Candidate]) -> list[Candidate]:
        """Turn the model's forms back, and rank them."""
        candidates = [
            self._explained(candidate, form, prepared)
            for candidate in proposed
            if (form := prepared.restored(candidate.form)) is not None
        ]
        database = prepared.question.database
        outdated = {candidate.form: why for candidate in candidates if (why := database.outdates(candidate.form))}
        if self.config.decoding.must_execute and (schema := database.schema):
            runnable = [
                candidate
                for candidate in candidates
                if candidate.form in outdated or schema.answer(candidate.form, example.entities)
            ]
            candidates = runnable or candidates
        if self.ranking is not None:
            candidates = self.ranking.ranked(candidates, prepared.novelty, self.language)
        # An outdated form is ranked with the others, or else a worse one would inherit its place and its confidence.
        if candidates and candidates[0].form in outdated:
            log.warning(_SCHEMA_HAS_CHANGED, example.question, outdated[candidates[0].form])
            return []
        return [candidate for candidate in candidates if candidate.form not in outdated]

    def _explained(self, proposed: Candidate, form: str, prepared: Prepared) -> Candidate:
        """Return the candidate with its restored form, what it took the question's words for, and what it omits."""
        readings = prepared.readings(proposed.form)
        omitted = prepared.omissions(proposed.form, readings)
        if self.cues:
            omitted += omissions(prepared.question, proposed.form, readings, self.cues)
        return replace(proposed, form=form, readings=readings, omissions=tuple(omitted))


def check_n_best(n_best: int) -> None:
    if not 1 <= n_best <= MAX_N_BEST:
        raise InputError(f"n_best is {n_best}. Ask for 1 to {MAX_N_BEST} candidates.")


def _cleaned_example(question: str, context: str | None, database: str | None = None) -> Example:
    return Example(clean_text(question), context=context and clean_text(context), database=database)
