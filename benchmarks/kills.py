"""SIGKILL a real server or its training process at random moments, then account for every job."""

import argparse
import random
import tempfile
import time
from collections import Counter

from benchmarks.common import publish
from foldstack.store.leases import MOST_ATTEMPTS
from tests.samples import QUICK, as_rows, mixed
from tests.server import Server, eventually, gone

FILES_OF_A_JOB = 7  # Its data set, its report and the five of its model.


def jobs_of(server, ids, **params):
    return [server.get(f"/jobs/{id_}", params=params).json() for id_ in ids]


def unfinished(server, ids):
    return [job["id"] for job in jobs_of(server, ids) if job["status"] in ("queued", "running")]


def spare_last_attempts(server, ids):
    """A job that dies in every attempt is meant to fail, which would say nothing about loss."""
    at_risk = [job["id"] for job in jobs_of(server, ids) if job["attempts"] >= MOST_ATTEMPTS - 1]
    jobs_of(server, at_risk, wait=600)


def strike(server, chance):
    """Kills within the next few jobs. Says what it killed, and whether a job was running."""
    started = server.log().count("job started")
    eventually(lambda: server.log().count("job started") > started, pause=0.002)
    time.sleep(chance.uniform(0, 0.4))
    children, log = server.children(), server.log()
    victim = chance.choice(["server", "training process", "both"])
    if victim != "server":
        for child in children:
            child.kill()
        time.sleep(0.3 if victim == "training process" else 0)  # The server deals with the death.
    server.kill()
    assert gone(children)
    return victim, log.count("job started") > log.count("job ended")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    count = parser.parse_args().kills
    frame, rows, chance = mixed(300), as_rows(mixed(20, seed=1)), random.Random(0)
    accepted, pending, victims, struck = [], [], Counter(), 0
    with tempfile.TemporaryDirectory() as store:
        for _ in range(count):
            with Server(store, lease_seconds=1) as server:
                spare_last_attempts(server, pending)
                pending = unfinished(server, pending)
                for _ in range(max(2, 4 - len(pending))):
                    accepted.append(server.submit(frame, recipe=QUICK).json()["id"])
                    pending.append(accepted[-1])
                victim, running = strike(server, chance)
            victims[victim] += 1
            struck += running
            print(victims.total(), victim, running, len(pending), flush=True)
        with Server(store) as server:
            jobs = jobs_of(server, accepted, wait=600)
            assert all(job["status"] == "succeeded" for job in jobs), jobs
            versions = {job["model_id"] for job in jobs}
            assert len(versions) == len(accepted)
            assert len({str(server.probabilities(id_, rows)) for id_ in versions}) == 1
            eventually(lambda: len(server.files()) == FILES_OF_A_JOB * len(accepted))
    text = (
        f"Of {count} kills ({victims['server']} of the server, {victims['training process']} of "
        f"its training process, {victims['both']} of both), {struck} struck a running job. All "
        f"{len(accepted)} accepted jobs succeeded, {sum(job['attempts'] > 1 for job in jobs)} of "
        "them in a later attempt. Each published one version, all with the same predictions, and "
        "no file was left over."
    )
    publish("benchmarks.md", "kills", text)


if __name__ == "__main__":
    main()
