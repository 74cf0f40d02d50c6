import numpy as np
from pydantic import Field
from scipy.optimize import nnls

from foldstack.arrays import Matrix, Vector
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.training.learners.base import REGRESSION, FitInput, FittedModel, regression_of
from foldstack.training.learners.blends import Blend, Weights, votes_of

_REWEIGHTINGS = 15
_MOST_STEPS_PER_MEMBER = 50
_WEIGHT_OF_THE_MEAN = 30
_FAR_BETTER = 0.5


class NonNegativeLeastSquares(Blend):
    """Breiman's stacked regression: non-negative least squares, reweighted to suit the metric."""

    algorithm = "nnls"
    tasks = REGRESSION

    shrinkage: float = Field(0.0, ge=0, le=1e6)
    """The strength of the shrinkage toward equal weights. It matters less with more rows."""
    keep_mean: bool = False
    """Under RMSE or R², make the mean prediction of a skewed target equal the target's mean."""
    keep_sign: bool = False
    """If no training target is negative, never predict a negative value."""

    def fit(self, given: FitInput) -> FittedModel:
        votes, rows = votes_of(given)
        task, values = regression_of(rows), votes[:, :, 0]
        own = np.ones(len(rows)) if rows.weights is None else rows.weights
        weights = np.full(given.member_count, 1 / given.member_count)
        for _ in range(1 if task.objective.aims_at_the_mean else _REWEIGHTINGS):
            emphasis = task.objective.least_squares_weights(values @ weights, rows.targets)
            design, wanted = self._shrunk(values, rows, np.sqrt(own * emphasis))
            if rows.is_shifted:
                # Scaling the values would make up for the lag of the early folds, or for the luck
                # of a few groups, which the members that are served do not share.
                heavy = _WEIGHT_OF_THE_MEAN * np.linalg.norm(wanted)
                design = np.vstack([design, np.full(len(weights), heavy)])
                wanted = np.append(wanted, heavy)
            elif self.keep_mean and task.objective.aims_at_the_mean and task.is_skewed:
                heavy = _WEIGHT_OF_THE_MEAN * np.sqrt(own.sum())
                design = np.vstack([design, heavy * np.average(values, 0, own)])
                wanted = np.append(wanted, heavy * np.average(rows.targets, 0, own))
            size, steps = np.abs(wanted).max() or 1, _MOST_STEPS_PER_MEMBER * len(weights)
            weights = nnls(design / size, wanted / size, maxiter=steps)[0]
        return Weights(weights, 1, is_non_negative=self.keep_sign and task.summary.lowest >= 0)

    def _shrunk(self, values: Matrix, rows: TrainingData, scales: Vector) -> tuple[Matrix, Vector]:
        design, wanted, members = values * scales[:, None], rows.targets * scales, values.shape[1]
        # Only the errors in rows where the members differ make the weights unsure.
        errors, gaps = design - wanted[:, None], design.var(axis=1) + 1e-300
        noise = np.average(errors.mean(axis=1) ** 2, weights=gaps)
        # If one member is far better than their mean there, the others' errors are no noise.
        best = np.average(errors**2, axis=0, weights=gaps).min()
        noise = best if best < _FAR_BETTER * noise else noise
        leads = design - design.mean(axis=1, keepdims=True)
        noise *= rows.design_effect(leads * errors.mean(axis=1, keepdims=True))
        pull = np.sqrt(self.shrinkage * noise)
        return (
            np.vstack([design, pull * np.eye(members)]),
            np.append(wanted, np.full(members, pull / members)),
        )
