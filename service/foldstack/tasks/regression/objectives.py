"""What each metric that models can be fitted for asks of the members and of the combiner."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Vector
from foldstack.tasks.regression.metrics import log_errors


@dataclass(frozen=True)
class Objective:
    spoken: str
    """The name of one row's loss."""
    errors: Callable[[Vector, Vector], Vector]
    """Returns the errors, given the predictions and the target values."""
    steepness: Callable[[Vector, Vector], Vector] | None = None
    """Returns each error's slope by its prediction. It is None for errors in the target's unit."""
    is_squared: bool = True
    log_shift: float | None = None
    """If this is set, members learn the logarithm of the target value plus this."""

    @property
    def aims_at_the_mean(self) -> bool:
        return self.is_squared and self.steepness is None

    def of(self, values: Vector, targets: Vector, weights: Vector | None) -> float:
        errors = self.errors(values, targets)
        if self.is_squared:
            return float(np.sqrt(np.average(errors**2, weights=weights)))
        return float(np.average(np.abs(errors), weights=weights))

    def least_squares_weights(self, values: Vector, targets: Vector) -> Vector:
        """Return weights that give squared error this objective's gradient at these predictions."""
        if self.aims_at_the_mean:
            return np.ones(len(values))
        errors, distances = np.abs(self.errors(values, targets)), np.abs(values - targets)
        steepness = self.steepness(values, targets) if self.steepness else np.ones(len(values))
        # A row that is hit exactly must not take all the weight.
        distances = np.maximum(
            distances, 0.01 * np.mean(distances * steepness) / steepness + 1e-300
        )
        weights = steepness * (errors if self.is_squared else 1) / distances
        return weights / (weights.max() or 1)


OBJECTIVES = {
    "rmse": Objective("squared error", np.subtract),
    "mae": Objective("absolute error", np.subtract, is_squared=False),
    "mape": Objective(
        "relative error",
        lambda values, targets: values / targets - 1,
        lambda values, targets: 1 / targets,
        is_squared=False,
        log_shift=0,
    ),
    "rmsle": Objective(
        "squared log error",
        log_errors,
        lambda values, targets: 1 / (1 + np.maximum(values, 0)),
        log_shift=1,
    ),
}
