"""Choosing the task of a target column."""

import numpy as np

from foldstack.data.cells import Cells
from foldstack.errors import InvalidInput, quoted
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.settings import Limits
from foldstack.tasks import task_type
from foldstack.tasks.classification.target import looks_continuous
from foldstack.tasks.classification.training import Classification
from foldstack.tasks.regression.predicting import RegressionTarget
from foldstack.tasks.regression.target import kind_of_amounts
from foldstack.tasks.regression.training import Regression
from foldstack.tasks.task import Task

DEFAULT_TASK = Classification
"""The task that presets are written for."""

# Fewer whole numbers than this are more often codes than amounts.
_FEWEST_LEVELS_OF_AN_AMOUNT = 5


def recognise(
    name: str, cells: Cells, request: LearningRequest, limits: Limits
) -> tuple[Task, list[Notice]]:
    """Unless the request says otherwise, a target that can be classes is classes."""
    arguments = name, cells, request, limits
    if request.task:
        return task_type(request.task).recognise(*arguments)
    asks_for_amounts = request.metric in RegressionTarget.metrics
    is_amounts = kind_of_amounts(cells) is not None
    if (asks_for_amounts and is_amounts) or looks_continuous(cells, limits.max_classes):
        return Regression.recognise(*arguments)
    try:
        task, warnings = Classification.recognise(*arguments)
    except InvalidInput as error:
        if is_amounts and "/target" in error.fields:
            return Regression.recognise(*arguments)
        raise
    are_whole = np.all(cells.numbers[cells.filled] % 1 == 0)
    if is_amounts and len(task.classes) >= (_FEWEST_LEVELS_OF_AN_AMOUNT if are_whole else 3):
        message = (
            f"The target {quoted(name)} has {len(task.classes)} values, and each is taken as a "
            "class. If it is an amount, set `task` to `regression`."
        )
        warnings.append(Notice(code="amount_as_classes", message=message, column=name))
    return task, warnings
