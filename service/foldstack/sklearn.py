"""Foldstack as scikit-learn estimators."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from foldstack.arrays import Matrix, Vector
from foldstack.data.parsing.values import canonical, cell_text, tidy
from foldstack.data.readers.frames import as_arrow, is_frame
from foldstack.errors import InvalidInput
from foldstack.interface.training import train
from foldstack.model.table_scoring import WARNINGS
from foldstack.tasks.functions import MetricFunction

__all__ = ["FoldstackClassifier", "FoldstackRegressor"]


@dataclass(eq=False, repr=False)
class _Stack(BaseEstimator):  # type: ignore[misc]
    preset: str | None = None
    _: KW_ONLY
    time_limit: float | None = None
    metric: str | Callable[..., float] | None = None
    recipe: dict[str, Any] | None = None
    ignore: list[str] | None = None
    column_kinds: dict[str, str] | None = None
    group_column: str | None = None
    time_column: str | None = None
    validation: str | None = None
    monotone: dict[str, str] | None = None
    protected: list[str] | None = None
    random_state: Any = 0
    verbose: bool = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _checked(self, X: Any, y: Any, dtype: Any) -> tuple[pa.Table, str, NDArray[Any]]:
        """Return the table, and the target's name and values."""
        if y is None:
            raise ValueError("Fitting requires y to be passed, but the target y is None.")
        table, target = self._table(X, reset=True), str(getattr(y, "name", None) or "y")
        if isinstance(y, pd.Series):  # scikit-learn would turn pandas' nullable types into floats.
            y = y.to_numpy()
        y = column_or_1d(y, warn=True)
        # scikit-learn expects its own words in the refusal of a single sample.
        y = check_array(y, dtype=dtype, ensure_2d=False, ensure_min_samples=2, input_name="y")
        check_consistent_length(table, y)
        return table, target, y

    def _train(
        self, table: pa.Table, target: str, values: pa.Array, sample_weight: Any, **options: Any
    ) -> None:
        options = {name: v for name, v in (self.get_params() | options).items() if v is not None}
        options |= {"progress": bool(options.pop("verbose")), "seed": _seed(self.random_state)}
        options.pop("random_state", None)
        table, target = _with_column(table, target, values)
        if sample_weight is not None:
            if isinstance(sample_weight, Real):
                sample_weight = np.full(len(table), sample_weight)
            weights = check_array(
                sample_weight, dtype=np.float64, ensure_2d=False, input_name="sample_weight"
            )
            check_consistent_length(table, weights := column_or_1d(weights))
            table, options["weight_column"] = _with_column(
                table, "sample_weight", pa.array(weights)
            )
        try:
            self.model_ = train(table, target, **options)
        except InvalidInput as error:
            raise ValueError(str(error)) from None
        for notice in self.model_.info.warnings:
            warnings.warn(notice.message, UserWarning, stacklevel=3)

    def _answers(self, X: Any, coverage: float | None = None) -> pd.DataFrame:
        check_is_fitted(self, "model_")
        try:
            answers = self.model_.predict(self._table(X, reset=False), coverage=coverage)
        except InvalidInput as error:
            raise ValueError(str(error)) from None
        if len(noted := answers[WARNINGS][answers[WARNINGS] != ""]):
            message = f"{len(noted)} of the rows had a warning. The first is: {noted.iloc[0]}"
            warnings.warn(message, UserWarning, stacklevel=3)
        return answers

    def _table(self, X: Any, reset: bool) -> pa.Table:
        """Give the columns the names that they had in `fit`, since here they count by position."""
        if not is_frame(X):
            # A list is not left to NumPy, which would turn numbers into text if any cell is text.
            cells = np.array(X, object) if isinstance(X, list) else X
            X = pd.DataFrame(check_array(cells, dtype=None, ensure_all_finite=False))
        validate_data(self, X, reset=reset, skip_check_array=True)
        unnamed = [f"x{position}" for position in range(self.n_features_in_)]
        as_text = not reset and self.model_._predictor.spec.reads_periods_as_text
        return as_arrow(X, as_text).rename_columns(
            list(getattr(self, "feature_names_in_", unnamed))
        )


