"""The store: rows in a database, and immutable files that those rows point to."""

import json
import logging
import time

import sqlalchemy as sa

from foldstack.data.parsing.dates import SECONDS_PER_DAY
from foldstack.errors import Misconfigured, Unavailable
from foldstack.server.store import erasures, outbox, schema
from foldstack.server.store.aliases import Aliases
from foldstack.server.store.challenged_rows import ChallengedRows
from foldstack.server.store.database import Database
from foldstack.server.store.datasets import Datasets
from foldstack.server.store.files import Files
from foldstack.server.store.health import Health
from foldstack.server.store.history import History
from foldstack.server.store.jobs import Jobs
from foldstack.server.store.labels import Labels
from foldstack.server.store.leases import Leases
from foldstack.server.store.prediction_log import PredictionLog
from foldstack.server.store.registry import Registry
from foldstack.server.store.reports import Reports
from foldstack.server.store.storage import open_artifacts
from foldstack.server.store.traffic import Traffic
from foldstack.server.store.uploads import Uploads
from foldstack.settings import MEBIBYTE, Settings

logger = logging.getLogger(__name__)

_ROWS_OF_EACH_KIND = 3


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings)
        self.files = Files(self.database, open_artifacts(settings))
        self.datasets = Datasets(self.database, self.files)
        self.uploads = Uploads(self.files)
        self.reports = Reports(self.database, self.files)
        self.registry = Registry(self.database, self.files)
        self.aliases = Aliases(self.database)
        self.history = History(self.database)
        self.traffic = Traffic(self.database)
        self.prediction_log = PredictionLog(self.database, settings.remember_mb * MEBIBYTE)
        self.labels = Labels(self.database, settings.remember_mb * MEBIBYTE)
        self.challenged_rows = ChallengedRows(self.database)
        self.health = Health(self.database)
        self.outbox = outbox.Outbox(self.database)
        self.jobs = Jobs(self.database, settings.max_queued_jobs)
        self.leases = Leases(self.database, settings.lease_seconds)

    @property
    def whereabouts(self) -> str:
        database, files = self.database.location, self.files.artifacts.location
        return f"the database {database} with the files in {files}"

    def announce(self) -> None:
        """Log what this process works on, and refuse files that clearly belong to another store.

        A replica that lacks one setting would otherwise register files that no other can read.
        """
        scheduler, artifacts = self.settings.dask_scheduler, self.files.artifacts
        dask = f", and Dask at {scheduler}" if scheduler else ""
        logger.info("Using %s%s", self.whereabouts, dask)
        keys = [
            f"{row.folder}/{next(iter(json.loads(row.checksums)))}"
            for table in schema.WITH_FILES
            for row in self.database.rows(
                sa.select(table.c.folder, table.c.checksums)
                .order_by(table.c.position.desc())
                .limit(_ROWS_OF_EACH_KIND)
            )
        ]
        self.database.set_space_aside()
        try:
            # A store with no files yet is asked too, which shows at once whether it can be reached.
            found = any(map(artifacts.holds, keys or ["probe"]))
        except Unavailable as error:
            logger.warning("%s", error)
            return
        if keys and not found:
            raise Misconfigured(
                f"The files that the database lists are not in {artifacts.location}. Set "
                "`FOLDSTACK_ARTIFACT_URL` to where they are. Or restore them from a backup."
            )

    def delete_expired(self) -> None:
        """Delete the counts, logged rows, labels, erasures and events that are past their time."""
        now, delete = time.time(), self.database.delete_any
        oldest = now - self.settings.monitoring_days * SECONDS_PER_DAY
        delete(schema.traffic, schema.traffic.c.written < oldest)
        oldest = now - self.settings.remember_days * SECONDS_PER_DAY
        self.prediction_log.delete_before(oldest)
        delete(schema.waiting_labels, schema.waiting_labels.c.arrived < oldest)
        oldest = now - 2 * erasures.SECONDS_KEPT  # Twice, for clocks that differ.
        delete(schema.erasures, schema.erasures.c.at < oldest)
        delete(schema.outbox, schema.outbox.c.created_at < now - outbox.SECONDS_KEPT)

    def close(self) -> None:
        self.database.close()
