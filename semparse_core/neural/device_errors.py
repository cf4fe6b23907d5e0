"""Tells apart the ways that a GPU fails. The phrases are torch's own, from c10/cuda and torch/cuda/__init__.py."""

import os
import warnings

import torch

from semparse_core.base.errors import InputError

# A CPU reports a refused allocation as a plain RuntimeError, and so do cuBLAS and cuDNN.
_OUT_OF_MEMORY = ("allocate memory", "CUDA error: out of memory", "_STATUS_ALLOC_FAILED")
_FAULTS = ("CUDA error", "CUDA driver", "CUDA unknown error", "cuDNN error", "No CUDA GPUs are available")
# cudaErrorDevicesUnavailable, which a second process gets from a card in exclusive mode.
_BUSY = "busy or unavailable"
# The least driver for each major release: Table 1 of NVIDIA's "CUDA Compatibility" guide.
_LEAST_DRIVER = {"12": 525, "13": 580}


class UnusableGpu(InputError):
    """Torch, the driver and the card do not go together, so trying again cannot help."""


def require_device(device: str) -> None:
    """Raise UnusableGpu, with the cause, if torch cannot work on this device.

    It runs a first operation there, since `torch.cuda.is_available` gives no cause and passes an unsupported card.
    """
    if torch.device(device).type != "cuda":
        return
    _let_memory_segments_grow()
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(2, device=device).sum().item()
    except (AssertionError, RuntimeError) as error:
        if cause := mismatch(str(error), torch.__version__, torch.version.cuda):
            raise UnusableGpu(cause) from error
        raise


def _let_memory_segments_grow() -> None:
    """Make torch's allocator extend a block for a growing tensor, unless the user has configured it.

    The caches of `transformers` grow at each token, and by default every smaller block would stay reserved.
    """
    if not torch.cuda.is_initialized() and "PYTORCH_CUDA_ALLOC_CONF" not in os.environ:
        os.environ.setdefault("PYTORCH_ALLOC_CONF", "expandable_segments:True")


def mismatch(message: str, torch_version: str, cuda_version: str | None) -> str | None:
    """Return what is wrong with the installation and how to fix it, where torch's message shows that."""
    build = f"torch {torch_version}"
    if cuda_version is None:
        return f"{build} is a CPU build. Install a CUDA build of torch."
    least = _LEAST_DRIVER.get(cuda_version.partition(".")[0])
    needs = f"{build} is built for CUDA {cuda_version}" + (f", which needs driver {least} or newer" if least else "")
    if "driver on your system is too old" in message or "driver version is insufficient" in message:
        return f"The NVIDIA driver is too old: {needs}. Upgrade it, or install a torch built for an older CUDA."
    if "Found no NVIDIA driver" in message:
        return f"There is no NVIDIA driver, or the container was started without --gpus; {needs}."
    if "no kernel image is available" in message:
        return f"{build} has no code for this card. Use a newer card, or a torch built for this one."
    return None


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in _OUT_OF_MEMORY)


def is_gpu_taken(error: BaseException) -> bool:
    """Return whether the card admits one process at a time, and another has it."""
    return isinstance(error, RuntimeError) and _BUSY in str(error)


def is_gpu_fault(error: BaseException) -> bool:
    """Return whether the GPU or its driver failed. After most such errors, every later CUDA call fails too."""
    if not isinstance(error, RuntimeError) or is_out_of_memory(error):
        return False
    return isinstance(error, torch.AcceleratorError) or any(phrase in str(error) for phrase in _FAULTS)
