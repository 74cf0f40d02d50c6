"""A caller's function or scikit-learn scorer as a metric."""

import inspect
import math
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from foldstack.arrays import Choices, Matrix, Vector
from foldstack.data.parsing.values import canonical
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.schemas.reports import CustomMetric
from foldstack.tasks import probes, target_type, task_names
from foldstack.tasks.metrics import Answered, Metric, Truth
from foldstack.tasks.target import Target

# Each resample costs a call. This many give a standard error to within about a tenth.
_MOST_DRAWS = 50
_LONGEST_NAME = 64


@dataclass
class MetricFunction:
    function: Callable[..., Any]
    """It is a scorer, or takes `y_true` and `y_pred`."""
    originals: dict[str, Any] | None = None
    """The label that the function expects for each class, if that is not the table's."""
    known_as: CustomMetric | None = None
    """What training found out about it, so that it need not be probed again."""
    _last_fault: str = field(default="", init=False)

    @classmethod
    def of(cls, metric: Any, originals: dict[str, Any] | None = None) -> "MetricFunction":
        return metric if isinstance(metric, cls) else cls(metric, originals)

    def __call__(self, *values: Any, **options: Any) -> Any:
        return self._plain(*values, **getattr(self.function, "_kwargs", {}) | options)

    @property
    def _plain(self) -> Callable[..., Any]:
        # A scorer has no public way to tell its function, its sign or its response method.
        return getattr(self.function, "_score_func", self.function)

    @property
    def definition(self) -> Any:
        """The function as it was written, without a scorer or `partial` around it."""
        return self._plain.func if isinstance(self._plain, partial) else self._plain

    @property
    def name(self) -> str:
        own = getattr(self.definition, "__name__", type(self.definition).__name__)
        own = "custom" if own == "<lambda>" else re.sub(r"\W", "_", own)[:_LONGEST_NAME]
        is_taken = any(own in target_type(task).metrics for task in task_names())
        return f"custom_{own}" if is_taken else own

    @property
    def sign(self) -> int | None:
        return getattr(self.function, "_sign", None)

    @property
    def parameters(self) -> dict[str, Any]:
        """The function's parameters, each with the value that it has unless another is given."""
        try:
            found = inspect.signature(self._plain).parameters
        except (TypeError, ValueError):  # A compiled function may have no signature.
            return {}
        defaults = {name: each.default for name, each in found.items()}
        return defaults | getattr(self.function, "_kwargs", {})

    @property
    def methods(self) -> list[str]:
        """The estimator's methods whose results it can score, in the order of its preference."""
        if asked := getattr(self.function, "_response_method", None):
            return [asked] if isinstance(asked, str) else list(asked)
        # In scikit-learn 1.7, only `log_loss` calls its probabilities `y_pred`.
        hints = "".join(list(self.parameters)[1:2]), getattr(self.definition, "__name__", "")
        wants_scores = re.search("prob|score", hints[0]) or hints[1] == "log_loss"
        return ["predict_proba", "predict"] if wants_scores else ["predict"]

    def require_the_convention(self, positive: Any, last: Any) -> None:
        """Refuse it unless it is known to expect the last label's probability, as scorers do."""
        if self.sign or str(getattr(self.definition, "__module__", "")).startswith("sklearn."):
            return
        raise InvalidInput.at(
            "/metric",
            f"The metric {quoted(self.name)} gets the probability of one class, and does not say "
            f"which. The positive class is {positive!r}, but scikit-learn's functions expect "
            f"{last!r}. Give the function a `pos_label` parameter, with the label that it expects "
            "as its default.",
        )

    def failure(self, subject: str) -> InvalidInput:
        return InvalidInput.at(
            "/metric",
            f"The metric {quoted(self.name)} {self._last_fault or 'gave no number'} on {subject}. "
            "It must take `y_true` and `y_pred`, and return one finite number. If it needs "
            "probabilities, give a scorer with `response_method` set to `predict_proba`. If it is "
            "for another task, set `task`.",
        )

    def score(self, *values: Any, **options: Any) -> float:
        """Return the function's value, or NaN if it has none, as it may for a resample."""
        try:
            with warnings.catch_warnings(action="ignore"):
                value = float(self(*values, **options))
        except Exception as error:
            self._last_fault = f"failed ({type(error).__name__}: {str(error)[:300].rstrip('.')})"
            return math.nan
        if not math.isfinite(value):
            self._last_fault = f"returned {value}"
            return math.nan
        return value


