"""A report as Python shows it."""

import html

from foldstack.schemas import reports
from foldstack.schemas.warnings import QUIET, lacking


def in_a_frame(page: str, title: str, height: int) -> str:
    """Wrap a page for a notebook, so that the styles of the two leave each other alone."""
    style = f"width: 100%; height: {height}px; border: 0; background: white"
    return f'<iframe title="{title}" sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'


class Report(reports.Report):
    """The scores of one or more models on the same rows, with tests of their differences.

    Printing a report shows its `summary`, and a notebook shows it as a page with plots. It has the
    same fields as the service's reports: `entries` has each model's `metrics`.
    """

    @classmethod
    def of(cls, report: reports.Report) -> "Report":
        return cls.model_construct(**dict(report))

    def to_html(self) -> str:
        """Return the report as one self-contained HTML page."""
        from foldstack.evaluation.page import render

        return render(self)

    def _repr_html_(self) -> str:
        return in_a_frame(self.to_html(), "Report", 720)

    def __repr__(self) -> str:
        notes = [f"Warning: {each.message}" for each in lacking(QUIET, self.warnings)]
        return "\n".join([self.summary, *notes])

    __str__ = __repr__
