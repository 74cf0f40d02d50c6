"""A report as Python shows it."""

import html

from foldstack.schemas import reports
from foldstack.schemas.warnings import QUIET, lacking


class Report(reports.Report):
    """It has the fields of the service's reports, and shows as a page in a notebook."""

    @classmethod
    def of(cls, report: reports.Report) -> "Report":
        return cls.model_construct(**dict(report))

    def to_html(self) -> str:
        """Return the report as one HTML page that needs nothing else."""
        from foldstack.evaluation.page import render

        return render(self)

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles and the notebook's leave each other alone.
        style = "width: 100%; height: 720px; border: 0; background: white"
        page = html.escape(self.to_html())
        return f'<iframe title="Report" sandbox style="{style}" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        notes = [f"Warning: {each.message}" for each in lacking(QUIET, self.warnings)]
        return "\n".join([self.summary, *notes])

    __str__ = __repr__
