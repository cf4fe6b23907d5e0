"""Describes the machine: what it can do, and what to record beside a figure that came from it."""

import os
import platform
import re
from pathlib import Path

import torch

from semparse_core.neural.kernels.library import compiled_kernels

# On a CPU, torch compiles a bfloat16 product for each new shape, and keeps 1,024 of them in each of two caches. Every
# batch has new shapes, so those would hold 1.5 GB to no purpose. This many serve the blocks of one batch.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "96")


def multiplies_in_bfloat16(device: torch.device) -> bool:
    """Return whether a device has instructions for bfloat16. Without them it is emulated, which is slow."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(is_present for name, is_present in torch.cpu.get_capabilities().items() if "bf16" in name)


def describe_hardware(device: str) -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo")
    model_name = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    description = {
        "device": device,
        "cpu": model_name[1] if model_name else platform.processor() or platform.machine(),
        "threads": str(torch.get_num_threads()),
        "system": platform.platform(),
    }
    if device == "cpu":
        return {**description, "kernels": "compiled" if compiled_kernels() else "torch"}
    return {**description, "gpu": torch.cuda.get_device_name(device)}
