from typing import Annotated, Literal

from pydantic import Field

from foldstack.schemas.base import Document, Name, Request, Shape

_MOST_FOLDS, _MOST_REPEATS, _MOST_HEADS = 20, 5, 1000


class Estimator(Request):
    """An algorithm with its parameters."""

    algorithm: str
    """One of those that `GET /algorithms` lists."""
    params: Document = {}


class Member(Estimator):
    name: Name | None = None
    """Unique in the stack. The algorithm's name by default."""
    preprocessing: str | None = None
    """How columns become features. By default, what suits the algorithm."""
    generate_features: bool = False
    """Search for ratios and other features of two columns, and add those that help as columns."""
    base: Estimator | None = None
    """The inner learner of `bagging` or `adaboost`."""
    expand: bool = False
    """Make each tree of a forest a member of its own."""
    max_rows: int | None = Field(None, ge=10)
    """Fit on a sample of at most this many rows."""
    rounds: list[Annotated[int, Field(ge=1, le=20_000)]] | None = Field(
        None, min_length=1, max_length=_MOST_FOLDS * _MOST_REPEATS * _MOST_HEADS
    )
    """Where early stopping ended in each fold. If a request sets it, it replaces early stopping.
    Where several targets stop apart, each fold has a number for each."""
    served_folds: list[Annotated[int, Field(ge=0, lt=_MOST_FOLDS * _MOST_REPEATS)]] | None = Field(
        None, min_length=1, max_length=_MOST_FOLDS * _MOST_REPEATS
    )
    """With `average_folds`, the folds whose models are served, counted from 0. By default all."""


class Layer(Request):
    members: list[Member] = Field(min_length=1)


class Recipe(Request):
    """What to fit. Fields that are left out come from the preset."""

    preset: str | None = None
    """One of those that `GET /presets` lists. `auto` unless `members` are given."""
    members: list[Member] | None = Field(None, min_length=1)
    known_members: list[Member] | None = Field(None, min_length=1)
    """The members for rows of a known group or of the training period. By default `members`."""
    layers: list[Layer] | None = Field(None, max_length=4)
    """Further levels between the members and the combiner."""
    combiner: Estimator | None = None
    member_output: Literal["probabilities", "labels"] | None = None
    scheme: Literal["kfold", "holdout"] | None = None
    folds: int | None = Field(None, ge=2, le=_MOST_FOLDS)
    repeats: int | None = Field(None, ge=1, le=_MOST_REPEATS)
    """How often the rows are split anew into `folds`. Rows in time order are split once."""
    holdout_share: float | None = Field(None, ge=0.05, le=0.9)
    final_fit: Literal["refit", "average_folds"] | None = None
    """Serve each member refitted on all rows, or the mean of its fold models."""
    passthrough: bool | None = None
    """Give the levels above the members the table's columns too."""


class Algorithm(Shape):
    name: str
    description: str
    roles: list[str]
    """Its possible roles in a recipe: `member`, `combiner` or `base`."""
    tasks: list[str] = []
    preprocessing: str
    """Its default preprocessing."""
    params: Document
    """The JSON Schema of each parameter, with its default and bounds."""


class AlgorithmPage(Shape):
    items: list[Algorithm]


class Preset(Shape):
    name: str
    description: str
    adapts_to_time_limit: bool
    recipe: Recipe


class PresetPage(Shape):
    items: list[Preset]


class TaskInfo(Shape):
    name: str
    metrics: dict[str, str]
    """Each metric's name, and its heading in a table."""
    headlines: list[str]
    """The metrics that every report tests. The first is the default `metric`."""
    objectives: list[str]
    """The metrics that a request may choose as its `metric`."""
    lower_is_better: list[str]
    """The metrics that are losses or errors."""
    best_at: dict[str, float]
    """The metrics that are best at some value, such as `bias` at 0."""
    degenerate: list[str]
    """The metrics on which a useless model can score well, such as `recall`."""


class TaskPage(Shape):
    items: list[TaskInfo]
