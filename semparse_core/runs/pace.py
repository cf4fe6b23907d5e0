"""Times a few steps of a run, from which its whole cost can be told."""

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

_FIRST_SAMPLE, _GROWTH = 32, 4  # examples
_ENOUGH_SECONDS = 0.4
_FIRST_QUESTIONS, _MOST_QUESTIONS = 2, 32


@dataclass(frozen=True)
class Pace:
    start_seconds: float  # to prepare the examples and build the model
    epoch_seconds: float
    question_seconds: float
    question_usd: float
    checkpoint_bytes: int


def measure_pace(config: TrialConfig, data: TrialData, asked: list[Example], device: str) -> Pace:
    """Of one model on all of `data.train`. It trains on ever larger samples, until one takes long enough to time."""
    started = time.perf_counter()
    task, pipeline = data.task(config)
    model, count = config.model, len(task.examples)
    trained = [name for name in model.reranker_names if RERANKERS[name].trains]
    for name in set(model.reranker_names) - set(trained):
        RERANKERS[name].learner(task, model, config.training, 0, device)
    start_seconds, size = time.perf_counter() - started, _FIRST_SAMPLE
    while True:
        sample = replace(task, examples=random.Random(0).sample(list(task.examples), min(size, count)))
        started = time.perf_counter()
        learner = model.learner(sample, config.training, 0, device)
        others = [RERANKERS[name].learner(sample, model, config.training, 0, device) for name in trained]
        building = time.perf_counter() - started
        for _ in range(min(2, config.training.max_epochs)):  # the first also warms up
            started = time.perf_counter()
            learner.train_epoch()
            for one in others:
                one.train_epoch()
            seconds = time.perf_counter() - started
        if seconds > _ENOUGH_SECONDS or size >= count:
            break
        size *= _GROWTH
    texts = [prepared.text for prepared in pipeline.prepare(asked[:_MOST_QUESTIONS], data.database)]
    lengths = [len(LANGUAGES[task.language].tokens(form)) for _, form in sample.examples]
    question_seconds, usd = _question_cost(learner, config, texts, sum(lengths) // len(lengths) + 1)
    files = sum(len(whole(content)) for content in learner.save().values())
    return Pace(start_seconds + building, seconds * count / len(sample.examples), question_seconds, usd, files)


def _question_cost(learner: Learner, config: TrialConfig, texts: list[str], usual_length: int) -> tuple[float, float]:
    """Seconds and dollars. A model that has hardly trained would not know where to stop."""
    decoding: Any = config.decoding
    if isinstance(decoding, DecodingConfig):
        decoding = decoding.model_copy(update={"max_length": usual_length})
    readable = [text for text in texts if not config.model.problem_with(learner, text)]
    seconds = 0.0
    for some in filter(None, (readable[:_FIRST_QUESTIONS], readable[_FIRST_QUESTIONS:])):
        started = time.perf_counter()
        parse = learner.parse_once if isinstance(learner, SequenceParser) else learner.parse
        parse(some, decoding, decoding.candidates_kept)
        seconds = (time.perf_counter() - started) / len(some)
        if isinstance(learner, Metered):
            usage = learner.take_usage()
            return seconds + usage.saved_seconds / len(some), usage.usd_per_question
        if seconds > _ENOUGH_SECONDS:
            break
    return seconds, 0.0
