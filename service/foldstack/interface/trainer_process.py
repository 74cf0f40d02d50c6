"""The helper process of `trainer`: it loads the learning libraries once, and trains on order."""

import os
import pickle
import queue
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

from foldstack.interface.trainer import Order
from foldstack.predictor.trained import Trained
from foldstack.stacking.pool import Pool, has_stragglers
from foldstack.stacking.recipes import make_stack_spec
from foldstack.training.context import Context
from foldstack.training.process import prepare, presentable
from foldstack.training.restacking import Parent, inherit
from foldstack.training.train import train


def main() -> None:
    """For each order: ("started", hard limit), any ("progress", …), and one ("done", …)."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints is no message.
    orders: queue.SimpleQueue[Order] = queue.SimpleQueue()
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


def _take_orders(orders: queue.SimpleQueue[Order]) -> None:
    """The pipe closes when the caller ends, even if it was killed outright."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            orders.put(pickle.load(sys.stdin.buffer))
    os._exit(0)


def _train(order: Order, send: Callable[..., None]) -> Trained:
    request, parent = order.request, None
    with ExitStack() as stack:
        if earlier := order.parent:
            request = inherit(request, earlier.predictor.model)
            tables = [stack.enter_context(each.open()) for each in order.parents_tables]
            parent = Parent(earlier.predictor, earlier.out_of_fold or {}, tables)
        adapts = make_stack_spec(request.recipe, order.limits.max_members).members is None
        send("started", None if adapts else request.time_limit)
        table = stack.enter_context(order.table.open()) if order.table else None
        pool = stack.enter_context(closing(Pool()))
        context = Context(order.limits, pool, lambda *state: send("progress", *state))
        trained = train(request, table, context, parent)
    if earlier:
        model = earlier.predictor.model
        return trained.as_version(request.name or model.name, model.version + 1)
    return trained


if __name__ == "__main__":
    main()
