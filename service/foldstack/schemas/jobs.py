from datetime import datetime
from typing import Literal

from pydantic import Field, model_validator

from foldstack.schemas.base import Document, Name, Notice, Page, Problem, Request, Rows, Shape
from foldstack.schemas.datasets import ReadOptions
from foldstack.schemas.decisions import DecisionRule
from foldstack.schemas.recipes import Recipe

JobKind = Literal["train", "compare"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]

ValidationMode = Literal["auto", "random"]
Baseline = Literal["best_member", "vote", "bagging", "random_forest", "adaboost"]


class LearningRequest(Request):
    """The data to learn from, and what its columns mean."""

    target: str | None = None
    """The column to predict. Required, unless `from_model` implies it."""
    task: str | None = None
    """By default `regression` if the target is a count or an amount."""
    dataset_id: str | None = None
    rows: Rows | None = None
    """The table itself, in place of `dataset_id`."""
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
    """What to optimise. By default `log_loss`, or `rmse` for regression."""
    time_limit: float | None = Field(None, ge=1, le=604_800)
    """Seconds from the job's start to its end. 60 for `auto` and `fast`, else no limit."""
    seed: int | None = Field(None, ge=0, lt=2**31)
    """The random seed, which is 0 by default."""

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
    target: str | None = None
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
