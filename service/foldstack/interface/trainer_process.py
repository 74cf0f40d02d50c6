"""The helper process of `trainer`: it loads the learning libraries once, and trains on order."""

import os
import pickle
import queue
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

from foldstack.interface.trainer import TrainingJob
from foldstack.model.trained import Trained
from foldstack.training.context import Context
from foldstack.training.process import prepare, presentable
from foldstack.training.restacking import inherit
from foldstack.training.stacking.pool import Pool, has_stragglers
from foldstack.training.stacking.recipes import hard_limit, make_stack_spec
from foldstack.training.train import train


def main() -> None:
    """For each order: ("started", hard limit), any ("progress", …), and one ("done", …)."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints is no message.
    orders: queue.SimpleQueue[TrainingJob] = queue.SimpleQueue()
    threading.Thread(target=_take_orders, args=[orders], daemon=True).start()

    def send(*message: object) -> None:
        replies.write(pickle.dumps(message))
        replies.flush()

    prepare()
    while True:
        outcome: Trained | Exception
        try:
            outcome = _train(orders.get(), send)
        except Exception as error:
            outcome = presentable(error)
        send("done", outcome, not has_stragglers())
        del outcome


def _take_orders(orders: queue.SimpleQueue[TrainingJob]) -> None:
    """The pipe closes when the caller ends, even if it was killed outright."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            orders.put(pickle.load(sys.stdin.buffer))
    os._exit(0)


def _train(order: TrainingJob, send: Callable[..., None]) -> Trained:
    earlier = order.parent.predictor.model if order.parent else None
    request = inherit(order.request, earlier)
    spec = make_stack_spec(request.recipe, order.limits.max_members)
    with ExitStack() as opened, closing(Pool()) as pool:
        context = Context(order.limits, pool, lambda *state: send("progress", *state))
        tables = order.tables.map(lambda packed: opened.enter_context(packed.open()))
        cells = sum(table.row_count * len(table.names) for table in tables.own)
        send("started", hard_limit(request, [spec], cells))
        trained = train(request, tables, context, order.parent)
    name = trained.predictor.model.name
    return trained.as_version(name, earlier.version + 1) if earlier else trained


if __name__ == "__main__":
    main()
