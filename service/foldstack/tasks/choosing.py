"""Choosing the task of a target column."""

from collections.abc import Iterable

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
from foldstack.tasks.whole_numbers import MOST_NUMBERED_CLASSES, are_ordered

DEFAULT_TASK = Classification
"""The task that presets are written for."""

# Fewer whole numbers than this are more often class codes than quantities.
_FEWEST_REGRESSION_VALUES = 5


def recognise(
    name: str,
    cells: Cells,
    request: LearningRequest,
    limits: Limits,
    features: Iterable[Cells] = (),
) -> tuple[Task, list[Notice]]:
    """Choose the task, unless the request does. The features are read only for whole numbers."""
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
    count, are_whole = len(task.classes), np.all(cells.numbers[cells.filled] % 1 == 0)
    if not is_numeric or count < (_FEWEST_REGRESSION_VALUES if are_whole else 3):
        return task, warnings
    if count >= _FEWEST_REGRESSION_VALUES and not request.metric and are_ordered(cells, features):
        regression, warnings = Regression.recognise(*arguments)
        if count <= MOST_NUMBERED_CLASSES:
            message = (
                f"The target {quoted(name)} has only {count} distinct values, but they behave like "
                "a quantity, so the task is regression. If they are classes, set `task` to "
                "`classification`."
            )
            warnings.append(Notice(code="whole_numbers", message=message, column=name))
        return regression, warnings
    message = (
        f"The target {quoted(name)} has {count} distinct numbers, and each is treated as a class. "
        "To predict it as a number, set `task` to `regression`."
    )
    return task, [*warnings, Notice(code="amount_as_classes", message=message, column=name)]
