"""Turning a predicted value and its predicted error size into a prediction interval."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from foldstack.anonymity import rounded_up
from foldstack.arrays import Matrix, Vector
from foldstack.schemas.base import Document, Notice
from foldstack.schemas.models import ErrorQuantiles, ModelColumn, TargetSummary
from foldstack.schemas.predictions import DEFAULT_COVERAGE
from foldstack.tasks.regression.metrics import METRICS
from foldstack.tasks.target import Fields, Target


@dataclass(frozen=True)
class RegressionTarget(Target):
    """A stack's outputs are the value and its spread. A member has no spread, and no interval."""

    task = "regression"
    metrics = METRICS

    summary: TargetSummary
    quantiles: ErrorQuantiles | None = None
    coverage: Annotated[float, Field(exclude=True)] = DEFAULT_COVERAGE
    """A request may choose the coverage, so it is not stored."""

    @property
    def columns(self) -> list[ModelColumn]:
        return [self.summary.column]

    @property
    def widths(self) -> tuple[int, int]:
        return 1, 2

    def fields(self, outputs: Matrix) -> Fields:
        return dict(zip(("value", "low", "high"), self.choose(outputs).T, strict=True))

    def why_invalid(self) -> str | None:
        if self.summary.column.kind not in ("number", "duration"):
            return "its target is not a number"
        table = self.quantiles
        valid = (
            table
            and 0 <= min(table.coverages, default=-1) <= max(table.coverages) < 1
            and len(table.below) == len(table.above) == len(table.values) > 0
            and all(len(line) == len(table.coverages) for line in table.below + table.above)
        )
        return None if valid else ("its error quantiles are malformed")

    def why_impossible(self, outputs: Matrix) -> str | None:
        valid = np.isfinite(outputs).all() and (outputs[:, 1] >= 0).all()
        return None if valid else ("its outputs are not valid predictions and error sizes")

    def described(self) -> Document:
        return {"target_summary": self.summary, "error_quantiles": self.quantiles}

    def anonymised(self) -> Self:
        low, high = 0 - rounded_up(-self.summary.lowest), rounded_up(self.summary.highest)
        ends = {"lowest": low, "highest": high}
        return replace(self, summary=self.summary.model_copy(update=ends))

    def covering(self, coverage: float | None) -> Self:
        return self if coverage in (None, self.coverage) else replace(self, coverage=coverage or 0)

    def warnings(self) -> list[Notice]:
        # Each end needs at least one error beyond it.
        needed = math.ceil(round(2 / (1 - self.coverage), 6)) - 1
        if not self.quantiles or self.quantiles.row_count >= needed:
            return []
        message = (
            f"Prediction intervals with a coverage of {self.coverage:g} need at least {needed} "
            f"validation rows, and the model had {self.quantiles.row_count}. They may contain the "
            "true value less often than that. Train on more rows. Or ask for a lower `coverage`."
        )
        return [Notice(code="coverage_too_high", message=message)]

    def choose(self, outputs: Matrix) -> Matrix:
        """Return each row's value, low and high."""
        answers, values = np.full((len(outputs), 3), np.nan), outputs[:, 0]
        answers[:, 0] = values
        if outputs.shape[1] > 1:
            measured_at, below, above = self._reaches
            lows = values - outputs[:, 1] * np.interp(values, measured_at, below)
            highs = values + outputs[:, 1] * np.interp(values, measured_at, above)
            if self.summary.lowest >= 0:
                lows, highs = np.maximum(lows, 0), np.maximum(highs, 0)
            answers[:, 1], answers[:, 2] = np.minimum(lows, values), np.maximum(highs, values)
        return answers

    @cached_property
    def _reaches(self) -> tuple[Vector, Vector, Vector]:
        assert self.quantiles is not None
        # In the tails, a quantile is nearly linear in the logarithm of what it leaves out.
        asked, known = -math.log1p(-self.coverage), -np.log1p(-np.array(self.quantiles.coverages))
        below, above = (
            np.array([np.interp(asked, known, line) for line in side])
            for side in (self.quantiles.below, self.quantiles.above)
        )
        return np.array(self.quantiles.values), below, above


TARGET = RegressionTarget
