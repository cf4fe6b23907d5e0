"""Second opinions on the n best: further networks that train beside the parser, and counts of words and symbols.

How much each opinion counts is for a `Judge` to learn, from candidates of questions that the parser has not seen.
"""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import BinaryIO, cast

import torch

from semparse_core.base.candidate import Candidate, ReviewedCandidate
from semparse_core.base.config import DecodingConfig, TrainingConfig
from semparse_core.base.content import Content, joined_parts, split_parts
from semparse_core.data.agreement import Agreement
from semparse_core.data.codec import END, UNKNOWN, Codec
from semparse_core.data.training_set import TrainingSet
from semparse_core.data.words import plain_words
from semparse_core.families.contract import Parser, ReadFile, Task
from semparse_core.families.sequence import SequenceLearner, SequenceParser
from semparse_core.families.transformer import parser
from semparse_core.families.transformer.config import TransformerConfig
from semparse_core.families.transformer.network import Transformer
from semparse_core.logic.languages import LANGUAGES
from semparse_core.neural.batching import pack_batch

_AGREEMENT = "agreement.json"
_UNWRITABLE = -12.0  # the log-probability of a token that a network can neither write nor copy
_BATCH_SIZE = 128
Pair = tuple[str, str]


def _question_given_form(language: str, question: str, form: str) -> Pair:
    return " ".join(LANGUAGES[language].tokens(form)), " ".join(plain_words(question)) or "?"


def _right_to_left(language: str, question: str, form: str) -> Pair:
    return question, " ".join(reversed(LANGUAGES[language].tokens(form)))


# What each further network reads and writes.
_VIEWS: dict[str, Callable[[str, str, str], Pair]] = {"question": _question_given_form, "right to left": _right_to_left}


class _ViewedSet(TrainingSet):
    """Recombined as the parser's examples are, and then turned round."""

    def __init__(self, task: Task, training: TrainingConfig, view: str) -> None:
        self._plain, self._view = (
            TrainingSet(task.examples, task.language, training),
            partial(_VIEWS[view], task.language),
        )
        self.examples, self.varies = [self._view(*example) for example in task.examples], self._plain.varies

    def draw(self, seed: int) -> list[Pair]:
        return [self._view(*example) for example in self._plain.draw(seed)]


class RerankingParser:
    def __init__(
        self,
        config: TransformerConfig,
        first: SequenceParser,
        reviewers: dict[str, list[SequenceParser]],
        agreement: Agreement,
    ) -> None:
        self._config, self.first, self.reviewers, self._agreement = config, first, reviewers, agreement

    @property
    def parameter_count(self) -> int:
        return self.first.parameter_count + sum(one.parameter_count for own in self.reviewers.values() for one in own)

    def parse(self, questions: Sequence[str], decoding: DecodingConfig, n_best: int) -> list[list[Candidate]]:
        parses, agreement = self.first.parse(questions, decoding, n_best), self._agreement
        pairs = [(question, one.form) for question, found in zip(questions, parses, strict=True) for one in found]
        reviews: list[dict[str, float]] = [{} for _ in pairs]
        for view, members in self.reviewers.items():
            viewed = [_VIEWS[view](agreement.language, *pair) for pair in pairs]
            for own, *scores in zip(reviews, *(_log_probabilities(one, viewed) for one in members), strict=True):
                own[view] = sum(scores) / len(scores)
        for own, pair in zip(reviews, pairs, strict=True):
            own |= agreement.matching(*pair) if self._config.rerank_by_matching else {}
            own |= agreement.coverage(*pair) if self._config.rerank_by_coverage else {}
        each = iter(reviews)
        return [[ReviewedCandidate(one.form, one.score, reviews=next(each)) for one in found] for found in parses]

    def save(self) -> dict[str, Content]:
        files = {**self.first.save(), _AGREEMENT: json.dumps(vars(self._agreement)).encode()}
        for view, (reviewer, *_) in self.reviewers.items():
            files |= {_file(view, name): content for name, content in reviewer.save().items()}
        return files

    def joined(self, others: Sequence[Parser]) -> "RerankingParser":
        members = [self, *cast(Sequence[RerankingParser], others)]
        reviewers = {view: [one for member in members for one in member.reviewers[view]] for view in self.reviewers}
        return RerankingParser(
            self._config, self.first.joined([one.first for one in members[1:]]), reviewers, self._agreement
        )


