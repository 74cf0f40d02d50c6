"""Foldstack as scikit-learn estimators."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from foldstack.arrays import Mask, Matrix, Vector
from foldstack.data.parsing.values import canonical, cell_text, tidy
from foldstack.data.readers.frames import as_arrow, is_frame
from foldstack.errors import InvalidInput
from foldstack.interface.training import train
from foldstack.model.table_scoring import WARNINGS
from foldstack.tasks.functions import MetricFunction

__all__ = ["FoldstackClassifier", "FoldstackRegressor"]


class _Column(NamedTuple):
    name: str
    values: Any
    """The values of the rows that have one."""
    known: Mask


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
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.multi_output = True
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = True
        return tags

    def _checked(self, X: Any, y: Any, dtype: Any) -> tuple[pa.Table, list[_Column]]:
        """Return the table, and each target. Only one of several may have missing values."""
        if y is None:
            raise ValueError("Fitting requires y to be passed, but the target y is None.")
        table, y = self._table(X, reset=True), y.toarray() if issparse(y) else y
        if not isinstance(y, pd.DataFrame | pd.Series):
            y = np.asarray(y)
        if y.ndim == 2 and y.shape[1] > 1:
            frame = (
                pd.DataFrame(y) if isinstance(y, pd.DataFrame) else pd.DataFrame(y).add_prefix("y")
            )
            columns = [
                (tidy(str(name)) or "y", own.dropna().infer_objects(), own.notna())
                for name, own in frame.items()
            ]
        else:
            columns = [(str(getattr(y, "name", None) or "y"), y, np.ones(len(y), bool))]
        check_consistent_length(table, y)
        targets = []
        for name, own, known in columns:
            # scikit-learn would turn pandas' nullable types into floats.
            own = column_or_1d(own.to_numpy() if isinstance(own, pd.Series) else own, warn=True)
            # It expects its own words in the refusal of a single sample.
            own = check_array(
                own, dtype=dtype, ensure_2d=False, ensure_min_samples=2, input_name="y"
            )
            targets.append(_Column(name, own, np.asarray(known)))
        return table, targets

    def _train(
        self, table: pa.Table, targets: list[_Column], sample_weight: Any, **options: Any
    ) -> None:
        options = {name: v for name, v in (self.get_params() | options).items() if v is not None}
        options |= {"progress": bool(options.pop("verbose")), "seed": _seed(self.random_state)}
        options.pop("random_state", None)
        names = []
        for name, values, known in targets:
            table, name = _with_column(
                table, name, pa.array(values).take(pa.array(known.cumsum() - 1, mask=~known))
            )
            names.append(name)
        target = names if options.pop("several", len(names) > 1) else names[0]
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

    @property
    def _prefixes(self) -> list[str]:
        """The text before the names of each target's columns of answers."""
        return [f"{part.name}." for part in self.model_._predictor.target.parts] or [""]

    def _joined(self, by_target: list[Any]) -> Any:
        return np.stack(by_target, axis=1) if self._prefixes != [""] else by_target[0]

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
            y: The class of each row, or a column of classes for each of several targets.
            sample_weight: How much each row counts. By default all count alike.
        """
        (table, targets), every = self._checked(X, y, None), []
        options: dict[str, Any] = {"task": "classification"}
        for at, target in enumerate(targets):
            check_classification_targets(target.values)
            classes, codes = np.unique(target.values, return_inverse=True)
            labels = _as_labels(classes)
            if callable(self.metric):
                originals = dict(zip(map(canonical, labels), classes.tolist(), strict=True))
                options["metric"] = MetricFunction.of(self.metric, originals)
            if self.positive_class in classes.tolist():
                options["positive_class"] = labels[classes.tolist().index(self.positive_class)]
            targets[at] = target._replace(values=pa.array(labels).take(codes))
            every.append(classes)
        # In a fold of cross-validation, a rare tag's column may have one class.
        varying = [each for each, own in zip(targets, every, strict=True) if len(own) > 1]
        self._train(table, varying or targets, sample_weight, several=len(every) > 1, **options)
        self.classes_ = every if len(every) > 1 else every[0]
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the predicted class of each row, in the type that `y` had.

        Args:
            X: The features, with the same columns as in `fit`.
        """
        return self._joined([labels for labels, _ in self._by_target(X)])

    def predict_proba(self, X: Any) -> Any:
        """Return each row's probabilities, with the columns in the order of `classes_`.

        With several targets, this and `classes_` are lists with an array for each.

        Args:
            X: The features, with the same columns as in `fit`.
        """
        found = [chances for _, chances in self._by_target(X)]
        return found if self._prefixes != [""] else found[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows in which every known target is predicted correctly.

        Args:
            X: The features, with the same columns as in `fit`.
            y: The true classes, as in `fit`.
            sample_weight: How much each row counts. By default all count alike.
        """
        if not isinstance(getattr(self, "classes_", None), list):
            return super().score(X, y, sample_weight)
        predicted, actual = [labels for labels, _ in self._by_target(X)], _as_frame(y)
        right = [own.isna() | (own == predicted[at]) for at, (_, own) in enumerate(actual.items())]
        weights = actual.notna().any(axis=1).to_numpy() * _or_one(sample_weight)
        return float(np.average(np.all(right, axis=0), weights=weights))

    def _by_target(self, X: Any) -> Iterator[tuple[NDArray[Any], Matrix]]:
        """Yield each target's predicted classes and probabilities."""
        answers = self._answers(X)
        parts = zip(self._prefixes, self.model_._predictor.target.parts_or_whole, strict=True)
        for classes in self.classes_ if isinstance(self.classes_, list) else [self.classes_]:
            if len(classes) == 1:
                yield classes.repeat(len(answers)), np.ones((len(answers), 1))
                continue
            prefix, part = next(parts)
            spelling = {canonical(label): label for label in part.target.class_names}
            labels = [spelling[canonical(label)] for label in _as_labels(classes)]
            yield (
                classes[pd.Index(labels).get_indexer(answers[f"{prefix}label"])],
                answers[[f"{prefix}probability_{label}" for label in labels]].to_numpy(copy=True),
            )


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
            y: The number to predict for each row, or a column for each of several targets.
            sample_weight: How much each row counts. By default all count alike.
        """
        self._train(*self._checked(X, y, np.float64), sample_weight, task="regression")
        return self

    def predict(self, X: Any) -> Vector:
        """Return the predicted value of each row.

        Args:
            X: The features, with the same columns as in `fit`.
        """
        answers = self._answers(X)
        return self._joined(
            [answers[f"{each}value"].to_numpy(copy=True) for each in self._prefixes]
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the targets. Each is scored on the rows that have it.

        Args:
            X: The features, with the same columns as in `fit`.
            y: The true numbers, as in `fit`.
            sample_weight: How much each row counts. By default all count alike.
        """
        if (predicted := self.predict(X)).ndim == 1:
            return r2_score(y, predicted, sample_weight=sample_weight)
        weights = np.ones(len(predicted)) * _or_one(sample_weight)
        scores = [
            r2_score(actual[known], own[known], sample_weight=weights[known])
            for actual, own in zip(_as_frame(y).to_numpy(float).T, predicted.T, strict=True)
            if (known := ~np.isnan(actual)).any()
        ]
        return float(np.mean(scores))

    def predict_interval(self, X: Any, coverage: float | None = None) -> Matrix:
        """Return the low and the high end of each row's prediction interval.

        With several targets, the shape is (row, target, end).

        Args:
            X: The features, with the same columns as in `fit`.
            coverage: The share of true values that the intervals should hold. The default is 0.9.
        """
        answers = self._answers(X, coverage)
        ends = ([f"{each}low", f"{each}high"] for each in self._prefixes)
        return self._joined([answers[each].to_numpy(copy=True) for each in ends])


def _as_frame(y: Any) -> pd.DataFrame:
    return pd.DataFrame(y.toarray() if issparse(y) else y)


def _or_one(sample_weight: Any) -> Vector:
    return np.asarray(1 if sample_weight is None else sample_weight, float)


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