@dataclass(eq=False, repr=False)
class FoldstackClassifier(ClassifierMixin, _Stack):  # type: ignore[misc]
    """A stacked classifier. X may hold text, dates and missing values.

    After `fit`, `model_` is the `foldstack.Model`, which can be saved and served. The columns of
    an array are named x0, x1 and so on in it.

    Args:
        preset, time_limit, metric, recipe: What to train, as in `foldstack.train`.
        ignore, column_kinds: How to use the columns, as in `foldstack.train`.
        group_column, time_column, validation: How to split the rows, as in `foldstack.train`.
        monotone, protected: What the model must keep to, as in `foldstack.train`.
        decision, positive_class: When to predict which of two classes, as in `foldstack.train`.
        random_state: The random seed.
        verbose: Whether to show progress on standard error.

    Examples:
        >>> from foldstack.sklearn import FoldstackClassifier
        >>> X, y = churn.drop(columns="churned"), churn.churned
        >>> FoldstackClassifier("fast", time_limit=2).fit(X, y).predict_proba(X[:3]).shape
        (3, 2)
    """

    decision: dict[str, float] | None = field(default=None, kw_only=True)
    positive_class: Any = field(default=None, kw_only=True)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model, and return the estimator.

        Args:
            X: The features, as an array or a frame.
            y: The class of each row.
            sample_weight: How much each row counts. By default all count alike.
        """
        table, target, y = self._checked(X, y, None)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        labels, options = _as_labels(classes), dict[str, Any](task="classification")
        if callable(self.metric):
            originals = dict(zip(map(canonical, labels), classes.tolist(), strict=True))
            options["metric"] = MetricFunction.of(self.metric, originals)
        if self.positive_class in classes.tolist():
            options["positive_class"] = labels[classes.tolist().index(self.positive_class)]
        self._train(table, target, pa.array(labels).take(codes), sample_weight, **options)
        spelling = {canonical(label): label for label in self.model_.info.classes or []}
        self._labels = [spelling[canonical(label)] for label in labels]
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the predicted class of each row, in the type that `y` had.

        Args:
            X: The features, with the same columns as in `fit`.
        """
        labels = self._answers(X)["label"]
        return self.classes_[pd.Index(self._labels).get_indexer(labels)]

    def predict_proba(self, X: Any) -> Matrix:
        """Return each row's probabilities, with the columns in the order of `classes_`.

        Args:
            X: The features, with the same columns as in `fit`.
        """
        answers = self._answers(X)
        return answers[[f"probability_{label}" for label in self._labels]].to_numpy(copy=True)


class FoldstackRegressor(RegressorMixin, _Stack):  # type: ignore[misc]
    """A stacked regressor with prediction intervals. X may hold text, dates and missing values.

    After `fit`, `model_` is the `foldstack.Model`, which can be saved and served.

    Args:
        preset, time_limit, metric, recipe: What to train, as in `foldstack.train`.
        ignore, column_kinds: How to use the columns, as in `foldstack.train`.
        group_column, time_column, validation: How to split the rows, as in `foldstack.train`.
        monotone, protected: What the model must keep to, as in `foldstack.train`.
        random_state: The random seed.
        verbose: Whether to show progress on standard error.

    Examples:
        >>> from foldstack.sklearn import FoldstackRegressor
        >>> X, y = churn.drop(columns="months"), churn.months
        >>> FoldstackRegressor("fast", time_limit=2).fit(X, y).predict_interval(X[:3]).shape
        (3, 2)
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model, and return the estimator.

        Args:
            X: The features, as an array or a frame.
            y: The number to predict for each row.
            sample_weight: How much each row counts. By default all count alike.
        """
        table, target, y = self._checked(X, y, np.float64)
        self._train(table, target, pa.array(y), sample_weight, task="regression")
        return self

    def predict(self, X: Any) -> Vector:
        """Return the predicted value of each row.

        Args:
            X: The features, with the same columns as in `fit`.
        """
        return self._answers(X)["value"].to_numpy(copy=True)

    def predict_interval(self, X: Any, coverage: float | None = None) -> Matrix:
        """Return the low and the high end of each row's prediction interval.

        Args:
            X: The features, with the same columns as in `fit`.
            coverage: The share of true values that the intervals should hold. The default is 0.9.
        """
        return self._answers(X, coverage)[["low", "high"]].to_numpy(copy=True)


def _with_column(table: pa.Table, name: str, values: pa.Array) -> tuple[pa.Table, str]:
    while tidy(name).casefold() in {tidy(each).casefold() for each in table.column_names}:
        name += "_"
    return table.append_column(name, values), name


def _as_labels(classes: NDArray[Any]) -> list[str]:
    """Spell each class as text, unless Foldstack would take two for one, or one for missing."""
    labels = [cell_text(each) for each in classes.tolist()]
    are_distinct = len({canonical(label) for label in labels} - {""}) == len(labels)
    return labels if are_distinct else [f"class_{position}" for position in range(len(labels))]


def _seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state) % 2**31
    return int(check_random_state(random_state).randint(2**31))
