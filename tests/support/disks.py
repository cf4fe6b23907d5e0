"""Real faults of a disk."""

import os
import random
import subprocess
from contextlib import contextmanager

import pytest

LOSSES = ("empty", "cut", "missing")
HARMS = (*LOSSES, "flipped bit", "zeroed block")


def harm(path, how, rng=None):
    """The last two kinds keep the file's size."""
    if how == "missing":
        path.unlink()
    elif how in LOSSES:
        os.truncate(path, 0 if how == "empty" else path.stat().st_size // 2)
    else:
        with path.open("r+b") as file:
            content, rng = file.read(), rng or random.Random(0)
            at = rng.choice([at for at, byte in enumerate(content) if byte])
            file.seek(at)
            file.write(
                bytes([content[at] ^ 1 << rng.randrange(8)])
                if how == "flipped bit"
                else bytes(len(content[at : at + 512]))
            )


@contextmanager
def mounted(folder, *options):
    folder.mkdir(parents=True, exist_ok=True)
    if os.geteuid() or subprocess.run(["mount", *map(str, options), folder], capture_output=True).returncode:
        pytest.skip("needs the right to mount a file system")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def small_disk(folder, size):
    return mounted(folder, "-t", "tmpfs", "-o", f"size={size}", "tmpfs")


def read_only(folder):
    """By a mount, since permissions do not hold for root."""
    return mounted(folder, "--bind", "-o", "ro", folder)


def fill(folder):
    """Returns the file that takes all the free space."""
    filler = folder / "filler"
    subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=1M", "oflag=append", "conv=notrunc"], capture_output=True)
    return filler
