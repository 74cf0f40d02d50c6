"""Preparing a training process, and turning its failures into errors that a user can read."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from foldstack.errors import FoldstackError, OutOfMemory, TrainingFailed
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.tasks.classification.predicting import ClassTarget
from foldstack.tasks.classification.training import Classification
from foldstack.training.learners import LEARNERS, FitInput
from foldstack.training.learners.monotone_trees import monotone_leaves
from foldstack.training.learners.tree_layout import Splits
from foldstack.training.learners.tuned_logistic.dual_ascent import DualAscent
from foldstack.training.preprocessing import fit_preprocessing
from foldstack.training.preprocessing.text_scores import telling_texts

logger = logging.getLogger(__name__)

_HARMLESS = (
    # A rare class is reported once, with the target, and not again for each split.
    "The least populated class in y",
    "The number of unique classes is greater than 50%",
    # scikit-learn says this when it finds the filters empty.
    "`sklearn.utils.parallel.delayed` should be used",
)


def prepare() -> None:
    """Load and compile in advance what would otherwise count against a training's time limit."""
    warnings.showwarning = partial(_show_unless_harmless, warnings.showwarning)
    rows = TrainingData(
        np.eye(2), ["number", "number"], np.arange(2), Classification(ClassTarget("y", ["a", "b"]))
    )
    for learner in (kind() for kind in LEARNERS.values()):
        if learner.why_unavailable() is None and learner.compiles_its_trainer:
            learner.fit(FitInput(rows, np.zeros(2, bool), 0, rounds=1, signs=np.ones(2, np.int64)))
    stump = (np.array([each]) for each in (1, -1, -2, 0, np.uint64(0), False))
    monotone_leaves(Splits(*stump), np.zeros(2), np.ones(1, np.int64), np.zeros(1, bool))
    numbers = replace(rows, matrix=np.eye(4)[:, :2].cumsum(axis=0), targets=np.arange(4) % 2)
    fit_preprocessing("engineered", numbers, seed=0, generates=True)
    DualAscent(rows, sparse.csr_array(rows.matrix), 0, 0, 0)(1.0)
    telling_texts(replace(rows, kinds=["text_length", "text"], texts=[b"a", b"b"]), seed=0)


def _show_unless_harmless(show: Callable[..., None], warning: object, *details: object) -> None:
    """A filter would not do, since scikit-learn resets the filters while other threads fit."""
    # A recipe's iteration limit is part of the recipe, and the leaderboard shows what it gives.
    if not (isinstance(warning, ConvergenceWarning) or str(warning).startswith(_HARMLESS)):
        show(warning, *details)


def presentable(error: Exception) -> FoldstackError:
    if isinstance(error, FoldstackError):
        return error
    if isinstance(error, MemoryError):
        return OutOfMemory("The job ran out of memory. " + OutOfMemory.remedy)
    logger.error("training crashed", exc_info=error)
    return TrainingFailed(f"{type(error).__name__}: {error}"[:500])
