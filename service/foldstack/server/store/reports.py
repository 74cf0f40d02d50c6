"""Stored reports. The database holds what a listing shows, and a file holds the whole."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from foldstack.errors import Conflict
from foldstack.model.upgrade import documents
from foldstack.schemas.reports import Report, ReportPage, ReportSummary
from foldstack.server.store.database import Database, page_of, row_by_id
from foldstack.server.store.files import Files
from foldstack.server.store.schema import models, reports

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
            return Report.model_validate(documents.report(json.load(file)))

    def page(self, limit: int, cursor: str | None, name: str | None = None) -> ReportPage:
        # The ID stands in `model_ids`, or at the start of the summary.
        filters = [reports.c.document.contains(f'"{name}:', autoescape=True)] if name else []
        with self._database.reading() as connection:
            rows, cursor = page_of(connection, reports, limit, cursor, *filters)
        items = [ReportSummary.model_validate_json(row.document) for row in rows]
        return ReportPage(items=items, next_cursor=cursor)

    def delete(self, id_: str) -> None:
        with self._database.writing(even_if_full=True) as connection:
            row = row_by_id(connection, reports, id_, "report")
            owners = sa.select(models.c.id).where(
                models.c.document.contains(f'"report_id":"{id_}"')
            )
            if owner := connection.scalar(owners):
                raise Conflict(
                    f"This is the training report of {owner}. Delete that version first."
                )
            self._files.discard(connection, reports, row)
        self._files.sweep_if_possible()
