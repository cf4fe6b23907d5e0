"""Gives each learner its own stream of random numbers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_GLOBAL_GENERATORS = threading.RLock()


class RandomStream:
    """The states of torch's random generators, for one learner.

    Dropout and initialisers draw only from the global generators, so `drawing` swaps these states into them.
    """

    def __init__(self, seed: int, device: torch.device) -> None:
        self._gpus = [device] if device.type == "cuda" else []
        generators = map(torch.Generator, (torch.device("cpu"), *self._gpus))
        self._states = [generator.manual_seed(seed).get_state() for generator in generators]

    @contextmanager
    def drawing(self) -> Iterator[None]:
        with _GLOBAL_GENERATORS, torch.random.fork_rng(self._gpus):
            torch.set_rng_state(self._states[0])
            for gpu in self._gpus:
                torch.cuda.set_rng_state(self._states[1], gpu)
            yield
            self._states = [torch.get_rng_state(), *map(torch.cuda.get_rng_state, self._gpus)]
