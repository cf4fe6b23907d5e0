"""A parser that shows a language model the nearest examples. Its checkpoint holds those, and no weights."""

import json
import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import Any, BinaryIO

from semparse_core.base.candidate import Candidate
from semparse_core.base.content import Content
from semparse_core.base.errors import InputError
from semparse_core.families.contract import ReadFile, Task, Usage
from semparse_core.families.prompted.config import PromptedConfig, PromptedDecoding
from semparse_core.families.prompted.extraction import extract_form, first_token
from semparse_core.families.prompted.prompts import Prompt, Shown
from semparse_core.families.prompted.replies import NO_ANSWER, SURROUNDINGS, LanguageModel, Replies, ReplyCache, TooLong
from semparse_core.families.prompted.retrieval import ByWords, Retriever, covering, structures
from semparse_core.families.prompted.tables import names_in
from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql.description import Description, description_of

PROMPTED = "prompted.json"
_NEAREST_TO_COVER_WITH = 200
_MOST_OF_ONE_SHAPE = 2
_UNANSWERED_BEFORE_GIVING_UP = 3
_TABLES_LEFT_OUT = (
    "The prompt has no room for all the tables, so it shows those that the question seems to need. "
    "If the model reads more, raise model.prompt_tokens."
)
_NEVER_FITS = "No parse. The model refuses the prompt as too long, even with no examples."

log = logging.getLogger(__name__)


