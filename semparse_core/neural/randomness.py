"""A learner's own random stream."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_GLOBAL_GENERATORS = threading.RLock()


class RandomStream:
    """Dropout and initialisers draw only from torch's global generators, so the stream is lent to those."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self._gpus = [device] if device.type == "cuda" else []
        self._states = [
            torch.Generator(one).manual_seed(seed).get_state() for one in (torch.device("cpu"), *self._gpus)
        ]

    @contextmanager
    def drawing(self) -> Iterator[None]:
        with _GLOBAL_GENERATORS, torch.random.fork_rng(self._gpus):
            torch.set_rng_state(self._states[0])
            for gpu in self._gpus:
                torch.cuda.set_rng_state(self._states[1], gpu)
            yield
            self._states = [torch.get_rng_state(), *map(torch.cuda.get_rng_state, self._gpus)]
