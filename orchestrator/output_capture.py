"""Keeps Ray's and MLflow's output off the terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path


@contextmanager
def output_sent_to(log: Path) -> Iterator[None]:
    """Send standard output and standard error to a log file.

    The file descriptors are replaced, because compiled code and child processes write to them directly.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with log.open("wb") as file:
        for descriptor in saved:
            os.dup2(file.fileno(), descriptor)
    try:
        with redirect_stdout(sys.__stdout__), redirect_stderr(sys.__stderr__):  # a notebook has streams of its own
            yield
    finally:
        for stream, (descriptor, original) in zip((sys.stdout, sys.stderr), saved.items(), strict=True):
            with suppress(OSError):  # the log's disk may be full
                stream.flush()
            os.dup2(original, descriptor)
            os.close(original)
