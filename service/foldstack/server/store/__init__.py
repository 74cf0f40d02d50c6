"""What the service keeps: rows in a database, and immutable files that those rows point to."""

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

    def close(self) -> None:
        self.database.close()
