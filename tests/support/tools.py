"""Programs that some tests need beside Python. `.ci/install` installs them all."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
_FOLDERS = [TOOLS / "python/bin", TOOLS / "conda/bin", TOOLS / "node_modules/.bin"]
_FOLDERS += [Path("/usr/sbin")]
_FOLDERS += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
PATH = os.pathsep.join([*map(str, _FOLDERS), os.environ["PATH"]])


def need(present, what):
    """Skip without it, except in CI, where a skip would hide a broken installation."""
    if not present:
        give_up = pytest.fail if os.environ.get("REQUIRE_TOOLS") else pytest.skip
        give_up(f"needs {what}, which .ci/install installs")
    return present


def program(name):
    return need(shutil.which(name, path=PATH), f"the program {name}")
