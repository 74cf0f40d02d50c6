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
from foldstack.tasks.regression.target import numeric_kind
from foldstack.tasks.regression.training import Regression
from foldstack.tasks.task import Task

DEFAULT_TASK = Classification
"""The task that presets are written for."""

# Fewer whole numbers than this are more often class codes than quantities.
_FEWEST_REGRESSION_VALUES = 5


def recognise(
    name: str, cells: Cells, request: LearningRequest, limits: Limits
) -> tuple[Task, list[Notice]]:
    """Choose the task. Unless the request says otherwise, classification wins if it can apply."""
    arguments = name, cells, request, limits
    if request.task:
        return task_type(request.task).recognise(*arguments)
    asks_for_regression = request.metric in RegressionTarget.metrics
    is_numeric = numeric_kind(cells) is not None
    if (asks_for_regression and is_numeric) or looks_continuous(cells, limits.max_classes):
        return Regression.recognise(*arguments)
    try:
        task, warnings = Classification.recognise(*arguments)
    except InvalidInput as error:
        if is_numeric and "/target" in error.fields:
            return Regression.recognise(*arguments)
        raise
    are_whole = np.all(cells.numbers[cells.filled] % 1 == 0)
    if is_numeric and len(task.classes) >= (_FEWEST_REGRESSION_VALUES if are_whole else 3):
        message = (
            f"The target {quoted(name)} has {len(task.classes)} values, and each is taken as a "
            "class. If it is an amount, set `task` to `regression`."
        )
        warnings.append(Notice(code="amount_as_classes", message=message, column=name))
    return task, warnings
