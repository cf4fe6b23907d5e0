"""A prompted parser outside any study."""

from semparse_core import Task
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.testing import TOY_EXAMPLES

QUESTION, FORM = TOY_EXAMPLES[1]


def prompted(task=None, **model):
    settings = {"family": "prompted", "pretrained": "m", "requests_per_minute": 1e6, **model}
    config = TrialConfig.model_validate({"model": settings})
    learner = config.model.learner(task or Task(TOY_EXAMPLES), config.training, 0, "cpu")
    learner.config = config
    return learner


def forms(learner, *questions, n_best=1, **decoding):
    found = learner.parse(questions or [QUESTION], learner.config.decoding.model_copy(update=decoding), n_best)
    return [candidate.form for candidates in found for candidate in candidates]
