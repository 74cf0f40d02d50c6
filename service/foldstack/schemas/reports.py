from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, WithJsonSchema

from foldstack.schemas.base import Notice, Page, Rows, Shape, Sparse
from foldstack.schemas.decisions import DecisionRule
from foldstack.schemas.related import RelatedForm, StoredTables

ReportKind = Literal["training", "evaluation", "comparison"]
EntryKind = Literal["stack", "member", "vote", "baseline", "no_skill"]
ExpectedRows = Literal["later", "new_groups", "known_groups", "similar"]
# Java's generator writes code that does not compile for a map of an enumeration.
Direction = Annotated[
    Literal["increasing", "decreasing"],
    WithJsonSchema({"type": "string", "pattern": "^(increasing|decreasing)$"}),
]
MOST_SEGMENT_COLUMNS = MOST_PROTECTED_COLUMNS = 10
NO_SKILL, RECENT_AVERAGE, NAIVE = "no_skill", "recent_average", "last_value"


class EvaluateRequest(StoredTables):
    models: list[str] = Field(min_length=1, max_length=20)
    dataset_id: str | None = None
    rows: Rows | None = None
    """The labelled table itself, in place of `dataset_id`."""
    by: list[str] = Field([], max_length=MOST_SEGMENT_COLUMNS)
    """Columns to break the scores down by."""
    protected: list[str] = Field([], max_length=MOST_PROTECTED_COLUMNS)
    """Columns to compare groups by, beside those that the models were trained with."""
    metric: str | None = None
    """The metric that names the winner. The default is the one that all the models were trained
    for or, if they differ, log loss for classification and RMSE for regression."""


class EvaluateForm(RelatedForm):
    models: list[str] = Field(min_length=1, max_length=20)
    by: list[str] = Field([], max_length=MOST_SEGMENT_COLUMNS)
    protected: list[str] = Field([], max_length=MOST_PROTECTED_COLUMNS)
    metric: str | None = None


class Interval(Shape):
    """A 95% interval."""

    low: float
    high: float


class Score(Shape):
    """A score with its 95% interval, where that is known."""

    value: float
    low: float | None = None
    high: float | None = None


class Validation(Shape):
    """How the rows were split between fitting and scoring."""

    time_column: str | None = None
    """Each row was scored by a fit on earlier rows, in the order of this column."""
    group_column: str | None = None
    """Rows with the same value in this column were kept in the same fold."""
    inferred: bool = False
    """Whether training found the time or the group column by itself."""
    reason: str = ""


class Expectation(Shape):
    """The scores to expect on one kind of new rows."""

    rows: ExpectedRows
    metrics: dict[str, Score]


class ClassScores(Shape):
    label: str
    support: int
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    roc_auc: float | None = None


class Curve(Shape):
    kind: str
    """`roc`, `precision_recall`, `gain` or `calibration`, for regression `actual`, `residuals`
    or `coverage`, and for forecasting `mase_by_step` or `coverage_by_step`."""
    label: str
    """The class that is set against the rest. Empty for regression."""
    x: list[float]
    y: list[float]
    thresholds: list[float] = []
    """The threshold that gives each point. A calibration curve has none."""


class ThresholdScores(Shape):
    """The outcome of predicting the positive class above a threshold.

    If the report has a `weight_column`, the counts are sums of weights, not numbers of rows.
    """

    threshold: float
    in_use: bool
    share: float
    """The share of the rows whose probability is above the threshold."""
    true_positives: float
    false_positives: float
    false_negatives: float
    recall: float
    precision: float | None = None
    lift: float | None = None
    """The precision divided by that of choosing rows at random."""
    cost: float | None = None
    """The total cost of the mistakes, if the model's decision gives costs."""


class Entry(Shape):
    """The scores of a model (`stack`), a base model (`member`), their vote, or a baseline."""

    id: str
    model_id: str | None = None
    name: str
    kind: EntryKind
    metrics: dict[str, float | None]
    intervals: dict[str, Interval] = {}
    threshold: float | None = None
    """The threshold that its labels were predicted with. If null, the likeliest class won."""
    class_weights: list[float] | None = None
    """With more than two classes, the factors on the probabilities when its labels were chosen."""
    decision: DecisionRule | None = None
    threshold_table: list[ThresholdScores] = []
    """This is filled for a model with two classes."""
    confusion_matrix: list[list[int]] = []
    """A row for each true class and a column for each predicted one, in the order of `classes`."""
    per_class: list[ClassScores] = []
    """The scores of each class, or of each tag."""
    curves: list[Curve] = []
    weight: float | None = None
    """A base model's share of the influence on its stack."""
    error_correlation: dict[str, float | None] = {}
    """For a base model, the correlation of its mistakes with those of each other one."""
    fold_scores: dict[str, list[float | None]] = {}
    """In a cross-validated report: each metric in each fold."""


