"""What is predicted. All that depends on the kind of target belongs to its task."""

from foldstack.contracts.models import Model
from foldstack.tasks.base import Task
from foldstack.tasks.classification.task import Classification

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification,)}
DEFAULT_TASK = Classification


def task_of(model: Model) -> Task:
    return TASKS[model.task].of(model)
