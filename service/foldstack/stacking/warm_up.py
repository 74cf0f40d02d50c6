"""Loading and compiling ahead what a job would otherwise pay for out of its time limit."""

import numpy as np

from foldstack.stacking.learners import Lesson
from foldstack.stacking.learners.boosting import why_unavailable
from foldstack.stacking.learners.network import AveragedNetwork
from foldstack.stacking.learners.symmetric_boosting import SymmetricBoosting
from foldstack.stacking.rows import Rows


def warm_up() -> None:
    why_unavailable()
    rows = Rows(np.eye(2), ["number", "number"], np.arange(2), classes=2)
    for learner in (AveragedNetwork(), SymmetricBoosting()):
        learner.fit(Lesson(rows, np.zeros(2, bool), seed=0, rounds=1))
