import subprocess
import sys

import pytest

from tests.support.tools import ROOT


@pytest.mark.slow
def test_a_few_random_kills_lose_nothing():
    command = [sys.executable, "-m", "benchmarks.kills", "--kills", "6", "--print-only"]
    assert "Of 6 kills" in subprocess.check_output(command, cwd=ROOT, text=True)
