import os
import subprocess
import sys

import pytest

from tests.support.confinement import STRANGER, confined

pytestmark = pytest.mark.slow

KERNELS = """
import os
before = dict(os.environ)
from foldstack.runtime.compiled import NUMBER, kernel, training_kernel

@kernel(NUMBER)
def double(number):
    return 2 * number

@training_kernel()
def halve(number):
    return number / 2

assert halve(double(3.0)) == 3 and os.environ == before
print("loaded" if double.stats.cache_hits and halve.stats.cache_hits else "compiled")
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    (tmp_path / "temporary").mkdir()

    def run(prefix=(), **variables):
        env = os.environ | {"TMPDIR": str(tmp_path / "temporary"), "NUMBA_CACHE_DIR": ""}
        command = [*prefix, sys.executable, tmp_path / "kernels.py"]
        return subprocess.check_output(command, env=env | variables, text=True).strip()

    return run


@pytest.mark.parametrize("named", [True, False], ids=["NUMBA_CACHE_DIR", "beside the source"])
def test_kernels_in_a_read_only_folder_are_used_until_their_source_changes(run, tmp_path, named):
    folder = str(tmp_path / "image") if named else ""
    assert run(NUMBA_CACHE_DIR=folder) == "compiled"
    assert run(confined(), NUMBA_CACHE_DIR=folder) == "loaded"
    (tmp_path / "kernels.py").write_text(KERNELS + "\n")
    assert run(confined(), NUMBA_CACHE_DIR=folder) == "compiled"


def test_the_temporary_folder_keeps_kernels_unless_others_can_write_there(run, tmp_path):
    prefix = confined(tmp_path / "temporary")
    assert [run(prefix), run(prefix)] == ["compiled", "loaded"]
    (tmp_path / "temporary" / f"foldstack-kernels-{STRANGER}").chmod(0o777)
    assert run(prefix) == "compiled"


def test_an_empty_cache_folder_still_forces_compiling(run, tmp_path):
    assert [run(), run(NUMBA_CACHE_DIR=str(tmp_path / "empty"))] == ["compiled", "compiled"]


def test_a_kernel_is_compiled_again_when_one_that_it_calls_changes(run, tmp_path):
    header = "from foldstack.runtime.compiled import NUMBER, kernel\n"
    caller = "from called import inner\n@kernel(NUMBER)\ndef outer(x):\n    return inner(x)\n"
    (tmp_path / "kernels.py").write_text(f"{header}{caller}print(outer(1.0))")
    for factor in (2.0, 30.0):
        called = f"@kernel(NUMBER)\ndef inner(x):\n    return {factor} * x"
        (tmp_path / "called.py").write_text(header + called)
        assert run() == str(factor)
