"""The algorithms and presets that a recipe may use."""

from foldstack.schemas.recipes import Algorithm, AlgorithmPage, PresetPage
from foldstack.tasks import task_names, task_type
from foldstack.training.learners import LEARNERS, learner_for
from foldstack.training.stacking.presets import PRESETS


def algorithms() -> AlgorithmPage:
    items = [
        Algorithm(
            name=name,
            description=learner.__doc__ or "",
            roles=list(learner.roles),
            tasks=[
                task
                for task in task_names()
                if learner_for(name, task_type(task).learner_task, task)
            ],
            preprocessing=learner.preprocessing,
            params=learner.model_json_schema().get("properties", {}),
        )
        for name, learner in sorted(LEARNERS.items())
    ]
    return AlgorithmPage(items=items)


def presets() -> PresetPage:
    return PresetPage(items=list(PRESETS.values()))
