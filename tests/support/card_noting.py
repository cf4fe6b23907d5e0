"""A plug-in whose runs note the card that Ray gave them, and wait until `together` of them are under way."""

import os
import time
from pathlib import Path
from typing import ClassVar

from semparse_core import ModelConfig, register_family


@register_family
class CardNoting(ModelConfig):
    uses_gpu: ClassVar[bool] = True

    family: str = "card_noting"
    folder: str
    together: int
    number: int = 0

    def learner(self, task, training, seed, device):
        folder, deadline = Path(self.folder), time.monotonic() + 300
        (folder / f"card-of-{seed}").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
        while len(list(folder.glob("card-of-*"))) < self.together:
            assert time.monotonic() < deadline, "the runs were not under way together"
            time.sleep(0.1)
        return Silent()

    def load(self, read_file, device):
        return Silent()


class Silent:
    def train_epoch(self):
        return 0.0

    def parse(self, questions, decoding, n_best):
        return [[] for _ in questions]

    def save(self):
        return {}
