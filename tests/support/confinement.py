"""Running a command as a hardened container does: read-only, as a user that nothing knows."""

import os
import shlex
import subprocess
from pathlib import Path

from tests.support.tools import need, program

STRANGER = 54321
_KERNEL_FOLDERS = ("/proc", "/sys", "/dev")


def confined(*writable):
    """The words to put before a command. Its mounts are its own, and go when it ends."""
    mounts = {line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines()}
    unshare = program("unshare")
    steps = [["mount", "--bind", folder, folder] for folder in map(str, writable)]
    steps += [
        ["mount", "-o", "remount,bind,ro", mount]
        for mount in sorted(mounts)
        if not mount.startswith(_KERNEL_FOLDERS) and os.access(mount, os.W_OK)
    ]
    steps.append(["exec", unshare, f"--map-user={STRANGER}", f"--map-group={STRANGER}"])
    script = " && ".join(map(shlex.join, steps)) + ' env -u HOME -u XDG_CACHE_HOME "$@"'
    namespaces = [unshare, "--map-root-user", "--mount"]
    need(subprocess.run([*namespaces, "true"]).returncode == 0, "user and mount namespaces")
    return [*namespaces, "sh", "-c", script, "confined"]