class PromptedParser:
    def __init__(
        self, config: PromptedConfig, examples: list[Shown], language: str, revisions: dict[str, str], device: str
    ) -> None:
        self._config, self._examples, self._revisions, self._device = config, examples, revisions, device
        self._language_name, self._language = language, LANGUAGES[language]
        self._openings = {first_token(form, self._language) for _, form in examples}
        self._surroundings = replace(SURROUNDINGS)
        self._cache, self._usage, self._lock = ReplyCache(self._surroundings.storage), Usage(), threading.Lock()
        self._unanswered, self._has_left_out_tables = 0, False

    @classmethod
    def of_task(cls, config: PromptedConfig, task: Task, device: str) -> "PromptedParser":
        revisions = {
            name: task.hub_revisions.get(name) or _revision(key, name) for key, name in config.hub_models.items()
        }
        # An example's form shows its values, so they need no line of their own.
        unused: dict[str, Any] = {"values": ()} if config.shows_values else {"values": (), "respelt": ""}
        examples = [(replace(description_of(question), **unused), form) for question, form in task.examples]
        return cls(config, examples, task.language, {name: one for name, one in revisions.items() if one}, device)

    @classmethod
    def load(cls, config: PromptedConfig, read_file: ReadFile, device: str) -> "PromptedParser":
        stored = json.loads(read_file(PROMPTED))
        examples = [
            (Description(**{**question, "tables": stored["schemas"][question["tables"]]}), form)
            for question, form in stored["examples"]
        ]
        return cls(config, examples, stored["language"], stored["revisions"], device)

    def save(self) -> dict[str, Content]:
        schemas: dict[tuple[str, ...], int] = {}
        examples = [
            ({**asdict(question), "tables": schemas.setdefault(tuple(question.tables), len(schemas))}, form)
            for question, form in self._examples
        ]
        stored = {"language": self._language_name, "revisions": self._revisions, "schemas": list(schemas)}
        return {PROMPTED: json.dumps({**stored, "examples": examples}).encode()}

    def train_epoch(self) -> float:
        return 0.0

    def snapshot(self) -> Content:
        return b""

    def restore(self, snapshot: BinaryIO) -> None:
        pass

    def take_usage(self) -> Usage:
        taken, self._usage = self._usage, Usage()
        return taken

    def problem_with(self, question: str) -> str | None:
        prompts = Prompt(description_of(question), ()).and_shorter()
        messages = (prompt.messages(self._config, self._language_name) for prompt in prompts)
        if any(self._model.fits(shown, self._reply_tokens) for shown in messages):
            return None
        return "does not fit the model's prompt, even with no examples. Shorten it, or raise model.prompt_tokens."

    def parse(self, questions: Sequence[str], decoding: PromptedDecoding, n_best: int) -> list[list[Candidate]]:
        parse = partial(self._parse, n_best=n_best, reply_tokens=decoding.max_length or self._reply_tokens)
        nearest = [self._nearest(description_of(question)) for question in questions]
        self._usage.questions += len(questions)
        if not self._config.endpoint:
            return list(map(parse, questions, nearest))
        _ = self._model  # made here, or each thread might make its own
        pool = ThreadPoolExecutor(self._config.parallel_requests)
        try:
            return list(pool.map(parse, questions, nearest))
        finally:
            pool.shutdown(cancel_futures=True)  # after a failure, those under way still reach the cache

    def _parse(self, text: str, nearest: list[int], n_best: int, reply_tokens: int) -> list[Candidate]:
        question, count = description_of(text), self._config.examples
        found = self._candidates(question, nearest[:count], n_best, reply_tokens) if text.strip() else []
        if not (found and self._config.cover_structures):
            return found
        wanted = frozenset[object]().union(*(structures(one.form, self._language) for one in found))
        rows = covering(wanted, self._structures, nearest, count)
        return self._candidates(question, rows, n_best, reply_tokens) or found

    def _candidates(self, question: Description, rows: list[int], n_best: int, reply_tokens: int) -> list[Candidate]:
        best: dict[str, float] = {}
        for reply, score in self._replies(
            Prompt(question, [self._examples[row] for row in rows]), n_best, reply_tokens
        ):
            if form := extract_form(reply, self._language, self._openings):
                best.setdefault(form, score)
        return [Candidate(form, score) for form, score in best.items()][:n_best]

    def _replies(self, whole: Prompt, count: int, reply_tokens: int) -> list[tuple[str, float]]:
        """Return the replies to the longest prompt that fits. Where there is none, a warning says why."""
        problem = _NEVER_FITS
        for prompt in whole.and_shorter(self._trained_names):
            messages = prompt.messages(self._config, self._language_name)
            if not self._model.fits(messages, reply_tokens):
                continue
            request, started = (messages, count, reply_tokens), time.perf_counter()
            try:
                replies, are_new = self._cache.get(
                    [self._model.identity, *request], partial(self._model.reply, *request)
                )
            except TooLong as refusal:
                problem = f"{_NEVER_FITS} {refusal}".strip()
                continue
            self._count(replies, are_new, time.perf_counter() - started)
            if len(prompt.question.tables) < len(whole.question.tables):
                self._note_left_out_tables()
            if replies.problem:
                self._note_no_reply(whole.question, replies.problem)
            return replies.scored
        log.warning("'%.60s': %s", whole.question.question, problem)
        self._count_warning(_NEVER_FITS)
        return []

    def _note_left_out_tables(self) -> None:
        if not self._has_left_out_tables:
            self._has_left_out_tables = True
            log.warning(_TABLES_LEFT_OUT)
        self._count_warning(_TABLES_LEFT_OUT)

    def _note_no_reply(self, question: Description, problem: str) -> None:
        """Warn of one question that has no reply. Raise where the model answers none, since each is paid for."""
        log.warning("'%.60s': No parse. %s", question.question, problem)
        self._count_warning(f"No parse. {problem}")
        with self._lock:
            self._unanswered += problem == NO_ANSWER
        if self._unanswered >= _UNANSWERED_BEFORE_GIVING_UP and not self._cache.has_answers:
            raise InputError(f"{self._config.pretrained} has answered none of the first questions. {NO_ANSWER}")

    def _count_warning(self, warning: str) -> None:
        with self._lock:
            self._surroundings.warnings[warning] += 1

    def _count(self, replies: Replies, are_new: bool, seconds_taken: float) -> None:
        config = self._config
        usd = config.usd_for(replies.input_tokens, replies.output_tokens)
        saved = 0 if are_new else max(0.0, replies.seconds - seconds_taken)
        saved /= config.parallel_requests if config.endpoint else 1
        with self._lock:
            self._usage += Usage(0, replies.input_tokens + replies.output_tokens, usd, usd * are_new, saved)

    def _nearest(self, question: Description) -> list[int]:
        """Examples that differ only in their values come late, since they show nothing new."""
        if not self._config.examples:
            return []
        order = (-self._retriever.likeness(question.shape)).argsort(kind="stable")[:_NEAREST_TO_COVER_WITH].tolist()
        order.sort(key=lambda row: self._examples[row][0].question != question.question)
        seen: dict[object, list[int]] = {}
        for row in order:
            seen.setdefault(self._structures[row], []).append(row)
        return sorted(order, key=lambda row: seen[self._structures[row]].index(row) >= _MOST_OF_ONE_SHAPE)

    @cached_property
    def _structures(self) -> list[frozenset[object]]:
        return [structures(form, self._language) for _, form in self._examples]

    @cached_property
    def _trained_names(self) -> frozenset[str]:
        return frozenset[str]().union(*(names_in(form) for _, form in self._examples))

    @cached_property
    def _reply_tokens(self) -> int:
        return self._model.reply_tokens(max((form for _, form in self._examples), key=len))

    @cached_property
    def _retriever(self) -> Retriever:
        shapes, config = [question.shape for question, _ in self._examples], self._config
        if config.retriever == "words":
            return ByWords(shapes)
        from semparse_core.families.prompted.embeddings import ByEmbeddings

        return ByEmbeddings(shapes, config.embedder, self._revisions.get(config.embedder), self._device)

    @cached_property
    def _model(self) -> LanguageModel:
        config = self._config
        if config.endpoint:
            from semparse_core.families.prompted.endpoint import Endpoint

            return Endpoint(config, self._surroundings)
        from semparse_core.families.prompted.form_grammar import FormGrammar
        from semparse_core.families.prompted.local_model import LocalModel

        grammar = FormGrammar([form for _, form in self._examples], self._language) if config.grammar else None
        return LocalModel(config, self._revisions.get(config.pretrained), grammar, self._device)


def _revision(key: str, name: str) -> str | None:
    from semparse_core.families.hub.access import current_revision

    return current_revision(key, name)
