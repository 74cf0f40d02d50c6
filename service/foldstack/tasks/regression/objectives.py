"""What each metric that can be optimised asks of the members and of the combiner."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Vector
from foldstack.tasks.regression.metrics import log_errors


@dataclass(frozen=True)
class Objective:
    errors: Callable[[Vector, Vector], Vector]
    """Of the values against the amounts."""
    steepness: Callable[[Vector, Vector], Vector] | None = None
    """How fast each error grows with its value. None if it is in the target's own unit."""
    is_squared: bool = True
    log_shift: float | None = None
    """If set, members learn the logarithm of the amount plus this."""

    @property
    def aims_at_the_mean(self) -> bool:
        return self.is_squared and self.steepness is None

    def of(self, values: Vector, amounts: Vector, weights: Vector | None) -> float:
        errors = self.errors(values, amounts)
        if self.is_squared:
            return float(np.sqrt(np.average(errors**2, weights=weights)))
        return float(np.average(np.abs(errors), weights=weights))

    def least_squares_weights(self, values: Vector, amounts: Vector) -> Vector:
        """Those under which the squared error has this objective's gradient at these values."""
        if self.aims_at_the_mean:
            return np.ones(len(values))
        errors, gaps = np.abs(self.errors(values, amounts)), np.abs(values - amounts)
        steepness = self.steepness(values, amounts) if self.steepness else np.ones(len(values))
        # A row that is hit exactly must not take all the weight.
        gaps = np.maximum(gaps, 0.01 * np.mean(gaps * steepness) / steepness + 1e-300)
        weights = steepness * (errors if self.is_squared else 1) / gaps
        return weights / (weights.max() or 1)


OBJECTIVES = {
    "rmse": Objective(np.subtract),
    "r2": Objective(np.subtract),
    "mae": Objective(np.subtract, is_squared=False),
    "mape": Objective(
        lambda values, amounts: values / amounts - 1,
        lambda values, amounts: 1 / amounts,
        is_squared=False,
        log_shift=0,
    ),
    "rmsle": Objective(
        log_errors, lambda values, amounts: 1 / (1 + np.maximum(values, 0)), log_shift=1
    ),
}
