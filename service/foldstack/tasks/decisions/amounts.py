"""From a predicted value and its spread to an interval."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Matrix, Targets, Vector
from foldstack.errors import InvalidInput
from foldstack.schemas.base import Document, Notice
from foldstack.schemas.models import ErrorQuantiles, Model
from foldstack.schemas.predictions import DEFAULT_COVERAGE
from foldstack.tasks.decisions.base import Decision

_COLUMNS = ("value", "low", "high")


@dataclass(frozen=True)
class AmountDecision(Decision):
    """A stack's outputs are the value and its spread. A member has no spread, and no interval."""

    quantiles: ErrorQuantiles | None = None
    is_never_negative: bool = False
    coverage: float = DEFAULT_COVERAGE

    @classmethod
    def of(cls, model: Model) -> Self:
        assert model.target_summary is not None
        return cls(model.error_quantiles, model.target_summary.lowest >= 0)

    @classmethod
    def why_invalid(cls, model: Model) -> str | None:
        table, summary = model.error_quantiles, model.target_summary
        if model.classes or model.positive_class or not summary or summary.column.kind != "number":
            return "it does not describe an amount"
        valid = (
            table
            and 0 <= min(table.coverages, default=-1) <= max(table.coverages) < 1
            and len(table.below) == len(table.above) == len(table.values) > 0
            and all(len(line) == len(table.coverages) for line in table.below + table.above)
        )
        return None if valid else "its error quantiles are misshapen"

    @property
    def widths(self) -> tuple[int, int]:
        return 1, 2

    def why_impossible(self, outputs: Matrix) -> str | None:
        valid = np.isfinite(outputs).all() and (outputs[:, 1] >= 0).all()
        return None if valid else "its outputs are not amounts with their spread"

    def described(self) -> Document:
        return {"error_quantiles": self.quantiles}

    def covering(self, coverage: float | None) -> "AmountDecision":
        return self if coverage in (None, self.coverage) else replace(self, coverage=coverage or 0)

    def warnings(self) -> list[Notice]:
        # Each end needs at least one error beyond it.
        needed = math.ceil(round(2 / (1 - self.coverage), 6)) - 1
        if not self.quantiles or self.quantiles.row_count >= needed:
            return []
        message = (
            f"A coverage of {self.coverage:g} takes {needed} rows to measure, and the model had "
            f"{self.quantiles.row_count} for each interval. They may cover less than that."
        )
        return [Notice(code="coverage_too_high", message=message)]

    def choose(self, outputs: Matrix) -> Matrix:
        """Each row's value, low and high."""
        answers, values = np.full((len(outputs), 3), np.nan), outputs[:, 0]
        answers[:, 0] = values
        if outputs.shape[1] > 1:
            measured_at, below, above = self._reaches
            lows = values - outputs[:, 1] * np.interp(values, measured_at, below)
            highs = values + outputs[:, 1] * np.interp(values, measured_at, above)
            if self.is_never_negative:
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

    def explained(self, outputs: Matrix, label: str | None) -> tuple[Integers, list[str | None]]:
        if label is not None:
            raise InvalidInput.at("/label", "`label` is a class, and this model predicts amounts.")
        return np.zeros(len(outputs), np.int64), [None] * len(outputs)

    def monitored(self, outputs: Matrix) -> tuple[Vector, Vector]:
        return outputs[:, 0], outputs[:, 1]

    def decode(self, targets: Targets) -> NDArray[Any]:
        return targets

    def records(self, outputs: Matrix) -> list[Document]:
        return [
            {"label": repr(value), "probabilities": {}, "value": value, "low": low, "high": high}
            for value, low, high in self.choose(outputs).tolist()
        ]

    def named(self, outputs: Matrix) -> list[Document]:
        return [{"value": value} for value in outputs[:, 0].tolist()]

    def columns(self, outputs: Matrix) -> dict[str, NDArray[Any]]:
        return dict(zip(_COLUMNS, self.choose(outputs).T, strict=True))

    def member_columns(self, outputs: Matrix) -> dict[str, NDArray[Any]]:
        return {"value": outputs[:, 0]}

    def tensors(self, outputs: Matrix) -> dict[str, NDArray[Any]]:
        value, low, high = np.hsplit(self.choose(outputs), 3)
        return {"predict": value, "low": low, "high": high}
