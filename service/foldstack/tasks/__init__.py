"""What is predicted. Each folder here is one task, and is found by its name.

A task's `predicting` module names its `TARGET`, and imports no learning library. Its `training`
module names its `TASK`.
"""

import pkgutil
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from foldstack.errors import InvalidInput, NewerFormat, quoted, suggest
from foldstack.schemas.base import Document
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


@cache
def _adapter(task: str) -> TypeAdapter[Any]:
    if task not in task_names():
        raise NewerFormat.of(f"The task {quoted(task)}")
    return TypeAdapter(target_type(task))


def _read_target(stored: Any) -> Target:
    if isinstance(stored, Target):
        return stored
    if not (isinstance(stored, dict) and isinstance(stored.get("task"), str)):
        raise ValueError("it must be an object with a `task`")
    return _adapter(stored["task"]).validate_python(stored)


def _write_target(target: Target) -> Document:
    return {"task": target.task, **_adapter(target.task).dump_python(target, mode="json")}


StoredTarget = Annotated[Target, PlainValidator(_read_target), PlainSerializer(_write_target)]
"""A target as it is stored. It is tagged with its task, which decides its other fields."""
