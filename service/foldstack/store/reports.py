"""Stored reports. The database holds what a listing shows, and a file holds the whole."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from foldstack.contracts.reports import Report, ReportPage, ReportSummary
from foldstack.store.database import Database, page_of, row_by_id
from foldstack.store.files import Files
from foldstack.store.schema import reports

_REPORT_FILE = "report.json"


class Reports:
    def __init__(self, database: Database, files: Files) -> None:
        self._database, self._files = database, files

    @contextmanager
    def adding(self, report: Report, lease: str | None = None) -> Iterator[sa.Connection]:
        """Store a report in one transaction with whatever the block adds."""
        with self._files.draft(f"reports/{report.id}", lease) as folder:
            folder.write_text(_REPORT_FILE, report.model_dump_json())
            with self._database.writing() as connection:
                document = report.model_dump_json(include=set(ReportSummary.model_fields))
                self._files.keep(connection, reports, folder, id=report.id, document=document)
                yield connection

    def get(self, id_: str) -> Report:
        with self._database.reading() as connection:
            row = row_by_id(connection, reports, id_, "report")
        with self._files.of(row).open(_REPORT_FILE) as file:
            return Report.model_validate_json(file.read())

    def page(self, limit: int, cursor: str | None) -> ReportPage:
        with self._database.reading() as connection:
            rows, cursor = page_of(connection, reports, limit, cursor)
        items = [ReportSummary.model_validate_json(row.document) for row in rows]
        return ReportPage(items=items, next_cursor=cursor)
