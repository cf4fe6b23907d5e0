"""Compiles kernels.c for this processor, and keeps the result in the user's cache folder.

A build is named by a hash of the sources, the command, and the macros that it defines, which hold the compiler's
version and the processor's features. So none is stale, and none was made for another kind of node.
"""

import ctypes
import hashlib
import logging
import os
import shlex
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from semparse_core.base.storage import Folder

_SOURCE = Path(__file__).with_name("kernels.c")
_FLAGS = ["-O2", "-ftree-vectorize", "-fno-math-errno", "-shared", "-fPIC"]
# Apple's compiler has no OpenMP, and some compilers for Arm have no -march=native.
_OPTIONAL_FLAGS = (["-march=native", "-fopenmp"], ["-march=native", "-fopenmp-simd"], ["-fopenmp-simd"])
_TYPES = {"p": ctypes.c_void_p, "i": ctypes.c_int64, "d": ctypes.c_double}
# The types of each kernel's arguments, by the letters of `_TYPES`.
_SIGNATURES = {
    "matrix_product": "ppiipiiiiipp",
    "dropout_mask": "pidi",
    "exponentials": "ppii",
    "blocks_saved_size": "pi",
    "blocks_read": "pp",
    "blocks_forward": "pppppi",
    "blocks_backward": "ppppppp",
}


class _CannotLoad(Exception):
    """The kernels were built, and the system refuses to run them from where they lie."""


def compiled_kernels() -> ctypes.CDLL | None:
    """Return the loaded kernels, or None without a working C compiler or with ORCH_KERNELS=0."""
    return _built()[0]


def build_warning() -> str | None:
    """Return why the kernels could not be built, if they could not."""
    return _built()[1]


@cache
def _built() -> tuple[ctypes.CDLL | None, str | None]:
    """Try each set of flags in turn. Return the kernels, or else a warning."""
    if os.environ.get("ORCH_KERNELS") == "0":
        return None, None
    compiler = shlex.split(os.environ.get("CC") or "cc")
    remedy = "Install a C compiler"
    for flags in _OPTIONAL_FLAGS:
        try:
            return _compile([*compiler, *_FLAGS, *flags]), None
        except subprocess.CalledProcessError as error:
            cause = next((line for line in error.stderr.splitlines() if "error" in line), "it failed")
            problem = f"could not be built with {compiler[0]} ({cause})"
        except (OSError, subprocess.TimeoutExpired) as error:
            problem = f"could not be built with {compiler[0]} ({error})"
        except _CannotLoad as error:
            problem = f"were built but could not be loaded ({error})"
            remedy = "Set XDG_CACHE_HOME or TMPDIR to a folder that is not mounted noexec"
    warning = (
        f"The CPU kernels {problem}, so torch's slower operations do the work. "
        f"{remedy}, or set ORCH_KERNELS=0 to go without."
    )
    logging.getLogger(__name__).warning(warning)
    return None, warning


def _compile(compiler: list[str]) -> ctypes.CDLL:
    """Load this compiler's build from the cache, and make it first if it is missing or damaged."""
    sources = [path.read_text() for path in sorted(_SOURCE.parent.glob("*.[ch]"))]
    macros = _run([*compiler, "-dM", "-E", "-x", "c", os.devnull])
    digest = hashlib.sha256(repr([compiler, macros, sources]).encode()).hexdigest()[:24]
    cached = platformdirs.user_cache_path("orch") / f"kernels-{digest}.so"
    with suppress(OSError):
        return _with_signatures(ctypes.CDLL(str(cached)))
    with tempfile.TemporaryDirectory(prefix="orch-kernels-") as folder:
        binary = Path(folder, "kernels.so")
        _run([*compiler, str(_SOURCE), "-o", str(binary), "-lm"])
        with suppress(OSError):  # a cache that cannot be written costs only the next process's time
            Folder.at(cached.parent).write(cached.name, binary.read_bytes())
        for path in (binary, cached):  # either may be mounted noexec
            try:
                return _with_signatures(ctypes.CDLL(str(path)))
            except OSError as error:
                cause = str(error)
    raise _CannotLoad(cause)


def _run(command: list[str]) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True, errors="replace", timeout=120).stdout


def _with_signatures(library: ctypes.CDLL) -> ctypes.CDLL:
    for name, signature in _SIGNATURES.items():
        getattr(library, name).argtypes = [_TYPES[letter] for letter in signature]
    library.blocks_saved_size.restype = ctypes.c_int64
    return library
