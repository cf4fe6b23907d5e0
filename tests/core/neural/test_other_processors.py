"""The kernels as other compilers and processors build them. Arm runs under qemu-user."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from semparse_core.neural.kernels import library

pytestmark = [pytest.mark.long, pytest.mark.skipif(platform.machine() != "x86_64", reason="builds from x86-64")]


@pytest.mark.parametrize("compiler", ["clang", "cc -mno-avx512f", "cc -mno-avx"])
def test_another_build_agrees_with_torch(compiler):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"needs {compiler}")
    command = [sys.executable, "-m", "pytest", "-q", str(Path(__file__).with_name("test_kernels.py"))]
    done = subprocess.run(command, env=os.environ | {"CC": compiler}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:]


def test_arm_agrees_with_this_processor(tmp_path):
    if not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")):
        pytest.skip("needs gcc-aarch64-linux-gnu and qemu-user")
    outputs = []
    for compiler, runner in [(["cc", "-march=native"], []), (["aarch64-linux-gnu-gcc", "-static"], ["qemu-aarch64"])]:
        source, binary = Path(__file__).with_name("every_kernel.c"), tmp_path / compiler[0]
        flags = ["-O2", "-ftree-vectorize", "-fno-math-errno", "-fopenmp-simd", f"-I{library._SOURCE.parent}"]
        subprocess.run([*compiler, *flags, source, "-o", binary, "-lm"], check=True)
        outputs.append(np.frombuffer(subprocess.check_output([*runner, binary]), np.float32))
    assert len(outputs[0]) > 40_000 and np.isfinite(outputs[0]).all() and outputs[0].std() > 0.05
    np.testing.assert_allclose(*outputs, rtol=1e-3, atol=1e-3)
