"""What a recipe may hold."""

from foldstack.contracts.recipes import Algorithm, AlgorithmPage, PresetPage
from foldstack.learners import LEARNERS
from foldstack.stacking.presets import PRESETS


def algorithms() -> AlgorithmPage:
    items = [
        Algorithm(
            name=name,
            description=learner.__doc__ or "",
            roles=list(learner.roles),
            preprocessing=learner.preprocessing,
            params=learner.model_json_schema().get("properties", {}),
        )
        for name, learner in sorted(LEARNERS.items())
    ]
    return AlgorithmPage(items=items)


def presets() -> PresetPage:
    return PresetPage(items=list(PRESETS.values()))
