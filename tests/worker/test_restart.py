import psutil

from tests.samples import QUICK, as_rows, mixed
from tests.server import Server, eventually


def gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return eventually(lambda: not any(map(alive, processes)), seconds=20)


def test_after_a_kill_and_a_restart_a_model_predicts_the_same(tmp_path):
    rows = as_rows(mixed(50, seed=1))
    with Server(tmp_path) as server:
        server.train(mixed(200), recipe=QUICK)
        before, children = server.predict("model", rows), server.children()
    assert children
    assert gone(children)
    with Server(tmp_path, "--no-worker") as server:
        assert server.predict("model", rows) == before
