"""The task of forecasting. Its learners fit a plain regression on the windows' features."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from foldstack.arrays import Integers, Targets, Vector
from foldstack.data.cells import Cells
from foldstack.errors import InvalidInput
from foldstack.schemas.base import Document, Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.schemas.recipes import Estimator, Recipe
from foldstack.schemas.reports import Curve
from foldstack.settings import Limits
from foldstack.tasks.forecasting.metrics import METRICS, scaled_errors
from foldstack.tasks.metrics import Answered, Metric, Truth
from foldstack.tasks.regression.metrics import are_covered
from foldstack.tasks.regression.training import Regression


@dataclass
class ForecastTruth(Truth):
    metrics = METRICS

    steps: Integers | None = None
    """How many steps ahead each row was forecast, from 1."""

    def stack_details(self, answered: Answered, **decided: Any) -> Document:
        if self.steps is None:
            return {}
        by_row = {
            "mase_by_step": scaled_errors(answered),
            "coverage_by_step": are_covered(self.labels, answered.choices),
        }
        curves = []
        for kind, values in by_row.items():
            steps, places = np.unique(self.steps[known := ~np.isnan(values)], return_inverse=True)
            means = np.bincount(places, values[known]) / np.bincount(places)
            curves.append(Curve(kind=kind, label="", x=steps.tolist(), y=means.round(6).tolist()))
        return {"curves": curves}

    def why_undefined(self, metric: Metric, entry: str) -> str:
        return "no history has any change" if metric.name == "mase" else "every actual is 0"


@dataclass(frozen=True)
class Forecasting(Regression):
    adaptive_combiner = Estimator(algorithm="nnls", params={"shrinkage": 40})

    @classmethod
    def recognise(
        cls, name: str, cells: Cells, request: LearningRequest, limits: Limits
    ) -> tuple[Self, list[Notice]]:
        message = "A forecast needs a number of steps to look ahead. Train with a `horizon`."
        raise InvalidInput.at("/horizon", message)

    @classmethod
    def of(cls, target: Any, metric: str) -> Self:
        return cls(target)

    def suited_preset(self, recipe: Recipe) -> Recipe:
        if recipe.members:
            message = "This preset cannot forecast. Set `preset` to `auto` or `fast`."
            raise InvalidInput.at("/recipe/preset", message)
        return super().suited_preset(recipe)

    def truth(self, targets: Targets, groups: Integers | None, weights: Vector | None) -> Any:
        return ForecastTruth(targets, groups=groups, weights=weights)


TASK = Forecasting
