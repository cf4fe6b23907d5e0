"""Describes the machine that a figure came from."""

import platform
import re
from pathlib import Path

import torch

from semparse_core.neural.kernels.library import compiled_kernels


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
