"""The one trainer: an epoch at a time, with all that resuming needs in one snapshot."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import BinaryIO

import torch

from semparse_core.base.config import TrainingConfig
from semparse_core.neural.batching import Batch, EncodedExample, bucketed_batches, pack_batch
from semparse_core.neural.kernels.bindings import on_spare_cores
from semparse_core.neural.network import Network
from semparse_core.neural.operations import without_cudnn_attention
from semparse_core.neural.optimiser import Optimiser, learning_rate
from semparse_core.neural.static_batches import StaticBatches
from semparse_core.neural.tensor_files import fill_tensors, tensor_chunks

_LARGEST_KEPT_BLOCK = 31 * 2**20  # M_MMAP_THRESHOLD in mallopt(3)


class Trainer:
    def __init__(
        self,
        network: Network,
        examples: Sequence[EncodedExample],
        config: TrainingConfig,
        device: torch.device,
    ) -> None:
        # Once glibc has freed one block this large, it stops giving each step's memory back to the system.
        torch.empty(_LARGEST_KEPT_BLOCK, dtype=torch.uint8)
        self._network = network
        self._examples = examples
        self._config = config
        self._device = device
        factors = {**network.rate_factors, **config.rate_factors}
        self._optimiser = Optimiser(network, config.model_copy(update={"rate_factors": factors}))
        is_graphed = config.execution == "graphed"
        self._static = StaticBatches(config.batch_size, device) if is_graphed else None
        self._steps_per_epoch = -(-len(examples) // config.batch_size)
        self._tokens_per_step = _tokens(examples) / self._steps_per_epoch
        # With averaging, the network holds the average between epochs, and this holds the weights being trained.
        self._set_aside = self._optimiser.weights.clone() if config.average_epochs else None
        self._step = 0
        self._loss = torch.zeros((), device=device)

    def train_epoch(self, examples: Sequence[EncodedExample] = ()) -> float:
        """The mean loss per token, or NaN once any weight is not finite. `examples` stand in for the usual ones."""
        examples = examples or self._examples
        self._network.train()
        self._exchange_weights()
        self._loss.zero_()
        total_steps = self._steps_per_epoch * self._config.max_epochs
        lengths = [len(form) for _, form in examples]
        with _tensor_float_32(self._config.precision == "tf32"), without_cudnn_attention(), on_spare_cores():
            for rows in bucketed_batches(lengths, self._config.batch_size, self._config.bucket_batches):
                self._step += 1
                self._optimiser.rate.fill_(learning_rate(self._config, self._step, total_steps))
                self._run([examples[row] for row in rows])
                if self._set_aside is not None:
                    span = min(self._step, self._config.average_epochs * self._steps_per_epoch)
                    self._set_aside.lerp_(self._optimiser.weights, 1 / span)
        self._exchange_weights()
        healthy = self._optimiser.weights.sum().isfinite()
        return self._loss.where(healthy, torch.nan).item() / _tokens(examples)

    def snapshot(self) -> Iterator[bytes]:
        return tensor_chunks(self._state())

    def restore(self, snapshot: BinaryIO) -> None:
        state = self._state()
        # A run that was begun on a CPU has no state for CUDA's generator.
        if missing := state.keys() - fill_tensors(snapshot, state) - {"cuda_random"}:
            raise ValueError(f"the saved state lacks {', '.join(sorted(missing))}")
        self._step = int(state["steps"])
        torch.set_rng_state(state["cpu_random"])
        if "cuda_random" in state:
            torch.cuda.set_rng_state(state["cuda_random"], self._device)

    def _state(self) -> dict[str, torch.Tensor]:
        """The live tensors, and copies of the generators' states."""
        state = {**self._optimiser.state(), "cpu_random": torch.get_rng_state()}
        if self._set_aside is not None:
            state["set_aside"] = self._set_aside
        if self._device.type == "cuda":
            state["cuda_random"] = torch.cuda.get_rng_state(self._device)
        return state

    def _exchange_weights(self) -> None:
        if self._set_aside is not None:
            current = self._optimiser.weights.clone()
            self._optimiser.weights.copy_(self._set_aside)
            self._set_aside = current

    def _run(self, examples: list[EncodedExample]) -> None:
        copies = 2 if self._config.consistency else 1
        if self._static:
            self._static.run(examples, copies, self._train_step)
        else:
            self._train_step(pack_batch(examples * copies, self._device))

    def _train_step(self, batch: Batch) -> None:
        mixed = self._config.precision == "bfloat16"
        with self._network.in_bfloat16(self._device) if mixed else nullcontext():
            loss = self._network.loss(batch, self._config.label_smoothing, self._config.consistency)
        if self._config.consistency:
            loss = loss / 2  # each example ran twice
        self._loss += loss.detach()
        # One divisor for every batch, so that a token in a bucket of long forms weighs as much as any other.
        self._optimiser.step(loss / self._tokens_per_step)


@contextmanager
def _tensor_float_32(enabled: bool) -> Iterator[None]:
    """The setting is the whole process's. Scoring and a reused worker's next trial must not inherit it."""
    matmul = torch.backends.cuda.matmul
    before = matmul.fp32_precision
    if enabled:
        matmul.fp32_precision = "tf32"
    try:
        yield
    finally:
        matmul.fp32_precision = before


def _tokens(examples: Sequence[EncodedExample]) -> int:
    return sum(len(form) for _, form in examples)
