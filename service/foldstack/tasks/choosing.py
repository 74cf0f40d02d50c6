"""Choosing the task of a target column."""

import re
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from foldstack.data.cells import Cells
from foldstack.data.parsing.values import canonical
from foldstack.errors import InvalidInput, quoted
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.settings import Limits
from foldstack.tasks import task_type
from foldstack.tasks.classification.target import looks_continuous
from foldstack.tasks.classification.training import Classification
from foldstack.tasks.multi_target.predicting import about
from foldstack.tasks.multi_target.training import MultiTask
from foldstack.tasks.multilabel import tags
from foldstack.tasks.multilabel.training import Multilabel
from foldstack.tasks.regression.predicting import RegressionTarget
from foldstack.tasks.regression.target import numeric_kind
from foldstack.tasks.regression.training import Regression
from foldstack.tasks.task import Task
from foldstack.tasks.whole_numbers import MOST_NUMBERED_CLASSES, are_ordered

DEFAULT_TASK = Classification
"""The task that presets are written for."""

# Fewer whole numbers than this are more often class codes than quantities.
_FEWEST_REGRESSION_VALUES = 5
KINDS_OF_TASKS = {"classification": "category", "regression": "number", "multilabel": "list"}
"""With several targets, a column's kind in `column_kinds` settles its task."""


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
    is_numeric = numeric_kind(cells) is not None
    task: Task
    reading = tags.reading_of_numbers(cells) if is_numeric else tags.reading_of(cells)
    if reading and reading.are_tags:
        task, warnings = Multilabel.recognise(*arguments)
    else:
        task, warnings = _classes_or_amounts(*arguments, features, is_numeric)
    return task, warnings + (tags.how_it_was_read(name, reading) if reading else [])


def _classes_or_amounts(
    name: str,
    cells: Cells,
    request: LearningRequest,
    limits: Limits,
    features: Iterable[Cells],
    is_numeric: bool,
) -> tuple[Task, list[Notice]]:
    arguments = name, cells, request, limits
    asks_for_regression = request.metric in RegressionTarget.metrics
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


def recognise_each(
    columns: Mapping[str, Cells],
    kinds: Mapping[str, str],
    request: LearningRequest,
    limits: Limits,
    features: Callable[[], Iterable[Cells]],
) -> tuple[Task, list[Notice]]:
    """Choose a task for each column of a list of targets."""
    of_kinds = {kind: task for task, kind in KINDS_OF_TASKS.items()} | {"duration": "regression"}
    # Columns of yes and no are how scikit-learn, and many files, hold tags.
    shared = {"multilabel": "classification", "multi_target": None}.get(
        request.task or "", request.task
    )
    positive, tasks, warnings = request.positive_class, [], []
    for name, cells in columns.items():
        labels = cells.tally() if positive else {}
        own = {
            "task": of_kinds.get(kinds.get(name, ""), shared),
            "positive_class": positive
            if len(labels) == 2 and canonical(positive or "") in labels
            else None,
        }
        try:
            task, of_target = recognise(
                name, cells, request.model_copy(update=own), limits, features()
            )
        except InvalidInput as error:
            raise InvalidInput.at("/target", _for_one_of_several(str(error))) from None
        tasks.append(task)
        for each in of_target:
            warnings.append(
                about(name, each.model_copy(update={"message": _for_one_of_several(each.message)}))
            )
    chosen = {canonical(task.target.described().get("positive_class") or "") for task in tasks}
    if positive and canonical(positive) not in chosen:
        message = (
            f"No target has two classes of which one is {quoted(positive)}. Check `positive_class`."
        )
        raise InvalidInput.at("/positive_class", message)
    if len((joint := MultiTask.of_each(tasks)).heads) > limits.max_classes:
        message = (
            f"There are {len(joint.heads)} targets and tags, and the limit is "
            f"{limits.max_classes}. Raise `FOLDSTACK_MAX_CLASSES` to allow more."
        )
        raise InvalidInput.at("/target", message)
    return joint, warnings


def _for_one_of_several(message: str) -> str:
    """Reword a remedy, since `task` would settle all the targets at once."""
    return re.sub(
        f"set `task` to `({'|'.join(KINDS_OF_TASKS)})`",
        lambda found: f"make it a `{KINDS_OF_TASKS[found[1]]}` in `column_kinds`",
        message,
    )
