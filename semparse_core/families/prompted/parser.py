"""A parser that shows a language model the nearest examples. Its checkpoint holds those, and no weights."""

import json
import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import Any, BinaryIO

from semparse_core.base.candidate import Candidate
from semparse_core.base.content import Content
from semparse_core.base.errors import InputError
from semparse_core.families.contract import ReadFile, Task, Usage
from semparse_core.families.prompted.cache import ReplyCache
from semparse_core.families.prompted.config import PromptedConfig, PromptedDecoding
from semparse_core.families.prompted.environment import CURRENT_ENVIRONMENT
from semparse_core.families.prompted.extraction import extract_form, first_token
from semparse_core.families.prompted.prompts import Prompt, PromptExample
from semparse_core.families.prompted.replies import Failure, LanguageModel, PromptTooLong, Replies
from semparse_core.families.prompted.retrieval import Retriever, WordRetriever, covering_examples, structures
from semparse_core.families.prompted.tables import names_in
from semparse_core.logic.languages import JSON, LANGUAGES
from semparse_core.sql.description import Description, description_of
from semparse_core.tools.definitions import ToolSet
from semparse_core.tools.inference import tools_for

_CHECKPOINT_FILE = "prompted.json"
_RETRIEVED_EXAMPLES = 200  # the pool from which a prompt's examples are chosen
_MAX_OF_ONE_SHAPE = 2
_UNANSWERED_BEFORE_GIVING_UP = 3
_TABLES_LEFT_OUT = (
    "The prompt cannot hold all the tables, so it shows those that the question seems to need. "
    "If the model reads more, raise model.prompt_tokens."
)
_NEVER_FITS = "No parse. The model refuses the prompt as too long, even with no examples."

log = logging.getLogger(__name__)


