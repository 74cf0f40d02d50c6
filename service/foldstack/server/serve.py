"""Running the API in one process or several, with or without a worker beside it."""

import inspect
import logging
import os
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from foldstack.errors import Misconfigured
from foldstack.logs import configure_logging
from foldstack.process import end_with_parent, loading_libraries
from foldstack.server import operations
from foldstack.server.http.access import Access
from foldstack.server.http.protocol import GuardedProtocol
from foldstack.server.store import Store
from foldstack.server.worker.worker import Worker, in_background
from foldstack.settings import Settings

logger = logging.getLogger(__name__)

_SECONDS_TO_DRAIN = 20
# libuv takes one connection from a socket in each turn of its loop, so on a busy loop a probe would
# wait for seconds behind a burst. Several processes keep to that, since it spreads their clients.
_ACCEPTS_PER_TURN = 32


def serve(settings: Settings, with_worker: bool, demo: bool) -> None:
    Access(settings)
    webhook_urls, _ = settings.webhooks()
    with ExitStack() as stack:
        listener = stack.enter_context(_bind(settings))
        store = stack.enter_context(closing(Store(settings)))
        worker = Worker(store) if with_worker or demo else None
        store.announce()
        if webhook_urls:
            store.outbox.register(webhook_urls)
        if incomplete := store.registry.without_samples():
            operations.upgrade.fill_in_samples(store, incomplete)
        if untraced := store.datasets.of_unknown_origin():
            operations.upgrade.trace_datasets(store, untraced)
        if worker:
            with ExitStack() as working:
                working.enter_context(in_background(worker))
                if demo:
                    operations.demo.train_demo(store)
                if with_worker:
                    stack.enter_context(working.pop_all())
        config = uvicorn.Config(
            partial(_process_app, settings),
            factory=True,
            workers=settings.workers,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            http=partial(GuardedProtocol, period=settings.client_timeout_seconds),  # type: ignore[arg-type]
            ws="none",
            timeout_graceful_shutdown=_SECONDS_TO_DRAIN,
            timeout_worker_healthcheck=60,
        )
        if settings.workers == 1:
            config.load()
            copies = [stack.enter_context(listener.dup()) for _ in range(_ACCEPTS_PER_TURN - 1)]
            run: Callable[[], None] = partial(uvicorn.Server(config).run, [listener, *copies])
        else:
            shared = stack.enter_context(tempfile.TemporaryDirectory(prefix="foldstack-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
            arguments: dict[str, Any] = {"sockets": [listener]}
            if "target" in inspect.signature(Multiprocess).parameters:  # Older uvicorn needs it.
                arguments["target"] = uvicorn.Server(config).run
            run = Multiprocess(config, **arguments).run
        listener.listen(config.backlog)
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        logger.info("Foldstack is listening on %s", url, extra={"url": url})
        run()


def _bind(settings: Settings) -> socket.socket:
    """Bind the port early, so that one in use fails at once and not after the kernels compile."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        message = f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}."
        raise Misconfigured(message) from None
    return listener


def _process_app(settings: Settings) -> Any:
    configure_logging(settings)
    if settings.workers > 1:
        end_with_parent()
    # A thread that reads a file would otherwise keep each step of a prediction waiting for 5 ms.
    sys.setswitchinterval(0.0002)
    with loading_libraries():
        from foldstack.server.http.app import create_app

        return create_app(settings)
