"""Times a few steps of a run, from which its whole cost can be estimated."""

import random
import time
from dataclasses import dataclass, replace
from typing import Any

from semparse_core.base.config import DecodingConfig
from semparse_core.base.content import whole
from semparse_core.data.examples import Example
from semparse_core.families.contract import Learner, Metered
from semparse_core.families.sequence import SequenceParser
from semparse_core.logic.languages import LANGUAGES
from semparse_core.parsing.rerankers.contract import RERANKERS
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.runs.trial_data import TrialData

_FIRST_SAMPLE_SIZE, _SAMPLE_GROWTH = 32, 4
_ENOUGH_SECONDS = 0.4  # for a timing to be trusted
_FIRST_QUESTIONS, _MOST_QUESTIONS = 2, 32


@dataclass(frozen=True)
class Pace:
    """How fast one model trains and parses, and how large it is."""

    start_seconds: float  # to prepare the examples and build the model
    epoch_seconds: float
    question_seconds: float
    question_usd: float
    checkpoint_bytes: int


def measure_pace(config: TrialConfig, data: TrialData, questions: list[Example], device: str) -> Pace:
    """Return the pace of a model that trains on all of `data.train`, and parses examples like `questions`.

    It trains on ever larger samples until an epoch is long enough to time, and scales that time up.
    """
    model, started_at = config.model, time.perf_counter()
    task, pipeline = data.task(config)
    trained_rerankers = [name for name in model.reranker_names if RERANKERS[name].trains]
    for name in set(model.reranker_names) - set(trained_rerankers):  # these do all their work as they are built
        RERANKERS[name].learner(task, model, config.training, 0, device)
    preparing_seconds = time.perf_counter() - started_at

    train_size, sample_size = len(task.examples), _FIRST_SAMPLE_SIZE
    while True:
        sample = replace(task, examples=random.Random(0).sample(list(task.examples), min(sample_size, train_size)))
        started_at = time.perf_counter()
        learner = model.learner(sample, config.training, 0, device)
        rerankers = [RERANKERS[name].learner(sample, model, config.training, 0, device) for name in trained_rerankers]
        building_seconds = time.perf_counter() - started_at
        for _ in range(min(2, config.training.max_epochs)):  # the first epoch warms up, and the last is timed
            started_at = time.perf_counter()
            learner.train_epoch()
            for reranker in rerankers:
                reranker.train_epoch()
            sample_seconds = time.perf_counter() - started_at
        if sample_seconds > _ENOUGH_SECONDS or sample_size >= train_size:
            break
        sample_size *= _SAMPLE_GROWTH

    texts = [prepared.text for prepared in pipeline.prepare(questions[:_MOST_QUESTIONS], data.database)]
    form_lengths = [len(LANGUAGES[task.language].tokens(form)) for _, form in sample.examples]
    question_seconds, question_usd = _question_cost(learner, config, texts, sum(form_lengths) // len(form_lengths) + 1)
    return Pace(
        start_seconds=preparing_seconds + building_seconds,
        epoch_seconds=sample_seconds * train_size / len(sample.examples),
        question_seconds=question_seconds,
        question_usd=question_usd,
        checkpoint_bytes=sum(len(whole(content)) for content in learner.save().values()),
    )


def _question_cost(learner: Learner, config: TrialConfig, texts: list[str], usual_length: int) -> tuple[float, float]:
    """Return the seconds and the US dollars that it takes to parse one question.

    Decoding stops at a form's usual length, since a model that has hardly trained would not know where to stop.
    An endpoint is sent only the first few questions.
    """
    decoding: Any = config.decoding
    if isinstance(decoding, DecodingConfig):
        decoding = decoding.model_copy(update={"max_length": usual_length})
    parse = learner.parse_once if isinstance(learner, SequenceParser) else learner.parse
    readable = [text for text in texts if not config.model.problem_with(learner, text)]
    seconds = 0.0
    for batch in filter(None, (readable[:_FIRST_QUESTIONS], readable[_FIRST_QUESTIONS:])):
        started_at = time.perf_counter()
        parse(batch, decoding, decoding.candidates_kept)
        seconds = (time.perf_counter() - started_at) / len(batch)
        if isinstance(learner, Metered):
            usage = learner.take_usage()
            return seconds + usage.saved_seconds / len(batch), usage.usd_per_question
        if seconds > _ENOUGH_SECONDS:
            break
    return seconds, 0.0
