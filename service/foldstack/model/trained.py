"""A predictor with what else its training left."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Matrix, Targets
from foldstack.model.predictor import Predictor
from foldstack.schemas.reports import Report

Fingerprints = NDArray[np.uint64]


@dataclass(frozen=True)
class OutOfFold:
    """Outputs for the rows of training, by fits that had not seen them. NaN where there is none."""

    members: dict[str, Matrix]
    stack: Matrix | None = None
    """The first release stored only the members' outputs."""
    targets: Targets | None = None
    positions: Integers | None = None
    """Where each row stands in the model's tables, counted through all of them."""
    known: Matrix | None = None
    """The outputs of the stack for known rows, if the model has one."""


@dataclass(frozen=True)
class Trained:
    """A model that came from a file has only the first two."""

    predictor: Predictor
    report: Report
    out_of_fold: OutOfFold | None = None
    fingerprints: Fingerprints | None = None
