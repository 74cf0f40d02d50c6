"""Real file systems that are small or read-only."""

import errno
import subprocess
from contextlib import contextmanager

import pytest


@contextmanager
def mounted(folder, *arguments):
    folder.mkdir()
    if subprocess.run(["mount", *arguments, folder], capture_output=True).returncode:
        pytest.skip("needs the right to mount a file system")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def small_disk(folder, megabytes=16):
    return mounted(folder, "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs")


def read_only(original, folder):
    return mounted(folder, "--bind", "-o", "ro", original)


def fill(disk):
    with (disk / "filler").open("ab", buffering=0) as file, pytest.raises(OSError) as full:
        while True:
            file.write(bytes(4096))
    assert full.value.errno == errno.ENOSPC