class _Scoring:
    """Computes a function on one target's answers, which it gets as a scorer would give them."""

    def __init__(self, function: MetricFunction, target: Target) -> None:
        self._function, self._options = function, dict[str, Any]()
        self.takes_weights = "sample_weight" in function.parameters
        offered = ["predict", "predict_proba"] if target.class_names else ["predict"]
        if not (methods := [each for each in function.methods if each in offered]):
            raise InvalidInput.at(
                "/metric",
                f"The metric {quoted(function.name)} scores {listed(function.methods)}, and a "
                f"model for {target.task} has only {listed(offered)}. Give the scorer another "
                "`response_method`.",
            )
        self.takes_probabilities = methods[0] == "predict_proba"
        labels = target.original_labels
        if function.originals:
            labels = [function.originals[canonical(each)] for each in target.class_names]
        self._labels = np.array(labels)
        self._columns: Any = np.argsort(self._labels)
        if len(labels) == 2:
            positive = labels[target.class_names.index(target.described()["positive_class"])]
            asked, last = self._positive_label(labels, positive), labels[self._columns[-1]]
            if self.takes_probabilities and asked not in labels and positive != last:
                function.require_the_convention(positive, last)
            self._columns = labels.index(asked if asked in labels else last)

    def _positive_label(self, labels: list[Any], positive: Any) -> Any:
        """Return its `pos_label`. A default that is no label gives way to the positive class."""
        asked = self._function.parameters.get("pos_label", inspect.Parameter.empty)
        is_chosen = "pos_label" in getattr(self._function.function, "_kwargs", {})
        if asked in (1, None) and asked not in labels and not is_chosen:
            asked = self._options["pos_label"] = positive
        return asked

    def __call__(self, answered: Answered) -> Vector:
        truth, resamples = answered.truth, answered.resamples
        values = np.full(resamples.counts.shape[1], np.nan)
        if truth.weights is not None and not self.takes_weights:
            return values
        actual, predicted = self._arguments(truth, answered.outputs, answered.choices)
        for draw, counts in enumerate(resamples.counts.T[: 1 + _MOST_DRAWS].astype(np.int64)):
            rows = np.repeat(np.arange(len(truth)), counts[resamples.block_of_row])
            weights = {} if truth.weights is None else {"sample_weight": truth.weights[rows]}
            options = self._options | weights
            values[draw] = self._function.score(actual[rows], predicted[rows], **options)
        return values

    def _arguments(self, truth: Truth, outputs: Matrix, choices: Choices) -> tuple[Any, Any]:
        if not truth.classes:
            return truth.labels, choices[:, 0]
        predicted = outputs[:, self._columns] if self.takes_probabilities else self._labels[choices]
        return self._labels[truth.labels], predicted


def refuse_for_forecasts(function: MetricFunction | None) -> None:
    if function:
        message = "A function cannot score forecasts. Set `metric` to a name, such as `mase`."
        raise InvalidInput.at("/metric", message)


def probed(function: MetricFunction, target: Target, truth: Truth) -> Metric:
    """Make a metric of a function, and find its direction by scoring made-up answers."""
    if truth.labels.ndim > 1:
        message = "A function cannot score several targets or tags. Set `metric` to a name."
        raise InvalidInput.at("/metric", message)
    scoring = _Scoring(function, target)
    if truth.weights is not None and not scoring.takes_weights:
        raise InvalidInput.at(
            "/metric",
            f"The rows have weights, and the metric {quoted(function.name)} takes none. Give the "
            "function a `sample_weight` parameter.",
        )
    if function.known_as:
        return Metric.described_by(function.known_as, scoring)
    sample = truth.resampled()
    perfect, *flawed = (
        scoring(Answered(truth, *each, sample))[0] for each in probes.perfect_and_flawed(truth)
    )
    if np.isnan([perfect, *flawed]).any():
        raise function.failure(f"trial predictions for {target.task}")
    changes = np.where(np.isclose(flawed, perfect, 1e-9, 0), 0, np.sign(np.array(flawed) - perfect))
    scores_labels = bool(truth.classes) and not scoring.takes_probabilities
    found = CustomMetric(
        name=function.name,
        lower_is_better=_is_a_loss(function, set(changes.tolist()) - {0}),
        scores_labels=scores_labels,
        is_degenerate=scores_labels and truth.positive is not None and not changes.all(),
        stand_in="mcc" if scores_labels else truth.metrics.default.name,
    )
    metric = Metric.described_by(found, scoring)
    return metric if truth.classes else replace(metric, stand_in=probes.nearest_loss(metric, truth))


def _is_a_loss(function: MetricFunction, changes: set[float]) -> bool:
    """Tell the direction from the ways in which mistakes moved the score."""
    subject = f"The metric {quoted(function.name)}"
    if function.sign is None and len(changes) != 1:
        raise InvalidInput.at(
            "/metric",
            f"{subject} does not score perfect predictions clearly above or below wrong ones, so "
            "its direction is unknown. Wrap it in `make_scorer`, and set `greater_is_better`.",
        )
    if changes == {function.sign}:
        raise InvalidInput.at(
            "/metric",
            f"{subject} is a scorer that prefers wrong predictions to perfect ones. Set "
            f"`greater_is_better` to {function.sign == -1} in `make_scorer`.",
        )
    return changes == {1} if function.sign is None else function.sign < 0