class PromptedParser:
    """Both the learner and the parser of the prompted family, since there is nothing to train."""

    def __init__(
        self,
        config: PromptedConfig,
        examples: list[PromptExample],
        language: str,
        revisions: dict[str, str],
        device: str,
        tools: ToolSet | None = None,
    ) -> None:
        self._tools = tools
        self._config, self._examples, self._device = config, examples, device
        self._revisions = revisions  # the commit of each model from Hugging Face, by its name
        self._language_name, self._language = language, LANGUAGES[language]
        self._first_tokens = {first_token(form, self._language) for _, form in examples}
        self._environment = replace(CURRENT_ENVIRONMENT)
        self._cache = ReplyCache(self._environment.storage)
        self._lock = threading.Lock()  # guards the counts below, and the environment's warnings
        self._usage = Usage()
        self._unanswered = 0
        self._has_left_out_tables = False

    @classmethod
    def from_task(cls, config: PromptedConfig, task: Task, device: str) -> "PromptedParser":
        revisions = {}
        for key, name in config.hub_models.items():
            if revision := task.hub_revisions.get(name) or _revision(key, name):
                revisions[name] = revision
        # An example's form shows its values, so they need no line of their own.
        unused: dict[str, Any] = {"values": ()} if config.shows_values else {"values": (), "respelt": ""}
        examples = [(replace(description_of(question), **unused), form) for question, form in task.examples]
        tools = tools_for(task.examples, task.resources) if task.language == JSON else None
        return cls(config, examples, task.language, revisions, device, tools)

    @classmethod
    def load(cls, config: PromptedConfig, read_file: ReadFile, device: str) -> "PromptedParser":
        stored = json.loads(read_file(_CHECKPOINT_FILE))
        examples = [
            (Description(**{**question, "tables": stored["schemas"][question["tables"]]}), form)
            for question, form in stored["examples"]
        ]
        tools = ToolSet.from_bytes(stored["tools"].encode()) if "tools" in stored else None
        return cls(config, examples, stored["language"], stored["revisions"], device, tools)

    def save(self) -> dict[str, Content]:
        """Return the checkpoint's one file. Each schema is stored once, and the examples refer to it by number."""
        schemas: dict[tuple[str, ...], int] = {}
        examples = [
            ({**asdict(question), "tables": schemas.setdefault(tuple(question.tables), len(schemas))}, form)
            for question, form in self._examples
        ]
        stored = {"language": self._language_name, "revisions": self._revisions, "schemas": list(schemas)}
        stored |= {"tools": self._tools.to_bytes().decode()} if self._tools else {}
        return {_CHECKPOINT_FILE: json.dumps({**stored, "examples": examples}).encode()}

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
        """Return why a question cannot be parsed, as the rest of a sentence about it, or None if it can."""
        for prompt in Prompt(description_of(question), ()).shortenings():
            if self._model.fits(
                prompt.messages(self._config, self._language_name, self._tools), self._default_token_limit
            ):
                return None
        return "does not fit the model's prompt, even with no examples. Shorten it, or raise model.prompt_tokens."

    def parse(self, questions: Sequence[str], decoding: PromptedDecoding, n_best: int) -> list[list[Candidate]]:
        parse = partial(self._parse, n_best=n_best, token_limit=decoding.max_length or self._default_token_limit)
        nearest = [self._nearest(description_of(question)) for question in questions]
        self._usage.questions += len(questions)
        if not self._config.endpoint:
            return list(map(parse, questions, nearest))
        _ = self._model  # built here, or each thread might build its own
        pool = ThreadPoolExecutor(self._config.parallel_requests)
        try:
            return list(pool.map(parse, questions, nearest))
        finally:
            pool.shutdown(cancel_futures=True)  # after a failure, the requests under way still reach the cache

    def _parse(self, text: str, nearest: list[int], n_best: int, token_limit: int) -> list[Candidate]:
        """Parse one question. With `cover_structures`, parse it again with examples that resemble the first parse."""
        if not text.strip():
            return []
        question, count = description_of(text), self._config.examples
        found = self._candidates(question, nearest[:count], n_best, token_limit)
        if not (found and self._config.cover_structures):
            return found
        wanted = frozenset[object]().union(*(structures(candidate.form, self._language) for candidate in found))
        rows = covering_examples(wanted, self._structures, nearest, count)
        return self._candidates(question, rows, n_best, token_limit) or found

    def _candidates(self, question: Description, rows: list[int], n_best: int, token_limit: int) -> list[Candidate]:
        """Prompt the model with the examples in `rows`, and return the distinct forms in its replies."""
        prompt = Prompt(question, [self._examples[row] for row in rows])
        best: dict[str, float] = {}
        for reply, score in self._replies(prompt, n_best, token_limit):
            if form := extract_form(reply, self._language, self._first_tokens):
                best.setdefault(form, score)
        return [Candidate(form, score) for form, score in best.items()][:n_best]

    def _replies(self, full_prompt: Prompt, count: int, token_limit: int) -> list[tuple[str, float]]:
        """Return the replies to the longest prompt that fits. Where there is none, a warning says why."""
        problem = _NEVER_FITS
        for prompt in full_prompt.shortenings(self._trained_names):
            messages = prompt.messages(self._config, self._language_name, self._tools)
            if not self._model.fits(messages, token_limit):
                continue
            key = [self._model.identity, messages, count, token_limit]
            started = time.perf_counter()
            try:
                replies, are_new = self._cache.get(key, partial(self._model.reply, messages, count, token_limit))
            except PromptTooLong as refusal:
                problem = f"{_NEVER_FITS} {refusal}".strip()
                continue
            self._add_usage(replies, are_new, time.perf_counter() - started)
            if len(prompt.question.tables) < len(full_prompt.question.tables):
                self._note_left_out_tables()
            if replies.failure:
                self._note_no_reply(full_prompt.question, replies)
            return replies.scored
        log.warning("'%.60s': %s", full_prompt.question.question, problem)
        self._count_warning(_NEVER_FITS)
        return []

    def _note_left_out_tables(self) -> None:
        if not self._has_left_out_tables:
            self._has_left_out_tables = True
            log.warning(_TABLES_LEFT_OUT)
        self._count_warning(_TABLES_LEFT_OUT)

    def _note_no_reply(self, question: Description, replies: Replies) -> None:
        """Warn of one question that has no reply. Raise where the model answers none, since each is paid for."""
        log.warning("'%.60s': No parse. %s", question.question, replies.problem)
        self._count_warning(f"No parse. {replies.problem}")
        if replies.failure not in (Failure.STILL_THINKING, Failure.EMPTY):
            return
        with self._lock:
            self._unanswered += 1
        if self._unanswered >= _UNANSWERED_BEFORE_GIVING_UP and not self._cache.has_answers:
            raise InputError(f"{self._config.pretrained} has answered none of the first questions. {replies.problem}")

    def _count_warning(self, warning: str) -> None:
        with self._lock:
            self._environment.warnings[warning] += 1

    def _add_usage(self, replies: Replies, are_new: bool, seconds_taken: float) -> None:
        """Add a prompt's cost to the usage. Cached replies count as they did when new, but are not paid for."""
        usd = self._config.usd_for(replies.input_tokens, replies.output_tokens)
        usage = Usage(tokens=replies.input_tokens + replies.output_tokens, usd=usd)
        if are_new:
            usage.paid_usd = usd
        else:
            at_once = self._config.parallel_requests if self._config.endpoint else 1
            usage.saved_seconds = max(0.0, replies.seconds - seconds_taken) / at_once
        with self._lock:
            self._usage += usage

    def _nearest(self, question: Description) -> list[int]:
        """Return the rows of the examples that are most worth showing for a question, best first.

        An example of the very same question leads. A third form of one shape goes to the back, since it differs from
        the others only in its values.
        """
        if not self._config.examples:
            return []
        similarities = self._retriever.similarities(question.shape)
        order = (-similarities).argsort(kind="stable")[:_RETRIEVED_EXAMPLES].tolist()
        order.sort(key=lambda row: self._examples[row][0].question != question.question)
        shape_counts: Counter[object] = Counter()
        varied, repeated = [], []
        for row in order:
            shape = self._structures[row]
            shape_counts[shape] += 1
            if shape_counts[shape] <= _MAX_OF_ONE_SHAPE:
                varied.append(row)
            else:
                repeated.append(row)
        return varied + repeated

    @cached_property
    def _structures(self) -> list[frozenset[object]]:
        return [structures(form, self._language) for _, form in self._examples]

    @cached_property
    def _trained_names(self) -> frozenset[str]:
        return frozenset[str]().union(*(names_in(form) for _, form in self._examples))

    @cached_property
    def _default_token_limit(self) -> int:
        return self._model.default_token_limit(max((form for _, form in self._examples), key=len))

    @cached_property
    def _retriever(self) -> Retriever:
        shapes = [question.shape for question, _ in self._examples]
        embedder = self._config.embedder_name
        if embedder is None:
            return WordRetriever(shapes)
        from semparse_core.families.prompted.embeddings import EmbeddingRetriever

        return EmbeddingRetriever(shapes, embedder, self._revisions.get(embedder), self._device)

    @cached_property
    def _model(self) -> LanguageModel:
        config = self._config
        if config.endpoint:
            from semparse_core.families.prompted.endpoint import Endpoint

            return Endpoint(config, self._environment)
        from semparse_core.families.prompted.form_grammar import FormGrammar
        from semparse_core.families.prompted.local_model import LocalModel

        grammar = (
            FormGrammar([form for _, form in self._examples], self._language, self._tools) if config.grammar else None
        )
        return LocalModel(config, self._revisions.get(config.pretrained), grammar, self._device)


def _revision(key: str, name: str) -> str | None:
    from semparse_core.families.hub.access import current_revision

    return current_revision(key, name)
