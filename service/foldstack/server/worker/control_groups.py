"""The memory limits of this process's control groups, such as a container's."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

_OWN_PROCESS = Path("/proc/self")
# Left free for the server to grow into, and for what a job takes between two looks at it.
_RESERVED_SHARE = 0.15


class _Version(NamedTuple):
    limit_file: str
    # The lines of memory.stat that count what the kernel cannot drop, as it can cached files.
    held: tuple[str, ...]


_VERSIONS = {
    "cgroup": _Version("memory.limit_in_bytes", ("total_rss", "total_shmem")),
    "cgroup2": _Version("memory.max", ("anon", "shmem")),
}


@dataclass(frozen=True)
class MemoryGroup:
    folder: Path
    limit: int
    held: tuple[str, ...]

    def is_nearly_full(self) -> bool:
        """Tell whether the group's processes together use so much that only the reserve is left."""
        try:
            lines = (self.folder / "memory.stat").read_text().splitlines()
        except OSError:
            return False
        used = sum(int(size) for name, size in map(str.split, lines) if name in self.held)
        return used > self.limit * (1 - _RESERVED_SHARE)


def memory_groups() -> list[MemoryGroup]:
    """Return the groups that have a limit, from this process's own up to the highest visible."""
    groups, machine = [], psutil.virtual_memory().total
    for folder, version in _own_folders():
        with suppress(OSError, ValueError):  # No limit is "max" in v2, and a huge number in v1.
            if (limit := int((folder / version.limit_file).read_text())) < machine:
                groups.append(MemoryGroup(folder, limit, version.held))
    return groups


def _own_folders() -> list[tuple[Path, _Version]]:
    try:
        memberships = (_OWN_PROCESS / "cgroup").read_text(errors="replace").splitlines()
        mounts = (_OWN_PROCESS / "mountinfo").read_text(errors="replace").splitlines()
    except OSError:
        return []
    paths = {}
    for _, controllers, path in (line.split(":", 2) for line in memberships):
        if not controllers or "memory" in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = Path(path)
    folders = []
    for line in mounts:
        place, _, system = line.partition(" - ")
        kind, *_rest, options = system.split()
        if kind in paths and (kind == "cgroup2" or "memory" in options.split(",")):
            root, mount_point = place.split()[3:5]
            # A container's mount often starts at its own group, and not at the machine's root.
            inner = paths[kind].relative_to(root) if paths[kind].is_relative_to(root) else Path()
            folders += [(mount_point / each, _VERSIONS[kind]) for each in (inner, *inner.parents)]
    return folders
