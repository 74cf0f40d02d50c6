"""A predictor with what else its training left."""

import re
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Matrix, Targets
from foldstack.model.predictor import Predictor
from foldstack.schemas.base import Document, new_id
from foldstack.schemas.reports import Entry, Report

Fingerprints = NDArray[np.uint64]


@dataclass(frozen=True)
class OutOfFold:
    """Outputs for the rows of training, by fits that had not seen them. NaN where there is none."""

    members: dict[str, Matrix]
    stack: Matrix | None = None
    """Format 1 has only the members'."""
    targets: Targets | None = None
    positions: Integers | None = None
    """Where each row stands in the model's tables, counted through all of them."""


@dataclass(frozen=True)
class Trained:
    """A model that came from a file has only the first two."""

    predictor: Predictor
    report: Report
    out_of_fold: OutOfFold | None = None
    fingerprints: Fingerprints | None = None

    def as_version(self, name: str, version: int, **fields: object) -> "Trained":
        """The same under another ID, which its leaderboard and its report name too."""
        model, report, model_id = self.predictor.model, self.report, f"{name}:{version}"
        rename = partial(re.compile(rf"(?<![\w-]){re.escape(model.id)}(?![0-9])").sub, model_id)

        def renamed(entry: Entry) -> Entry:
            names = {"id": rename(entry.id), "name": rename(entry.name), "model_id": model_id}
            return entry.model_copy(update=names)

        of_report: Document = {
            "id": new_id(),
            "model_ids": [model_id],
            "summary": rename(report.summary),
            "entries": list(map(renamed, report.entries)),
            "warnings": [
                each.model_copy(update={"message": rename(each.message)})
                if each.code == "undefined_metric"
                else each
                for each in report.warnings
            ],
            "comparisons": [
                each.model_copy(update={"a": rename(each.a), "b": rename(each.b)})
                for each in report.comparisons
            ],
        }
        of_model: Document = {
            "id": model_id,
            "name": name,
            "version": version,
            "leaderboard": list(map(renamed, model.leaderboard)),
            "report_id": of_report["id"],
        }
        model = model.model_copy(update=of_model | fields)
        own = self.predictor
        predictor = Predictor(model, own.stack.graphs, own.canary, own.sample)
        return replace(self, predictor=predictor, report=report.model_copy(update=of_report))
