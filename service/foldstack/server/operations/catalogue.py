"""The algorithms and presets that a recipe may use."""

from foldstack.schemas.recipes import Algorithm, AlgorithmPage, PresetPage
from foldstack.tasks import task_names, task_type
from foldstack.tasks.multi_target.predicting import MultiTarget
from foldstack.training.learners import LEARNERS, learner_for
from foldstack.training.learners.base import ANY_TASK, CLASSIFICATION, JOINT
from foldstack.training.learners.blends import Blend
from foldstack.training.stacking.presets import PRESETS


def algorithms() -> AlgorithmPage:
    items = [
        Algorithm(
            name=name,
            description=learner.__doc__ or "",
            roles=list(learner.roles),
            tasks=[task for task in task_names() if _suits(name, task)],
            preprocessing=learner.preprocessing,
            params=learner.model_json_schema().get("properties", {}),
        )
        for name, learner in sorted(LEARNERS.items())
    ]
    return AlgorithmPage(items=items)


def _suits(algorithm: str, task: str) -> bool:
    """Any learner of classes can be fitted for each tag, and for each of several such targets."""
    if learner_for(algorithm, learner_task := task_type(task).learner_task, task):
        return True
    heads = ANY_TASK if task == MultiTarget.task else CLASSIFICATION
    kind = learner_for(algorithm, *heads) if learner_task in JOINT else None
    return bool(kind and not issubclass(kind, Blend))


def presets() -> PresetPage:
    return PresetPage(items=list(PRESETS.values()))
