"""The commands that run the service. An option that is left out comes from FOLDSTACK_*."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from foldstack.errors import Misconfigured
from foldstack.process import limit_library_threads, loading_libraries

if TYPE_CHECKING:
    from foldstack.settings import Settings

StoreOption = Annotated[Path | None, Option(help="The folder for all data.  [default: models]")]


def serve(
    host: Annotated[
        str | None, Option(help="The address to listen on.  [default: 127.0.0.1]")
    ] = None,
    port: Annotated[int | None, Option(help="The port to listen on.  [default: 8000]")] = None,
    store: StoreOption = None,
    workers: Annotated[
        int | None, Option(help="The number of API processes.  [default: 1]")
    ] = None,
    demo: Annotated[
        bool,
        Option("--demo", envvar="FOLDSTACK_DEMO", help="Train a model `demo` if there is none."),
    ] = False,
    no_worker: Annotated[
        bool, Option("--no-worker", envvar="FOLDSTACK_NO_WORKER", help="Run the API alone.")
    ] = False,
) -> None:
    """Run the API and a training worker.

    Example: foldstack serve --store /var/lib/foldstack --workers 4
    """
    settings = start(host=host, port=port, store=store, workers=workers)
    with loading_libraries():
        from foldstack.server import serve as server

    server.serve(settings, with_worker=not no_worker, demo=demo)


def worker(store: StoreOption = None) -> None:
    """Run a training worker alone.

    Example: foldstack worker --store /var/lib/foldstack
    """
    settings = start(store=store)
    import logging
    import time

    from foldstack.server.store import Store
    from foldstack.server.worker.worker import Worker, in_background

    opened = Store(settings)
    ready = Worker(opened)
    opened.announce()
    with in_background(ready):
        logging.getLogger(__name__).info("The worker is waiting for jobs")
        while True:
            time.sleep(3600)


def start(**options: Any) -> "Settings":
    """Read the settings, and set up logging and a clean exit on signals."""
    from foldstack.logs import configure_logging
    from foldstack.settings import Settings

    settings = Settings.read(**{name: v for name, v in options.items() if v is not None})
    limit_library_threads()
    configure_logging(settings)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    return settings


def copy(
    store: StoreOption = None,
    to_store: Annotated[Path | None, Option(help="A folder, as for a backup.")] = None,
    to_database_url: Annotated[
        str | None, Option(envvar="FOLDSTACK_TO_DATABASE_URL", help="A database, as postgresql://…")
    ] = None,
    to_artifact_url: Annotated[
        str | None, Option(help="Object storage, as s3://bucket/prefix.")
    ] = None,
) -> None:
    """Copy a whole store into an empty one, with its IDs and aliases.

    The source is the store that `serve` would use, and it may be running. Give --to-store for
    whichever part has no URL. A damaged file is left out and named, and the exit status is 1.

    Example: foldstack copy --to-store /backups/monday
    """
    if not (to_store or (to_database_url and to_artifact_url)):
        raise Misconfigured("Give --to-store, or both --to-database-url and --to-artifact-url.")
    settings = start(store=store)
    import tempfile
    from contextlib import closing

    from foldstack.server.store import Store
    from foldstack.server.store.copying import copy_store, open_source
    from foldstack.server.store.database import SQLITE_FILE
    from foldstack.settings import Settings

    is_embedded = (settings.store / SQLITE_FILE).exists()
    if not (settings.database_url or is_embedded):
        raise Misconfigured(f"There is no store in {settings.store}.")
    if store and is_embedded and settings.database_url:
        raise Misconfigured(
            f"Both {store} and `FOLDSTACK_DATABASE_URL` name a store. To copy the folder, unset "
            "that variable and `FOLDSTACK_ARTIFACT_URL`. To copy the database, leave out --store."
        )
    urls: dict[str, Any] = {"database_url": to_database_url, "artifact_url": to_artifact_url}
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(open_source(settings, Path(scratch, "source"))) as source,
        closing(Store(Settings(store=to_store or Path(scratch, "target"), **urls))) as target,
    ):
        copied = copy_store(source, target)
    counts = ", ".join(f"{count} {kind}" for kind, count in copied.counts.items())
    print(f"Copied {counts}\nfrom {source.whereabouts}\nto {target.whereabouts}")
    if copied.damage:
        sys.exit("\n  ".join(["foldstack: The copy lacks these damaged files:", *copied.damage]))
