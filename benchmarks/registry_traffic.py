"""Imports, alias moves and deletes for a kill to interrupt, and a record of what must then hold."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

NAME, ALIAS = "imported", "production"
# With three in turn, a lost move cannot be taken for the one that was under way.
ALIASED_VERSIONS = (1, 2, 3)
MOST_VERSIONS = 10


class RegistryTraffic:
    def __init__(self, server, model_file, rows, answers):
        self._file, self._rows, self._answers = model_file, rows, answers
        self.versions, self.deleted, self._unchecked = set(), set(), set()
        self.acknowledged, self.interrupted, self._open = Counter(), Counter(), {}
        for _ in ALIASED_VERSIONS:
            self._import(server)
        self._aliased = ALIASED_VERSIONS[-1]
        self._move(server)

    @contextmanager
    def running(self, server, chance):
        """Enters at a random moment of an import, with moves and deletes going on beside it."""
        started = time.monotonic()
        self._import(server)
        moment = chance.uniform(0, 1.5 * (time.monotonic() - started))
        stop = threading.Event()

        def repeat(change, delay):
            stop.wait(delay)
            try:
                while not stop.is_set() and change(server):
                    pass
            except httpx.ConnectError:
                del self._open[change.__name__.strip("_")]  # It never reached the server.
            except httpx.TransportError:
                pass

        # Moves and deletes are quick, and there are few versions to delete, so they start late.
        late = [moment * chance.uniform(0.5, 1) for _ in range(2)]
        with ThreadPoolExecutor() as threads:
            changes = self._import, self._move, self._delete
            outcomes = threads.map(repeat, changes, [0, *late])
            time.sleep(moment)
            try:
                yield
            finally:
                stop.set()
            list(outcomes)

    def check(self, server):
        """All that was acknowledged holds, and what was interrupted is whole or absent."""
        page = server.get("/models", params={"name": NAME}).json()
        assert not page.get("next_cursor")
        found = {model["version"] for model in page["items"]}
        lost, new = self.versions - found, found - self.versions
        assert lost <= {self._open.get("delete")}, f"versions {lost} are lost"
        assert not new & self.deleted, f"versions {new} are back"
        assert len(new) <= ("import" in self._open), f"nobody imported {new}"
        aliased = server.get(f"/models/{NAME}@{ALIAS}").json()["version"]
        assert aliased in (self._aliased, self._open.get("move")), "an alias move is lost"
        for version in found & (self._unchecked | new | {self._open.get("delete")}):
            self._check_whole(server, f"{NAME}:{version}")
        self.interrupted.update(self._open.keys())
        self.deleted |= lost
        self.versions, self._aliased, self._open, self._unchecked = found, aliased, {}, set()

    def trim(self, server):
        """Imports outrun deletes, and every check would take longer than the last."""
        while len(self.versions) > MOST_VERSIONS:
            self._delete(server)

    def check_all(self, server):
        self._unchecked = set(self.versions)
        self.check(server)
        self._check_whole(server, f"{NAME}@{ALIAS}")

    def _check_whole(self, server, reference):
        assert server.probabilities(reference, self._rows) == self._answers
        report_id = server.get(f"/models/{reference}").json()["report_id"]
        assert server.get(f"/reports/{report_id}").status_code == 200

    @contextmanager
    def _asking(self, kind, version=None):
        self._open[kind] = version
        yield
        del self._open[kind]
        self.acknowledged[kind] += 1

    def _import(self, server):
        with self._asking("import"):
            version = server.import_model(self._file, name=NAME)["version"]
        assert version not in self.versions | self.deleted, f"version {version} was given twice"
        self._unchecked.add(version)
        self.versions.add(version)
        return True

    def _move(self, server):
        version = self._aliased % len(ALIASED_VERSIONS) + 1
        with self._asking("move", version):
            reply = server.put(f"/models/{NAME}/aliases/{ALIAS}", json={"version": version})
            assert reply.status_code == 200, reply.text
        self._aliased = version
        return True

    def _delete(self, server):
        """Only versions that have been checked since their import, so that none escapes that."""
        if not (spare := self.versions - self._unchecked - set(ALIASED_VERSIONS)):
            return False
        with self._asking("delete", version := min(spare)):
            reply = server.delete(f"/models/{NAME}:{version}")
            assert reply.status_code == 204, reply.text
        self.versions.remove(version)
        self.deleted.add(version)
        return True
