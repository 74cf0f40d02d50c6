"""Keeping the cells of logged rows out of what is stored beside them, where no erasure reaches."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from foldstack.anonymity import CROWD
from foldstack.errors import FoldstackError, quoted
from foldstack.model.export import with_blurred_targets
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import Dataset
from foldstack.schemas.reports import Report
from foldstack.schemas.warnings import EXPORTED, has

_QUOTED = re.compile(r"""(?<!\w)(['"])(?:(?!\1)[^\\]|\\.)*\1""")


def without_cells(warnings: list[Notice]) -> list[Notice]:
    """Blank what the warnings quote of logged rows, since no erasure would reach it there."""

    def blanked(warning: Notice) -> Notice:
        message = _blanked(warning.message, [warning.column or ""])
        return warning.model_copy(update={"message": message})

    return [
        each if has(each.code, EXPORTED) or not each.column else blanked(each) for each in warnings
    ]


@contextmanager
def errors_without_cells(datasets: list[Dataset]) -> Iterator[None]:
    """Blank what an error quotes of logged rows, since a job keeps its error."""
    try:
        yield
    except FoldstackError as error:
        if any(dataset.collected_from for dataset in datasets):
            names = [column.name for dataset in datasets for column in dataset.columns]
            error.args = (_blanked(str(error), names),)
            error.fields = {at: _blanked(text, names) for at, text in error.fields.items()}
        raise


def report_without_cells(report: Report) -> Report:
    report = with_blurred_targets(report)
    for own in report.with_its_targets():
        own.warnings = without_cells(own.warnings)
        own.segments = [each for each in own.segments if each.row_count >= CROWD]
    return report


def _blanked(message: str, column_names: list[str]) -> str:
    names = set(map(quoted, column_names))
    blanked = _QUOTED.sub(lambda text: text[0] if text[0] in names else "'…'", message)
    return re.sub("^'…'", "A logged value", blanked)
