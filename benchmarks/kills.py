"""SIGKILL a real server or its training process at random moments, then account for everything."""

import argparse
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.common import publish
from benchmarks.forking import ForkedServer, start_fork_server
from benchmarks.registry_traffic import RegistryTraffic
from foldstack.server.store.files import _SECONDS_TO_WRITE
from foldstack.server.store.leases import MOST_ATTEMPTS
from tests.support.samples import as_csv, as_rows, member, mixed
from tests.support.server import FILES_OF_A_JOB, eventually, gone

FILES_OF_AN_IMPORT = 4  # Its report, its model, its sample and the manifest.
VICTIMS = SERVER, CHILD, BOTH = "server", "training process", "both"
RECIPE = {
    "members": [member("logistic_regression"), member("lightgbm", n_estimators=5)],
    "folds": 2,
}
JOBS_IN_HAND = 2
SECONDS_OF_A_JOB = 0.15
SECONDS_TO_FINISH = 600


class Trial:
    """One store, and all that its servers have promised."""

    def __init__(self, folder, seed):
        self.store, self.temporary = folder / "store", folder / "temporary"
        self.temporary.mkdir(parents=True)
        self.chance, self.counts = random.Random(seed), Counter()
        self.table, self.rows = as_csv(mixed(120)), as_rows(mixed(20, seed=1))
        self.accepted, self.pending = [], []
        with self.server() as server:
            model = server.model_of(self.submit(server))["id"]
            self.answers = server.probabilities(model, self.rows)
            file = server.export_model(model)
            self.traffic = RegistryTraffic(server, file, self.rows, self.answers)

    def server(self, **options):
        env = {"TMPDIR": str(self.temporary)}
        return ForkedServer(self.store, env=env, lease_seconds=1, **options)

    def run(self, kills):
        victims = [self.chance.choice(VICTIMS) for _ in range(kills)]
        while victims:
            with self.server() as server:
                victim = CHILD
                while victims and victim == CHILD:  # The server lives through that.
                    self.traffic.check(server)
                    self.traffic.trim(server)
                    self.fill_queue(server)
                    self.strike(server, victim := victims.pop())
                    print(f"{len(victims)} to go: {victim}", flush=True)
                if victim == CHILD:
                    self.spare_last_attempts(server)
                    jobs_of(server, self.pending, wait=SECONDS_TO_FINISH)
        return self.account()

    def submit(self, server):
        reply = server.submit(self.table, recipe=RECIPE)
        assert reply.status_code in (200, 202), reply.text
        self.accepted.append(reply.json()["id"])
        self.pending.append(self.accepted[-1])
        return reply

    def spare_last_attempts(self, server):
        """A job that dies in every attempt is meant to fail, which would say nothing about loss."""
        jobs = jobs_of(server, self.pending)
        at_risk = [job["id"] for job in jobs if job["attempts"] >= MOST_ATTEMPTS - 1]
        jobs_of(server, at_risk, wait=SECONDS_TO_FINISH)

    def fill_queue(self, server):
        self.spare_last_attempts(server)
        jobs = jobs_of(server, self.pending)
        self.pending = [job["id"] for job in jobs if job["status"] in ("queued", "running")]
        while len(self.pending) < JOBS_IN_HAND:
            self.submit(server)

    def strike(self, server, victim):
        def is_training():
            log = server.log()
            return log.rfind("job started") > log.rfind("job ended")

        def all_ended():
            return all(job["status"] == "succeeded" for job in jobs_of(server, self.pending))

        eventually(lambda: is_training() or all_ended(), pause=0.03)
        time.sleep(self.chance.uniform(0, SECONDS_OF_A_JOB))
        with self.traffic.running(server, self.chance):
            children, struck = eventually(server.children), is_training()
            if victim != SERVER:
                children[0].kill()
            if victim != CHILD:
                server.kill()
        assert gone(children)
        if victim == CHILD:  # Until the server has dealt with it, the job's attempts are not final.
            eventually(lambda: server.children() not in ([], children), pause=0.02)
        self.counts.update({victim: 1, "struck": struck})

    def account(self):
        with self.server(sweep_seconds_ahead=_SECONDS_TO_WRITE) as server:
            jobs = jobs_of(server, self.accepted, wait=SECONDS_TO_FINISH)
            assert not (failed := [job for job in jobs if job["status"] != "succeeded"]), failed
            versions = {job["model_id"] for job in jobs}
            assert len(versions) == len(jobs)
            assert all(server.probabilities(id_, self.rows) == self.answers for id_ in versions)
            self.traffic.check_all(server)
            files = FILES_OF_A_JOB * len(jobs) + FILES_OF_AN_IMPORT * len(self.traffic.versions)
            files += len(self.traffic.deleted)  # A report outlives its version.
            eventually(lambda: len(server.files()) == files, pause=0.5)
        assert not (left := list(self.temporary.iterdir())), left
        self.counts.update(jobs=len(jobs), retried=sum(job["attempts"] > 1 for job in jobs))
        self.counts.update(self.traffic.acknowledged)
        self.counts.update({f"cut {kind}": n for kind, n in self.traffic.interrupted.items()})
        return self.counts


def jobs_of(server, ids, **params):
    return [server.get(f"/jobs/{id_}", params=params).json() for id_ in ids]


def run_trials(kills, stores):
    start_fork_server()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(stores) as threads:

        def run(number):
            return Trial(Path(folder, str(number)), number).run(len(range(number, kills, stores)))

        return sum(threads.map(run, range(stores)), Counter())


def summary(counts, stores):
    return (
        f"Of {sum(counts[victim] for victim in VICTIMS):,} kills on {stores} stores "
        f"({counts[SERVER]} of the server, {counts[CHILD]} of its training process, {counts[BOTH]} "
        f"of both), {counts['struck']:,} struck a running job. All {counts['jobs']:,} accepted "
        f"jobs succeeded, {counts['retried']:,} of them in a later attempt, and each published one "
        f"version. All {counts['import']:,} imports, {counts['move']:,} alias moves and "
        f"{counts['delete']:,} deletes that were acknowledged held. The kills cut off "
        f"{counts['cut import']} imports, {counts['cut move']} moves and {counts['cut delete']} "
        "deletes, each of which was then whole or absent. All models gave the same predictions, "
        "and no file was left over. The files of an interrupted import are swept only after an "
        "hour, so the last server's sweep had its clock put forward by that hour. Servers and "
        "training processes were forked from a process that had the libraries loaded."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--stores", type=int, default=2, help="how many to work on at once")
    parser.add_argument("--print-only", action="store_true", help="leave the docs as they are")
    options = parser.parse_args()
    text = summary(run_trials(options.kills, options.stores), options.stores)
    if options.print_only:
        print(text)
    else:
        publish("benchmarks.md", "kills", text)


if __name__ == "__main__":
    main()
