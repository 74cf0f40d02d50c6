"""The named recipes."""

from typing import Any

from foldstack.schemas.recipes import Estimator, Member, Preset, Recipe
from foldstack.tasks.choosing import DEFAULT_TASK

DEFAULT_TIME_LIMIT = 60.0

DEFAULTS = Recipe(
    layers=[],
    combiner=Estimator(algorithm="logistic_regression"),
    member_output="probabilities",
    scheme="kfold",
    folds=5,
    holdout_share=0.3,
    final_fit="refit",
    passthrough=False,
)


def _preset(name: str, description: str, **changes: Any) -> Preset:
    recipe = DEFAULTS.model_copy(update={"preset": name, **changes})
    adapts = recipe.members is None
    return Preset(name=name, description=description, adapts_to_time_limit=adapts, recipe=recipe)


def _member(algorithm: str, **params: Any) -> Member:
    return Member(name=algorithm, algorithm=algorithm, params=params)


_ADAPTIVE = {"combiner": DEFAULT_TASK.adaptive_combiner, "folds": None, "final_fit": None}

PRESETS = {
    preset.name: preset
    for preset in (
        _preset(
            "auto",
            "Adds varied base models for as long as they help and the time limit allows.",
            **_ADAPTIVE,
        ),
        _preset("fast", "A few quick base models, for a first look.", **_ADAPTIVE),
        _preset(
            "chen2017",
            "Chen, Tang and Min (2017): four classic base models, combined on a 30% holdout.",
            members=[
                _member("svm", gamma="auto"),
                _member("naive_bayes"),
                _member("decision_tree", criterion="entropy"),
                _member("knn"),
            ],
            scheme="holdout",
            final_fit="average_folds",
        ),
        _preset(
            "nair2022",
            "Nair, Gupta, Joshi and Chitre (2022): four base models, five folds, then refitted.",
            members=[
                _member("svm"),
                _member("mlp", hidden_layer_sizes=[1000], alpha=0.1),
                _member("random_forest", n_estimators=500, max_depth=10, min_samples_leaf=0.005),
                _member("knn"),
            ],
        ),
    )
}


def was_searched(recipe: Recipe) -> bool:
    """Return whether a search chose the members of a resolved recipe by their scores."""
    preset = PRESETS.get(recipe.preset or "")
    return bool(preset and preset.adapts_to_time_limit)


def has_a_protocol(recipe: Recipe) -> bool:
    """Return whether the recipe is a paper's, whose folds are part of what was published."""
    return recipe.preset in PRESETS and not was_searched(recipe)
