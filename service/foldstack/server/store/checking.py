"""Making sure at start that the database and the files belong together."""

import json
import logging

import sqlalchemy as sa

from foldstack.errors import Misconfigured, Unavailable
from foldstack.server.store import Store, schema

logger = logging.getLogger(__name__)

_ROWS_OF_EACH_KIND = 3


def announce(store: Store) -> None:
    """Log what this process works on, and refuse files that are clearly those of another store.

    A replica that lacks one setting would otherwise register files that no other can read.
    """
    scheduler = store.settings.dask_scheduler
    logger.info("Using %s%s", store.whereabouts, f", and Dask at {scheduler}" if scheduler else "")
    keys = _some_keys(store)
    store.database.set_space_aside()
    try:
        # A store with no files yet is asked too, which shows at once whether it can be reached.
        found = any(map(store.files.artifacts.holds, keys or ["probe"]))
    except Unavailable as error:
        logger.warning("%s", error)
        return
    if keys and not found:
        raise Misconfigured(
            f"The files that the database lists are not in {store.files.artifacts.location}. Set "
            "FOLDSTACK_ARTIFACT_URL to where they are, or restore them from a backup."
        )


def _some_keys(store: Store) -> list[str]:
    with store.database.reading() as connection:
        return [
            f"{row.folder}/{next(iter(json.loads(row.checksums)))}"
            for table in schema.WITH_FILES
            for row in connection.execute(
                sa.select(table.c.folder, table.c.checksums)
                .order_by(table.c.position.desc())
                .limit(_ROWS_OF_EACH_KIND)
            )
        ]