class Comparison(Shape):
    a: str
    b: str
    metric: str
    difference: float
    """The metric of `a` minus that of `b`. For one that is best at some value, such as `bias`,
    these are their distances from it."""
    interval: Interval | None = None
    test: str
    """`mcnemar`, `paired_bootstrap` or `corrected_t`."""
    statistic: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    """After Holm's adjustment for all the comparisons in the report."""
    significant: bool = False
    uncorrected_statistic: float | None = None
    uncorrected_p_value: float | None = None
    """In a cross-validated report: the plain paired t-test, which overstates significance."""
    note: str | None = None
    """Why the test could not be made in the usual way."""

    @property
    def as_verdict(self) -> str:
        """How sure it is that `a` is the best model of a segment, in a few words."""
        if not self.difference:
            return "tied for best"
        return "clearly best" if self.significant else "best, could be chance"


class Segment(Shape):
    """One model's scores on the rows that share a value."""

    column: str
    value: str
    """Empty for the rows that have none. It may be a range, or stand for all the rarer values."""
    model_id: str
    row_count: int
    small: bool
    """Whether it has too few rows, or too few of one class, for the scores to say much."""
    metrics: dict[str, float | None]
    intervals: dict[str, Interval]
    best: bool = False
    """Whether no other model does better here on the report's `metric`. It is false for a single
    model, and for all if one was trained on some of the rows."""
    lead: Comparison | None = None
    """For the best model, its test against the next best. A `difference` of 0 is a tie, and a
    lead that is not `significant` could be chance. `p_adjusted` allows for all the segments."""


class MonotoneCost(Shape):
    """The model against one that was trained without constraints, on the same folds."""

    metric: str
    constrained: float
    unconstrained: float
    interval: Interval | None = None
    """The interval of `constrained` minus `unconstrained`."""
    significant: bool = False


class Group(Sparse):
    """How the model treats the rows that share a value in a protected column.

    A measure is absent if it does not suit the task, or if the group has no rows for it.
    """

    omitted = (
        *("selection_rate", "base_rate", "recall", "false_positive_rate", "precision"),
        *("error_rate", "mean_prediction", "mean_actual", "mae", "coverage", "bias"),
    )

    value: str
    """Empty for the rows that have none. It may be a range, or stand for all the rarer values."""
    row_count: int
    labelled_count: int
    small: bool
    """Whether it has too few rows for anything but a huge disparity to show."""
    selection_rate: float | None = None
    """The share of its rows that are predicted as the `label`."""
    base_rate: float | None = None
    """The share of its rows that really are."""
    recall: float | None = None
    false_positive_rate: float | None = None
    precision: float | None = None
    error_rate: float | None = None
    mean_prediction: float | None = None
    mean_actual: float | None = None
    mae: float | None = None
    coverage: float | None = None
    bias: float | None = None
    """The calibration: the mean probability minus `base_rate`, or the mean prediction's error."""
    intervals: dict[str, Interval] = {}
    ratios: dict[str, Score] = {}
    """Each measure divided by that of the `reference` group."""


class Proxy(Shape):
    """A feature that stands in for a protected column."""

    column: str
    value: str
    """The group that it tells from the rest best."""
    roc_auc: float


class Fairness(Shape):
    """One model's groups in one protected column. These are measurements, and no verdict."""

    column: str
    model_id: str
    label: str | None = None
    """The class that counts as selected. Null for regression."""
    reference: str
    """The largest group."""
    groups: list[Group]
    ratios: dict[str, Score]
    """Each measure's lowest value over all groups, divided by its highest."""
    disparities: list[str]
    """A sentence for each measure that differs between two groups, widely and beyond chance."""
    proxies: list[Proxy]


class ReportSummary(Shape):
    id: str
    kind: ReportKind
    created_at: datetime
    target: str
    row_count: int
    summary: str
    model_ids: list[str] = []
    file_name: str | None = None
    """The name of the table that was scored, if it came as a file."""


class CustomMetric(Shape):
    """All that is kept of a Python function that was given as the `metric`."""

    name: str = Field(pattern=r"^\w{1,80}$")
    lower_is_better: bool
    scores_labels: bool
    """Whether it takes predicted labels, rather than probabilities or amounts."""
    is_degenerate: bool
    """Whether a useless model can score well on it."""
    stand_in: str
    """The built-in metric that takes its place wherever the function is absent."""


class Report(ReportSummary, Sparse):
    omitted = ("classes", "custom_metric", "monotone_cost", "targets")

    task: str
    metric: str | None = None
    """The metric that the summary and the segments' winners go by. Older reports have none."""
    custom_metric: CustomMetric | None = None
    """Present if the entries were also scored by a Python function."""
    classes: list[str] | None = None
    """Absent for regression."""
    positive_class: str | None = None
    entries: list[Entry]
    comparisons: list[Comparison]
    segments: list[Segment] = []
    fairness: list[Fairness] = []
    monotone_cost: MonotoneCost | None = None
    """Present in the training report of a model with `monotone` constraints."""
    weight_column: str | None = None
    importance: dict[str, float] = {}
    """In a training report, each column's share of the influence on the predictions."""
    validation: Validation | None = None
    """How the rows were split, in a training report or a comparison."""
    expected: list[Expectation] = []
    """In a training report, the scores to expect on each kind of new rows."""
    targets: dict[str, "Report"] | None = None
    """With several targets, a whole report on each, over the rows that have it."""
    warnings: list[Notice]

    def with_its_targets(self) -> list["Report"]:
        return [self, *(self.targets or {}).values()]


class ReportPage(Page):
    items: list[ReportSummary]
