"""Loading and compiling ahead what a job would otherwise pay for out of its time limit."""

import numpy as np

from foldstack.labelled.data import TrainingData
from foldstack.learners import FitInput
from foldstack.learners.lightgbm import why_unavailable
from foldstack.learners.network.learner import AveragedNetwork
from foldstack.learners.symmetric_boosting.learner import SymmetricBoosting


def warm_up() -> None:
    why_unavailable()
    rows = TrainingData(np.eye(2), ["number", "number"], np.arange(2), classes=2)
    for learner in (AveragedNetwork(), SymmetricBoosting()):
        learner.fit(FitInput(rows, np.zeros(2, bool), seed=0, rounds=1))