class RerankingLearner(RerankingParser):
    def __init__(self, config: TransformerConfig, task: Task, training: TrainingConfig, seed: int, device: str) -> None:
        reviewers: dict[str, SequenceLearner] = {}
        plain = training.model_copy(update={"rate_factors": {}})
        for view in _views(config):
            data = _ViewedSet(task, training, view)
            reviewers[view] = parser.start_learning(_reviewer(config), Task(data.examples), plain, seed, device, data)
        first = parser.start_learning(config, task, training, seed, device)
        self._learners = [first, *reviewers.values()]
        agreement = Agreement.learn(task.examples, task.language)
        super().__init__(config, first, {view: [one] for view, one in reviewers.items()}, agreement)

    def train_epoch(self) -> float:
        """The parser's own loss, unless another has stopped being a number."""
        own, *others = [learner.train_epoch() for learner in self._learners]
        return own + 0 * sum(others)

    def snapshot(self) -> Content:
        return joined_parts(learner.snapshot() for learner in self._learners)

    def restore(self, snapshot: BinaryIO) -> None:
        for learner, own in zip(self._learners, split_parts(snapshot), strict=True):
            learner.restore(own)


def load(config: TransformerConfig, read_file: ReadFile, device: str) -> RerankingParser:
    def reviewer(view: str) -> SequenceParser:
        return parser.load(_reviewer(config), lambda name: read_file(_file(view, name)), device)

    reviewers, agreement = (
        {view: [reviewer(view)] for view in _views(config)},
        Agreement(**json.loads(read_file(_AGREEMENT))),
    )
    return RerankingParser(config, parser.load(config, read_file, device), reviewers, agreement)


def _views(config: TransformerConfig) -> list[str]:
    wanted = (config.rerank_by_question, config.rerank_right_to_left)
    return [view for view, is_wanted in zip(_VIEWS, wanted, strict=True) if is_wanted]


def _reviewer(config: TransformerConfig) -> TransformerConfig:
    """Of the parser's size, without what needs forms in their own order."""
    off = dict.fromkeys(("grammar", "tree_positions", "tree_attention"), False)
    return config.model_copy(update={**off, "encoder": None, "start_from": None})


def _file(view: str, name: str) -> str:
    return f"{view.replace(' ', '-')}.{name}"


@torch.inference_mode()
def _log_probabilities(reviewer: SequenceParser, pairs: Sequence[Pair]) -> list[float]:
    network, codec, totals = cast(Transformer, reviewer.network.eval()), cast(Codec, reviewer.codec), []
    for start in range(0, len(pairs), _BATCH_SIZE):
        examples, targets = [], []
        for source, target in pairs[start : start + _BATCH_SIZE]:
            question, tokens = codec.encode_question(source), codec.notation.tokens(target, source)
            ids = codec.encode_tokens(tokens)
            copies = dict(zip(question.words, question.copy_ids, strict=False)) if network.config.copies else {}
            examples.append((question, ids))
            targets += [id_ or copies.get(token, UNKNOWN) for id_, token in zip(ids, tokens, strict=False)] + [END]
        batch = pack_batch(examples, reviewer.device)
        scores = network.token_log_probabilities(*network.teacher_forced(batch))
        chosen = scores.gather(1, torch.tensor(targets, device=scores.device)[:, None])[:, 0].clamp(min=_UNWRITABLE)
        totals += batch.packing.pad(chosen).sum(dim=1).tolist()
    return totals
