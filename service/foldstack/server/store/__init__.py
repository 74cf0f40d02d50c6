"""The store: rows in a database, and immutable files that those rows point to."""

import json
import logging
import time

import sqlalchemy as sa

from foldstack.data.parsing.dates import SECONDS_PER_DAY
from foldstack.errors import Misconfigured, Unavailable
from foldstack.server.store import erasures, schema
from foldstack.server.store.database import Database
from foldstack.server.store.datasets import Datasets
from foldstack.server.store.files import Files
from foldstack.server.store.history import History
from foldstack.server.store.jobs import Jobs
from foldstack.server.store.leases import Leases
from foldstack.server.store.prediction_log import PredictionLog
from foldstack.server.store.registry import Registry
from foldstack.server.store.reports import Reports
from foldstack.server.store.storage import open_artifacts
from foldstack.server.store.traffic import Traffic
from foldstack.settings import MEBIBYTE, Settings

logger = logging.getLogger(__name__)

_ROWS_OF_EACH_KIND = 3


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings)
        self.files = Files(self.database, open_artifacts(settings))
        self.datasets = Datasets(self.database, self.files)
        self.reports = Reports(self.database, self.files)
        self.registry = Registry(self.database, self.files)
        self.history = History(self.database)
        self.traffic = Traffic(self.database)
        self.prediction_log = PredictionLog(self.database, settings.remember_mb * MEBIBYTE)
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
                "FOLDSTACK_ARTIFACT_URL to where they are, or restore them from a backup."
            )

    def delete_expired(self) -> None:
        """Delete the traffic counts, logged rows and erasures that are past their time."""
        oldest = time.time() - self.settings.monitoring_days * SECONDS_PER_DAY
        self.database.delete_any(schema.traffic, schema.traffic.c.start < int(oldest))
        oldest = time.time() - self.settings.remember_days * SECONDS_PER_DAY
        self.database.delete_any(schema.prediction_log, schema.prediction_log.c.at < oldest)
        oldest = time.time() - 2 * erasures.SECONDS_KEPT  # Twice, for clocks that differ.
        self.database.delete_any(schema.erasures, schema.erasures.c.at < oldest)

    def close(self) -> None:
        self.database.close()
