"""The training process: it loads the learning libraries once, and runs the jobs that it is sent."""

import os
import pickle
import queue
import threading
from contextlib import suppress

from foldstack.process import loading_libraries


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints is no message.
    received: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=[received], daemon=True).start()

    def send(*message: object) -> None:
        replies.write(pickle.dumps(message))
        replies.flush()

    with loading_libraries():
        if setup := pickle.loads(received.get()):
            setup()
        from foldstack.training.process import prepare, presentable
        from foldstack.training.stacking.pool import has_stragglers
    prepare()
    send("ready")
    while True:
        try:
            outcome = pickle.loads(received.get())(send)
        except Exception as error:
            outcome = presentable(error)
        send("done", outcome, not has_stragglers())
        del outcome


def _receive(received: queue.SimpleQueue[bytes]) -> None:
    """Queue the jobs, and exit when the pipe closes, as it does even if the parent is killed."""
    with suppress(EOFError, pickle.UnpicklingError), open(0, "rb") as jobs:
        while True:
            received.put(pickle.load(jobs))
    os._exit(0)


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        main()
    os._exit(0)
