"""What is predicted. Each folder here is one task, and is found by its name.

A task's `predicting` module names its `TARGET`, and imports no learning library. Its `training`
module names its `TASK`.
"""

import pkgutil
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from foldstack.errors import InvalidInput, quoted, suggest
from foldstack.tasks.target import Target

if TYPE_CHECKING:
    from foldstack.tasks.task import Task


@cache
def task_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)


@cache
def target_type(task: str) -> type[Target]:
    if task not in task_names():
        raise InvalidInput.at(
            "/task", f"{quoted(task)} is not a task. {suggest(task, task_names())}"
        )
    return import_module(f"{__name__}.{task}.predicting").TARGET


def task_type(task: str) -> "type[Task]":
    return import_module(f"{__name__}.{target_type(task).task}.training").TASK
