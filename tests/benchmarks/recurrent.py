"""The recurrent families beside the release's, at their published sizes for ATIS, in float32."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from semparse_core.data.examples import pairs
from tests.benchmarks.measuring import corpus, medians_in_turns, released_code

MODELS = {
    "seq2seq": {"hidden": 200, "embedding": 200},
    "seq2tree": {},
    "asn": {},
    "coarse_to_fine": {"hidden": 250, "embedding": 200},
    "bi_gru": {},
}
_EXAMPLES = 128


class Side:
    """A process on one version of the code."""

    def __init__(self, code):
        command = [sys.executable, str(Path(__file__).with_name("recurrent_side.py"))]
        environment = os.environ | {"PYTHONPATH": str(code)}
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def ask(self, request=None):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def run():
    examples = random.Random(0).sample(pairs(corpus("atis").train), _EXAMPLES)
    sides, ratios = [Side(Path.cwd()), Side(released_code())], []
    with sides[0].process, sides[1].process:
        for family, model in MODELS.items():
            ours, theirs = (side.ask({"model": {"family": family, **model}, "examples": examples}) for side in sides)
            assert ours.pop("code") != theirs.pop("code") and ours == pytest.approx(theirs, rel=1e-3), (ours, theirs)
            scale = len(corpus("atis").train) / _EXAMPLES
            now, before = (time * scale for time in medians_in_turns([side.ask for side in sides], rounds=11))
            ratios.append(before / now)
            print(f"train {family} on atis: {now:.2f} s an epoch, the release {before:.2f} s, ratio {ratios[-1]:.2f}")
    return {"recurrent_vs_release": min(ratios)}
