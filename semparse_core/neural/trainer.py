"""The trainer of every neural family. It runs an epoch at a time, and a snapshot holds all that resuming needs."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain
from typing import BinaryIO

import torch

from semparse_core.base.config import TrainingConfig
from semparse_core.neural.batching import Batch, EncodedExample, bucketed_batches, pack_batch
from semparse_core.neural.kernels.bindings import on_spare_cores
from semparse_core.neural.network import Network
from semparse_core.neural.operations import without_cudnn_attention
from semparse_core.neural.optimiser import learning_rate
from semparse_core.neural.static_batches import StaticBatches
from semparse_core.neural.tensor_files import fill_tensors, tensor_chunks

_LARGEST_KEPT_BLOCK = 31 * 2**20  # M_MMAP_THRESHOLD in mallopt(3)
_BATCHES_PER_SORTED_POOL = 8


class Trainer:
    def __init__(
        self, network: Network, examples: Sequence[EncodedExample], config: TrainingConfig, device: torch.device
    ) -> None:
        # Once glibc has freed one block this large, it stops giving each step's memory back to the system.
        torch.empty(_LARGEST_KEPT_BLOCK, dtype=torch.uint8)
        self._network = network
        self._examples = examples
        self._config = config.model_copy(update={"rate_factors": {**network.rate_factors, **config.rate_factors}})
        self._device = device
        self._steps_per_epoch = math.ceil(len(examples) / config.batch_size)
        self._tokens_per_step = _token_count(examples) / self._steps_per_epoch
        self._step = 0
        self._epoch_loss = torch.zeros((), device=device)
        self._start_optimising()

    def train_epoch(self, examples: Sequence[EncodedExample] = ()) -> float:
        """Train for an epoch, on `examples` or else on the usual ones.

        Return the mean loss per token, or NaN once any weight is not finite.
        """
        examples, config = examples or self._examples, self._config
        self._follow_changed_parameters()
        self._network.start_epoch(self._examples, examples)
        self._network.train()
        self._epoch_loss.zero_()
        total_steps = self._steps_per_epoch * config.max_epochs
        lengths = list(map(self._network.length_to_sort_by, examples))
        batches_per_pool = _BATCHES_PER_SORTED_POOL if self._network.sorts_batches else 1
        with _tensor_float_32(config.precision == "tf32"), without_cudnn_attention(), on_spare_cores():
            for rows in bucketed_batches(lengths, config.batch_size, batches_per_pool):
                self._step += 1
                self._optimiser.rate.fill_(learning_rate(config, self._step, total_steps))
                self._train_on([examples[row] for row in rows])
        weights_are_finite = self._optimiser.weights_are_finite()
        return torch.where(weights_are_finite, self._epoch_loss, torch.nan).item() / _token_count(examples)

    def snapshot(self) -> Iterator[bytes]:
        return chain(tensor_chunks(self._state()), [self._optimiser.extra_state()])

    def restore(self, snapshot: BinaryIO) -> None:
        state = self._state()
        # A run that was begun on a CPU has no state for CUDA's generator.
        if missing := state.keys() - fill_tensors(snapshot, state) - {"cuda_random"}:
            raise ValueError(f"the saved state lacks {', '.join(sorted(missing))}")
        self._optimiser.load_extra_state(snapshot.read())
        self._step = int(state["steps"])
        torch.set_rng_state(state["cpu_random"])
        if "cuda_random" in state:
            torch.cuda.set_rng_state(state["cuda_random"], self._device)

    def _start_optimising(self) -> None:
        self._optimiser = self._network.optimiser(self._config, steps_taken=self._step)
        is_graphed = self._config.execution == "graphed"
        self._static_batches = StaticBatches(self._config.batch_size, self._device) if is_graphed else None

    def _follow_changed_parameters(self) -> None:
        """Start a new optimiser if a plug-in has frozen, added or removed a parameter since this one was made."""
        if not self._optimiser.covers(self._network):
            self._start_optimising()

    def _state(self) -> dict[str, torch.Tensor]:
        """Return the optimiser's and the network's live tensors, and copies of the random generators' states."""
        self._follow_changed_parameters()
        state = {**self._optimiser.state(), "cpu_random": torch.get_rng_state()}
        state |= {f"buffers.{name}": buffer for name, buffer in self._network.saved_buffers().items()}
        if self._device.type == "cuda":
            state["cuda_random"] = torch.cuda.get_rng_state(self._device)
        return state

    def _train_on(self, examples: list[EncodedExample]) -> None:
        copies = 2 if self._config.consistency else 1
        if self._static_batches:
            self._static_batches.run(examples, copies, self._train_step)
        else:
            self._train_step(pack_batch(examples * copies, self._device, self._network.pack_questions))

    def _train_step(self, batch: Batch) -> None:
        config = self._config
        with self._network.in_bfloat16(self._device) if config.precision == "bfloat16" else nullcontext():
            loss = self._network.loss(batch, config.label_smoothing, config.consistency)
        if config.consistency:
            loss = loss / 2  # each example ran twice
        self._epoch_loss += loss.detach()
        # Every batch has the same divisor, so that a token in a batch of long forms weighs as much as any other.
        self._optimiser.step(loss / self._tokens_per_step)


@contextmanager
def _tensor_float_32(enabled: bool) -> Iterator[None]:
    """Allow TF32 products inside the block.

    The setting is the whole process's, and neither evaluation nor a reused worker's next trial may inherit it.
    """
    matmul = torch.backends.cuda.matmul
    before = matmul.fp32_precision
    if enabled:
        matmul.fp32_precision = "tf32"
    try:
        yield
    finally:
        matmul.fp32_precision = before


def _token_count(examples: Sequence[EncodedExample]) -> int:
    return sum(len(form) for _, form in examples)
