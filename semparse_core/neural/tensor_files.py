"""Safetensors files, written and read a piece at a time.

The library's own calls hold every tensor in host memory, twice over: 6 GB for a training state of the paper's size.
"""

import json
from collections.abc import Iterator, Mapping
from typing import BinaryIO

import torch
from torch import Tensor

from semparse_core.base.content import CHUNK_BYTES
from semparse_core.base.errors import StateDoesNotFit

_TYPE_NAMES = {
    **{torch.float64: "F64", torch.float32: "F32", torch.float16: "F16", torch.bfloat16: "BF16"},
    **{torch.int64: "I64", torch.int32: "I32", torch.uint8: "U8", torch.bool: "BOOL"},
}
_LENGTH_BYTES = 8


def tensor_chunks(tensors: Mapping[str, Tensor]) -> Iterator[bytes]:
    """Yield the file's bytes. The tensors are read as the chunks are taken, so they must not change until the last."""
    names = sorted(tensors, key=lambda name: (-tensors[name].element_size(), name))  # keeps each aligned
    entries, offset = {}, 0
    for name in names:
        tensor = tensors[name]
        span = [offset, offset + tensor.nbytes]
        entries[name] = {"dtype": _TYPE_NAMES[tensor.dtype], "shape": list(tensor.shape), "data_offsets": span}
        offset += tensor.nbytes
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % _LENGTH_BYTES)
    yield len(header).to_bytes(_LENGTH_BYTES, "little") + header
    for name in names:
        for chunk in _byte_chunks(tensors[name].detach().contiguous()):
            yield chunk.cpu().numpy().tobytes()


def fill_tensors(file: BinaryIO, targets: Mapping[str, Tensor]) -> set[str]:
    """Read the file's tensors into the `targets` of the same names, and return the names that it filled."""
    entries = json.loads(_read(file, int.from_bytes(_read(file, _LENGTH_BYTES), "little")))
    for name, entry in sorted(entries.items(), key=lambda item: item[1]["data_offsets"]):
        start, end = entry["data_offsets"]
        if name not in targets:
            _read(file, end - start)
            continue
        if targets[name].nbytes != end - start:
            raise StateDoesNotFit(f"its tensor '{name}' does not fit the settings")
        filled = targets[name].contiguous()  # the target itself, unless it is a plug-in's transposed tensor
        for chunk in _byte_chunks(filled):
            chunk.copy_(torch.frombuffer(bytearray(_read(file, len(chunk))), dtype=torch.uint8))
        targets[name].copy_(filled)
    return entries.keys() & targets.keys()


def _byte_chunks(tensor: Tensor) -> tuple[Tensor, ...]:
    return tensor.view(-1).view(torch.uint8).split(CHUNK_BYTES)


def _read(file: BinaryIO, size: int) -> bytes:
    content = file.read(size)
    if len(content) < size:
        raise ValueError("the file is cut short")
    return content
