"""The tests that every family must pass. In a file that pytest collects:

class TestNearest(FamilyContract):
    settings = {"model": {"family": "nearest"}}
"""

import io
import math
import tempfile
from collections.abc import Sequence
from itertools import product
from typing import Any, ClassVar

from semparse_core.base.candidate import Candidate
from semparse_core.base.content import whole
from semparse_core.base.storage import Folder
from semparse_core.data.examples import from_pairs
from semparse_core.families.contract import Learner, Parser, Task
from semparse_core.parsing.storing import load_parser
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.runs.run_files import RunFiles
from semparse_core.runs.training import run_trial
from semparse_core.runs.trial_data import TrialData

COLOURS = ["red", "blue", "green", "grey", "pink", "brown"]
ANIMALS = ["cat", "dog", "fox", "owl", "hen"]
TOY_EXAMPLES = [
    example
    for colour, animal in product(COLOURS, ANIMALS)
    for example in [
        (f"count each {colour} {animal}", f"( count $0 ( and ( {animal} $0 ) ( colour $0 {colour} ) ) )"),
        (f"is the {animal} {colour}", f"( colour {animal} {colour} )"),
        (f"find a {animal} that is not {colour}", f"( the $0 ( and ( {animal} $0 ) ( not ( colour $0 {colour} ) ) ) )"),
    ]
]
_PICKLE_STARTS = tuple(bytes([0x80, protocol]) for protocol in (2, 3, 4, 5))


def saved_files(parser: Parser) -> dict[str, bytes]:
    return {name: whole(content) for name, content in parser.save().items()}


class FamilyContract:
    """A base class of tests for one family.

    Give it `settings` with which the family learns `task` by heart in a few seconds.
    """

    settings: ClassVar[dict[str, Any]]
    task: ClassVar[Task] = Task(TOY_EXAMPLES)

    @classmethod
    def config(cls) -> TrialConfig:
        return TrialConfig.model_validate(cls.settings)

    @classmethod
    def train(cls, epochs: int, seed: int = 0) -> tuple[Learner, list[float]]:
        config = cls.config()
        learner = config.model.learner(cls.task, config.training, seed, "cpu")
        return learner, [learner.train_epoch() for _ in range(min(epochs, config.training.max_epochs))]

    @classmethod
    def trained(cls) -> Any:
        """Return a fully trained learner, which all the tests share."""
        if "_learner" not in vars(cls):
            cls._learner = cls.train(cls.config().training.max_epochs)[0]  # type: ignore[attr-defined]
        return vars(cls)["_learner"]

    @property
    def questions(self) -> list[str]:
        return [question for question, _ in self.task.examples]

    def parse(self, parser: Parser, questions: Sequence[str], n_best: int) -> list[list[Candidate]]:
        return parser.parse(questions, self.config().decoding, n_best)

    def test_it_learns_its_training_examples(self) -> None:
        found = [candidates[0].form for candidates in self.parse(self.trained(), self.questions, 1)]
        assert found == [form for _, form in self.task.examples], "some training questions get another form"

    def test_it_gives_at_most_n_candidates_best_first(self) -> None:
        assert self.parse(self.trained(), [], 2) == []
        for candidates in self.parse(self.trained(), self.questions[:8], 2):
            scores = [candidate.score for candidate in candidates]
            assert len(scores) <= 2 and scores == sorted(scores, reverse=True) and all(map(math.isfinite, scores))

    def test_it_survives_saving_and_loading_without_a_pickle(self) -> None:
        files = saved_files(self.trained())
        for name, content in files.items():
            is_safetensors = content[8:9] == b"{"  # whose first bytes are a length, and may be anything
            assert is_safetensors or not content.startswith(_PICKLE_STARTS), f"{name} is a pickle"
        loaded = self.config().model.load(files.__getitem__, "cpu")
        assert self.parse(loaded, self.questions, 3) == self.parse(self.trained(), self.questions, 3)

    def test_a_question_parses_the_same_alone_and_in_a_batch(self) -> None:
        questions = [*self.questions[:12], "", "is the yak teal", "count " * 30, "red"]
        for question, batched in zip(questions, self.parse(self.trained(), questions, 2), strict=True):
            (alone,) = self.parse(self.trained(), [question], 2)
            assert len(alone) == len(batched), question
            for found_alone, found_in_batch in zip(alone, batched, strict=True):
                assert found_alone.form == found_in_batch.form, question
                assert abs(found_alone.score - found_in_batch.score) < 1e-4, question

    def test_the_seed_decides_the_run_and_a_restored_one_ends_the_same(self) -> None:
        uninterrupted, losses = self.train(4)
        resumed, first_losses = self.train(max(1, len(losses) // 2))
        if len(losses) > 1:
            snapshot, resumed = io.BytesIO(whole(resumed.snapshot())), self.train(0)[0]
            resumed.restore(snapshot)
        assert first_losses + [resumed.train_epoch() for _ in losses[len(first_losses) :]] == losses
        assert saved_files(resumed) == saved_files(uninterrupted)

    def test_it_has_an_ensemble_if_it_says_so(self) -> None:
        learner = self.trained()
        assert hasattr(learner, "joined") == self.config().model.ensembles, "`ensembles` and `joined` go together"
        if self.config().model.ensembles:
            joined = self.parse(learner.joined([learner]), self.questions[:8], 1)
            alone = self.parse(learner, self.questions[:8], 1)
            assert [found[0].form for found in joined] == [found[0].form for found in alone]

    def test_it_runs_as_a_trial_whose_checkpoint_loads(self) -> None:
        settings = self.config().model_dump()
        config = TrialConfig.model_validate({**settings, "training": {**settings["training"], "max_epochs": 1}})
        examples = from_pairs(self.task.examples)
        data = TrialData(examples, examples[:2], resources=self.task.resources, language=self.task.language)
        with tempfile.TemporaryDirectory() as folder:
            files = RunFiles(Folder.at(folder))
            files.claim()
            (progress,) = run_trial(config, 0, data, files)
            assert len(load_parser(f"{folder}/{progress.checkpoint}", device="cpu").parse(self.questions[:2])) == 2
