"""A trained parser with all its preprocessing, and loading one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import torch

from semparse_core.answers import DATABASE, Database, open_database
from semparse_core.base.candidate import Candidate
from semparse_core.base.errors import InputError, OutOfMemory
from semparse_core.base.plugins import load_plugin
from semparse_core.base.storage import Folder
from semparse_core.data.anonymisation import Anonymised, Anonymiser
from semparse_core.data.examples import Example, pairs
from semparse_core.data.limits import MAX_QUESTION_WORDS
from semparse_core.data.words import clean_text, plain_words, question_words, with_context
from semparse_core.evaluation.judge import Judge
from semparse_core.evaluation.metrics import Prediction
from semparse_core.families.contract import Parser
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.logic.languages import LAMBDA
from semparse_core.neural.device_errors import is_gpu_fault, is_out_of_memory, require_device
from semparse_core.parsing.checkpoint import StoredCheckpoint, explaining_damage

MAX_N_BEST = 256
Entities = Mapping[str, str]


@dataclass(frozen=True)
class SemanticParser:
    """Made by `load_parser`. Only `parse` is public."""

    inner: Parser
    config: TrialConfig
    anonymiser: Anonymiser | None
    language: str = LAMBDA
    has_context: bool = False
    judge: Judge | None = None
    known_words: frozenset[str] = frozenset()
    database: Database | None = None

    def parse(
        self,
        questions: Sequence[str],
        *,
        n_best: int = 1,
        anonymised: bool = False,
        contexts: Sequence[str] | None = None,
    ) -> list[list[Candidate]]:
        """For each question, its `n_best` candidates, best first. A blank question has none.

        A parser trained on anonymised data anonymises each question and puts the entities back in the forms.
        With `anonymised`, the questions are taken to be in that shape already.
        One that was trained with a `context_column` needs `contexts`, one for each question.
        """
        if isinstance(questions, str):
            raise TypeError("parse takes a list of questions: write parse([question])")
        if not 1 <= n_best <= MAX_N_BEST:
            raise InputError(f"n_best is {n_best}. Ask for 1 to {MAX_N_BEST} candidates.")
        self.check_context(contexts is not None)
        if contexts is not None and (isinstance(contexts, str) or len(contexts) != len(questions)):
            raise InputError("Give `contexts` as a list, with one for each question.")
        texts = []
        for number, (question, context) in enumerate(zip_longest(questions, () if contexts is None else contexts), 1):
            if problem := self.problem_with(question, context):
                raise InputError(f"Question {number} {problem}")
            texts.append(clean_text(question) and with_context(clean_text(question), context and clean_text(context)))
        parses = iter(self._parse_prepared(self._anonymised(list(filter(None, texts)), anonymised), n_best))
        return [next(parses)[:n_best] if text else [] for text in texts]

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
        if not isinstance(question, str):
            return "is missing, or is not text. Give it as a string."
        if self.has_context and not isinstance(context, str):
            return "has no context, which this model was trained with. Give it as a string."
        text = f"{question} {context}" if self.has_context else question
        if len(text) > 100 * MAX_QUESTION_WORDS or len(question_words(text)) > MAX_QUESTION_WORDS:
            return f"is over the limit of {MAX_QUESTION_WORDS} words. Shorten it."
        return None

    def predict(self, given: Sequence[Example], anonymised: bool = False) -> list[Prediction]:
        """For metrics, on examples as the readers prepare them. The gold forms have no say in the parsing.

        `entities` are what the markers of anonymised examples stand for.
        """
        examples = pairs(given)
        entities = [one.entities or {} for one in given] if given[0].entities is not None else None
        prepared = self._anonymised([question for question, _ in examples], anonymised)
        parses = self._parse_prepared(prepared, self.config.decoding.candidates_kept, entities)
        return [
            Prediction(*example, candidates, own, self.language, novelty=self._novelty(one), database=self.database)
            for example, one, own, candidates in zip(
                examples, prepared, entities or [one.entities for one in prepared], parses, strict=True
            )
        ]

    def _anonymised(self, questions: Sequence[str], already: bool) -> list[Anonymised]:
        if self.anonymiser is None or already:
            return [Anonymised(question, {}) for question in questions]
        return [self.anonymiser.prepare(question) for question in questions]

    def _parse_prepared(
        self, prepared: Sequence[Anonymised], n_best: int, entities: Sequence[Entities] | None = None
    ) -> list[list[Candidate]]:
        """There may be more than `n_best`, since choosing among them and trusting one both depend on its rivals."""
        decoding = self.config.decoding
        if self.judge or decoding.must_execute:
            n_best = max(n_best, decoding.candidates_kept)
        parses = list(self.inner.parse([one.question for one in prepared], decoding, n_best))
        for row, one in enumerate(prepared):
            found = parses[row]
            if self.anonymiser:
                found = [replace(own, form=self.anonymiser.restore(own.form, one.entities)) for own in found]
            if decoding.must_execute and self.database:
                own_entities = entities[row] if entities else None
                found = [own for own in found if self.database.answer(own.form, own_entities)] or found
            parses[row] = self.judge.judged(found, self._novelty(one), self.language) if self.judge else found
        return parses

    def _novelty(self, question: Anonymised) -> float:
        words = plain_words(question.question)
        return sum(word not in self.known_words for word in words) / max(1, len(words))


def load_parser(
    folder: str | Path | Folder, *, device: str | None = None, plugins: Iterable[str | Path] = ()
) -> SemanticParser:
    """Load a checkpoint folder (a path, `s3://` or `gs://`), on CUDA when there is one unless `device` is given.

    `plugins` are the files or modules that add its family. The checkpoint itself runs no code.
    """
    for plugin in [plugins] if isinstance(plugins, str | Path) else plugins:
        load_plugin(str(plugin), Path.cwd())
    with explaining_damage(Folder.at(folder)):
        return read_checkpoint(Folder.at(folder), device)


def read_checkpoint(folder: Folder, device: str | None = None) -> SemanticParser:
    stored = StoredCheckpoint.read(folder)
    device = device or ("cuda" if stored.config.uses_gpu and torch.cuda.is_available() else "cpu")
    try:
        require_device(device)
        members: list[Any] = [stored.config.model.load(read_file, device) for read_file in stored.members]
    except (MemoryError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise OutOfMemory(
                f"out of memory in loading {folder} on {device}. The checkpoint is not at fault: "
                "free some memory there, or use another device."
            ) from error
        if is_gpu_fault(error):
            raise
        raise ValueError(str(error)) from error  # as torch reports weights or a device's name that it cannot take
    parser = members[0].joined(members[1:]) if len(members) > 1 else members[0]
    database = open_database(folder.read(DATABASE)) if stored.config.decoding.must_execute else None
    learned = (stored.judge, stored.known_words, database)
    return SemanticParser(parser, stored.config, stored.anonymiser, stored.language, stored.has_context, *learned)
