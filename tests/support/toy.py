"""A small corpus and model that train in moments."""

from pathlib import Path

from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.testing import TOY_EXAMPLES

SAMPLE_CHECKPOINT = Path(__file__).parents[1] / "formats" / "checkpoint_1"
EXAMPLES = TOY_EXAMPLES


def toy_config(model=None, training=None, decoding=None):
    return TrialConfig.model_validate(
        {
            "model": {"width": 32, "blocks": 2, "heads": 4, "dropout": 0.1, "norm": "pre", **(model or {})},
            "training": {
                "learning_rate": 5e-3,
                "warmup_steps": 10,
                "max_epochs": 30,
                "batch_size": 16,
                **(training or {}),
            },
            "decoding": decoding or {},
        }
    )


def toy_recurrent(family, **model):
    model = {"family": family, "hidden": 48, "embedding": 24, "dropout": 0.05, **model}
    training = {"learning_rate": 1e-2, "max_epochs": 25, "batch_size": 16, "decay": "linear"}
    return TrialConfig.model_validate({"model": model, "training": training})


def write_tsv(path, examples):
    path.write_text("question\tlogical_form\n" + "".join(f"{question}\t{form}\n" for question, form in examples))
