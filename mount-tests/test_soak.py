"""A short slice of scripts/soak."""

import subprocess
import sys

from harness.mount import ROOT


def test_a_short_soak():
    # A busy test machine says nothing about speed, so here the limit on answers only catches a stall.
    command = [sys.executable, "-m", "soaking", "--seconds=10", "--answer-ms=10000"]
    done = subprocess.run(command, cwd=ROOT / "scripts", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
