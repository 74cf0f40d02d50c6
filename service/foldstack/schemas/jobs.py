from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from foldstack.schemas.base import Document, Name, Notice, Page, Problem, Request, Rows, Shape
from foldstack.schemas.datasets import ReadOptions
from foldstack.schemas.decisions import DecisionRule
from foldstack.schemas.recipes import Recipe
from foldstack.schemas.related import MOST_RELATED_TABLES, RelatedSource
from foldstack.schemas.reports import MOST_PROTECTED_COLUMNS, Direction

JobKind = Literal["train", "compare"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]

LONGEST_HORIZON = 1000
ValidationMode = Literal["auto", "random"]
Baseline = Literal["best_member", "vote", "bagging", "random_forest", "adaboost"]


def _as_targets(value: object) -> object:
    names = value if isinstance(value, list | tuple) else [value]
    if not (names and all(isinstance(name, str) for name in names)):
        raise ValueError("The target must be the name of a column, or a list of such names.")
    return value


Targets = Annotated[str | list[str], BeforeValidator(_as_targets)]


class LearningRequest(Request):
    """The data to learn from, and what its columns mean."""

    target: Targets | None = None
    """The column to predict, or a list of them. Required, unless `from_model` implies it."""
    task: str | None = None
    """By default `regression` if the target is a count or an amount, `multilabel` if it holds tags,
    and `forecasting` with a `horizon`."""
    dataset_id: str | None = None
    rows: Rows | None = None
    """The table itself, in place of `dataset_id`."""
    related: list[RelatedSource] = Field([], max_length=MOST_RELATED_TABLES)
    """Tables to compute features from, such as each customer's orders."""
    ignore: list[str] = []
    column_kinds: dict[str, str] = {}
    positive_class: str | None = None
    """For two classes. The default is a label such as `yes` or `true`, or else the rarer one."""
    group_column: str | None = None
    """Rows that share a value here are never split between fitting and scoring."""
    time_column: str | None = None
    """Rows are scored only by models fitted on earlier rows."""
    validation: ValidationMode | None = None
    """`auto` (default) finds a time or group column that is not named, and `random` does not."""
    weight_column: str | None = None
    """The column of sample weights, for fitting and for scoring. It is not a feature."""
    decision: DecisionRule | None = None
    """By default the likeliest class wins, unless `metric` tunes a threshold or class weights."""
    metric: str | None = None
    """What to optimise. By default `log_loss`, `rmse` for regression, or `mase` for forecasting."""
    time_limit: float | None = Field(None, ge=1, le=604_800)
    """Seconds from the job's start to its end. 60 for `auto` and `fast`, else no limit."""
    seed: int | None = Field(None, ge=0, lt=2**31)
    """The random seed, which is 0 by default."""

    @model_validator(mode="after")
    def _names_each_table_once(self) -> Self:
        if len({each.name.casefold() for each in self.related}) < len(self.related):
            raise ValueError("Two related tables have the same name. Check `related`.")
        return self

    @property
    def target_names(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else self.target or []

    @property
    def recipes(self) -> list[Recipe]:
        raise NotImplementedError


class TrainRequest(LearningRequest):
    name: Name | None = None
    """`model` by default, or the name of `from_model`."""
    from_model: str | None = None
    """Start from this version. Data sent beside it is added to its own."""
    refit: bool | None = None
    """With `from_model`, refit its base models. By default that is done if there are new rows."""
    dataset_ids: list[str] = Field([], max_length=100)
    """Several tables to train on together."""
    description: str | None = Field(None, max_length=2000)
    recipe: Recipe = Recipe()
    monotone: dict[str, Direction] = {}
    """How the positive class's probability, or the value, must move as a column rises."""
    protected: list[str] = Field([], max_length=MOST_PROTECTED_COLUMNS)
    """Columns that are not features, and that reports compare groups by."""
    horizon: int | None = Field(None, ge=1, le=LONGEST_HORIZON)
    """Forecast the target this many steps ahead. The table has a row for each series and time."""
    series_columns: list[str] = Field([], max_length=10)
    """The columns that tell the series apart, such as the shop and the item."""
    known_ahead: list[str] = []
    """The columns whose future is known or planned. Any other is used only for the past."""
    frequency: str | None = Field(None, max_length=30)
    """The spacing of the times, such as `15min`, `h`, `D`, `B`, `W`, `M`, `Q` or `Y`. By default
    it is found."""
    gaps: Literal["missing", "zero"] | None = None
    """The target's value at a time that has no row. By default it is found."""

    @model_validator(mode="after")
    def _forecasts_with_a_horizon(self) -> Self:
        for name in ("series_columns", "known_ahead", "frequency", "gaps"):
            if getattr(self, name) and not (self.horizon or self.from_model):
                raise ValueError(f"`{name}` is only for forecasting. Set `horizon` too.")
        if self.horizon and self.related:
            raise ValueError("A forecast takes no related tables. Leave out `related`.")
        if self.horizon and isinstance(self.target, list):
            raise ValueError("A forecast has one target. Set `target` to one column.")
        if self.horizon and self.task not in (None, "forecasting"):
            raise ValueError("A `horizon` is only for forecasting. Leave `task` unset.")
        return self

    @property
    def recipes(self) -> list[Recipe]:
        return [self.recipe]


class RetrainRequest(TrainRequest):
    """A training job as it is stored. Only the service itself sets these fields."""

    alias: Name | None = None
    """The result is to be this alias's challenger."""
    learnt_until: float = 0
    """The latest event time of the logged rows that it learns from."""


class ComparedRecipe(Request):
    name: Name
    recipe: Recipe = Recipe()


class CompareRequest(LearningRequest):
    candidates: list[ComparedRecipe] = Field(min_length=1, max_length=20)
    baselines: list[Baseline] = ["best_member", "vote", "bagging", "random_forest", "adaboost"]
    folds: int = Field(5, ge=2, le=20)
    repeats: int = Field(1, ge=1, le=20)

    @property
    def recipes(self) -> list[Recipe]:
        return [candidate.recipe for candidate in self.candidates]


class Job(Shape):
    id: str
    kind: JobKind
    status: JobStatus
    progress: float
    """From 0 to 1."""
    stage: str
    attempts: int
    dataset_id: str
    name: str | None = None
    """The name of the model that it trains."""
    target: str | None = None
    """Several targets have commas between them."""
    request: Document
    """What was asked for, without the fields that are null or empty."""
    model_id: str | None = None
    report_id: str | None = None
    error: Problem | None = None
    warnings: list[Notice]
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class JobPage(Page):
    items: list[Job]


class TrainForm(ReadOptions):
    takes_related = True

    target: Annotated[str | list[str] | None, WithJsonSchema({"type": "string"})] = None
    """The column to predict. For several, repeat the field."""
    task: str | None = None
    name: str | None = None
    preset: str | None = None
    time_limit: float | None = None
    config: str | None = None
    """JSON text with any other field of TrainRequest."""

    @model_validator(mode="before")
    @classmethod
    def _point_to_config(cls, data: dict[str, object]) -> dict[str, object]:
        for name in data.keys() & TrainRequest.model_fields.keys() - cls.model_fields.keys():
            raise ValueError(
                "One field cannot be sent as a form field of its own. "
                f'Put `{name}` inside `config`, as in config={{"{name}": …}}.'
            )
        return data
