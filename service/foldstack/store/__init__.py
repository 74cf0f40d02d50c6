"""What the service keeps: rows in a database, and immutable files that those rows point to."""

from foldstack.settings import MEBIBYTE, Settings
from foldstack.store.database import Database
from foldstack.store.datasets import Datasets
from foldstack.store.files import Files
from foldstack.store.history import History
from foldstack.store.jobs import Jobs
from foldstack.store.leases import Leases
from foldstack.store.registry import Registry
from foldstack.store.remembered import Remembered
from foldstack.store.reports import Reports
from foldstack.store.storage import open_artifacts
from foldstack.store.traffic import Traffic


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
        self.remembered = Remembered(self.database, settings.remember_mb * MEBIBYTE)
        self.jobs = Jobs(self.database, settings.max_queued_jobs)
        self.leases = Leases(self.database, settings.lease_seconds)

    @property
    def whereabouts(self) -> str:
        database, files = self.database.location, self.files.artifacts.location
        return f"the database {database} with the files in {files}"

    def close(self) -> None:
        self.database.close()
