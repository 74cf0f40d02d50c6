"""The public class of a trained model, which wraps a predictor."""

import io
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field

from foldstack.arrays import Encoded
from foldstack.data.parsing.values import cell_text
from foldstack.data.table import PackedTable, Table
from foldstack.interface import answers
from foldstack.interface.arguments import Related, column_names, related_data
from foldstack.interface.card import Card
from foldstack.interface.forecasts import Plot, forecast_frame, forecast_options
from foldstack.interface.report import Report
from foldstack.interface.tables import current_limits, fetched, open_table
from foldstack.model.explanations import Explainer, check_cost
from foldstack.model.export import parts_with_rows
from foldstack.model.file import read_model_file, write_model_file
from foldstack.model.lineage import Lineage
from foldstack.model.out_of_fold import backtest_batches, out_of_fold_batches
from foldstack.model.signature import signature_of
from foldstack.model.table_scoring import TableScorer, rows_to_explain
from foldstack.model.trained import Trained
from foldstack.runtime.stack import ROWS_FOR_THREADS
from foldstack.schemas import models
from foldstack.schemas.base import Document, Notice, Request, new_id, validated
from foldstack.schemas.predictions import MOST_REASONS, Coverage
from foldstack.settings import Limits
from foldstack.sources.opening import Data
from foldstack.tasks.functions import MetricFunction

if TYPE_CHECKING:
    from foldstack.model.forecasting.forecaster import Forecasted


RelatedTables = dict[str, list[PackedTable]]


class _Options(Request):
    coverage: Coverage | None
    reasons: int = Field(ge=0, le=MOST_REASONS)


class Model:
    """A trained model. Get one from `foldstack.train`, `foldstack.load` or `Client.pull`.

    It needs no server, and it can be pickled.
    """

    def __init__(
        self,
        trained: Trained,
        tables: Lineage[PackedTable] | None = None,
        index: Any = None,
        function: MetricFunction | None = None,
        related: RelatedTables | None = None,
    ) -> None:
        self._trained, self._predictor = trained, trained.predictor
        # Retraining needs the tables, and `out_of_fold` their index. A model file holds neither.
        self._tables, self._index = tables or Lineage(), index
        self._function, self._related = function, related or {}

    def _function_for(self, metric: object) -> MetricFunction | None:
        """Return the function that it was trained for in this process, if `metric` means that."""
        return self._function if metric in (None, self._predictor.spec.metric) else None

    @property
    def info(self) -> models.Model:
        """A description of the model, with the same fields as `GET /models/{ref}`.

        Among them are `expected` (the scores to expect on new rows), `validation` (how the rows
        were split), `classes`, `columns`, `importance`, `recipe` and `warnings`.
        """
        return self._predictor.spec.describe().model_copy(deep=True)

    @property
    def report(self) -> Report:
        """The report of the cross-validation in training."""
        return Report.of(self._trained.report.model_copy(deep=True))

    @property
    def leaderboard(self) -> pd.DataFrame:
        """The cross-validated scores of the stack and of its base models, best first."""
        return self.leaderboard_of(None)

    def leaderboard_of(self, target: str | None) -> pd.DataFrame:
        """Return the `leaderboard` of one of several targets.

        Args:
            target: The name of the target, or None for all of them together.

        Examples:
            >>> model.leaderboard_of("churned").equals(model.leaderboard)
            True
        """
        spec = self._predictor.spec if target is None else self._predictor.spec.of_target(target)
        entries, metric = spec.describe().leaderboard, spec.metric
        lines = [
            {"kind": e.kind, "weight": e.weight, "threshold": e.threshold, metric: None} | e.metrics
            for e in entries
        ]
        return pd.DataFrame(lines, pd.Index([e.name for e in entries], name="name"))

    @property
    def out_of_fold(self) -> pd.DataFrame:
        """The cross-validated predictions for the training rows, on the training frame's index.

        Here `label` is the true value, and `prediction` is the model's. A model that was loaded or
        unpickled does not have them. For a forecasting model these are its latest backtests.
        """
        if self._predictor.history:
            return pa.Table.from_batches(backtest_batches(self._predictor)).to_pandas()
        target = self._predictor.target.with_original_labels()
        batches = out_of_fold_batches(self._predictor.id, target, self._trained.out_of_fold)
        frame = pa.Table.from_batches(batches).to_pandas()
        return frame.set_axis(self._index[frame["row"].to_numpy() - 1])

    def predict(
        self,
        data: Data,
        *,
        related: Related = None,
        keep: Sequence[str] = (),
        strict: bool = False,
        coverage: float | None = None,
        reasons: int = 0,
        sheet: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        date_order: str | None = None,
        missing_values: Any = None,
        header_row: int | None = None,
    ) -> pd.DataFrame:
        """Predict the target for each row.

        Args:
            data: The rows: a pandas, Polars or Arrow frame, a path, an address or a `Query`.
            related: The related tables that the model was trained with, by name, as in {"orders":
                orders}. Each row sees their rows from before its own time.
            keep: The columns of `data` to copy to the result, such as an ID.
            strict: Whether a value that cannot be used raises an error instead of a warning.
            coverage: For regression, the share of true values that the prediction intervals
                should hold, which is 0.9 by default. For classification it adds `label_set`: a
                list of labels that holds the true one this often.
            reasons: How many reasons to give for each prediction. Each adds four columns, such as
                `reason_1`, `reason_1_contribution`, `reason_1_value` and `reason_1_text`.
            sheet, encoding, delimiter, decimal, thousands, date_order, missing_values, header_row:
                How to read the table, as in `foldstack.train`.

        Returns:
            A pandas frame on the index of `data`. For classification it has `label` and a
            `probability_<class>` for each class. `label` has the type of the training target, which
            for a CSV file is the type that pandas would read. For regression it has `value`, `low`
            and `high`. For tags it has the list `labels` in place of `label`. Several targets each
            have their own columns, as in `NAME.label`. The column `warnings` has each row's
            warnings. Warnings about the whole table are in `attrs["warnings"]`, and each is also
            issued as a `UserWarning`.

        Examples:
            >>> model.predict(june).columns.tolist()
            ['label', 'probability_no', 'probability_yes', 'warnings']
        """
        arguments, keep = dict(locals()), column_names(keep)
        asked = validated(_Options, {"coverage": coverage, "reasons": reasons})
        predictor = self._predictor
        target = predictor.target.covering(asked.coverage).with_original_labels()
        if answers.has_no_rows(data):
            frame = answers.no_predictions(signature_of(predictor), keep, data, **dict(asked))
            return answers.with_warnings(frame, [])
        with fetched(data, current_limits()) as source:
            with self._open(source, arguments) as table, _threads(table) as threads:
                table = predictor.table_with_features(table, strict)
                if asked.reasons:
                    check_cost(predictor, table.row_count, current_limits())
                scorer = TableScorer(predictor, target, table, keep, strict, asked.reasons)
                parts = [
                    [*map(raw.column, scorer.kept), *own] for _, raw, own in scorer.scored(threads)
                ]
            columns = dict(zip(scorer.kept + scorer.names, zip(*parts, strict=True), strict=True))
            frame = answers.predictions(columns, scorer.kept, source)
        return answers.with_warnings(frame, scorer.table_warnings())

    def explain(
        self,
        data: Data,
        *,
        related: Related = None,
        target: str | None = None,
        label: object = None,
        sheet: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        date_order: str | None = None,
        missing_values: Any = None,
        header_row: int | None = None,
    ) -> pd.DataFrame:
        """Compute how much each column raises or lowers each row's prediction.

        Args:
            data: The rows: a pandas, Polars or Arrow frame, a path, an address or a `Query`.
            related: The related tables, as in `predict`.
            target: The target to explain, if the model has several.
            label: The class or the tag whose probability to explain. The default is the positive
                class, or else the class that is predicted for the row, or its clearest tag.
            sheet, encoding, delimiter, decimal, thousands, date_order, missing_values, header_row:
                How to read the table, as in `foldstack.train`.

        Returns:
            A frame of Shapley values, with a column for each feature. A row's values and the base
            value add up to its prediction. The base value is in `attrs["base"]`, which for
            classification is a dictionary by class. Any warnings are in `attrs["warnings"]`.

        Examples:
            >>> reasons = model.explain(june[:2])
            >>> len(reasons), list(reasons.attrs["base"])
            (2, ['yes'])
        """
        arguments, limits = dict(locals()), current_limits()
        predictor = self._predictor.of_target(None if target is None else cell_text(target))
        rows, notices = Encoded(np.empty((0, len(predictor.encoder.inputs)))), list[Notice]()
        if not answers.has_no_rows(data):
            with self._open(data, arguments) as table:
                rows, notices = rows_to_explain(
                    predictor, predictor.table_with_features(table), limits
                )
        with _threads() as threads:
            asked = None if label is None else cell_text(label)
            explained = Explainer(predictor, threads).explain(rows, asked)
        bases = zip(explained.labels, explained.bases.tolist(), strict=True)
        frame = answers.explanations(signature_of(predictor), explained.contributions, bases, data)
        return answers.with_warnings(frame, notices)

    def features(self, data: Data, *, related: Related = None) -> pd.DataFrame:
        """Compute the features that the model takes from its related tables, to look at them.

        Args:
            data, related: The rows and the related tables, as in `predict`.

        Returns:
            A frame on the index of `data`, with a column for each feature. It has no columns if the
            model has no related tables.

        Examples:
            >>> model.features(june).shape[1]
            0
        """
        relations = self._predictor.spec.related
        with self._open(data, {"related": related}) as table:
            table = self._predictor.table_with_features(table)
            names = [each.name for each in relations.features] if relations else []
            frame = answers.features(table, names, data)
        return answers.with_warnings(frame, table.warnings)

    def forecast(
        self,
        history: Data = None,
        future: Data = None,
        *,
        coverage: float | None = None,
        series: Mapping[str, Any] | None = None,
        total_by: Sequence[str] | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        date_order: str | None = None,
        missing_values: Any = None,
        header_row: int | None = None,
    ) -> pd.DataFrame:
        """Forecast each series from its last value. The model must have been given a `horizon`.

        Args:
            history: The rows to forecast from. The default is the training rows. Those of the
                training rows that are older than these are put before them.
            future: The columns that are known ahead, with the time and the series of each row.
            coverage: The share of true values that the intervals should hold. The default is 0.9.
            series: The values that a series must have to be forecast, as in {"shop": "north"}.
            total_by: The columns to give totals by. The other series columns are summed over, and
                so is the horizon unless the time column is named.
            sheet, encoding, delimiter, decimal, thousands, date_order, missing_values, header_row:
                How to read the tables, as in `foldstack.train`.

        Returns:
            A frame with the series columns, the time column, `value`, `low` and `high`. Any
            warnings are in `attrs["warnings"]`, and each is also issued as a `UserWarning`.

        Examples:
            >>> demand.forecast(total_by=["week"]).columns.tolist()
            ['week', 'value', 'low', 'high']
        """
        arguments, forecaster = dict(locals()), self._predictor.forecaster
        from foldstack.model.forecasting.answers import forecast_columns, sums_series, total_columns

        options, layout = forecast_options(arguments), forecaster.layout
        by, target = total_columns(layout, options.total_by), forecaster.target.covering(coverage)
        found = self._forecast(arguments, sums_series(layout, by))
        frame = forecast_frame(forecast_columns(target, found, by), layout.zone)
        return answers.with_warnings(frame, found.warnings + target.warnings())

    def plot(
        self,
        series: Mapping[str, Any] | None = None,
        *,
        history: Data = None,
        future: Data = None,
        coverage: float | None = None,
    ) -> Plot:
        """Plot the history, the forecast, its interval and the backtests of up to six series.

        Args:
            series, history, future, coverage: The series, the tables and the option, as in
                `forecast`.

        Returns:
            The plot, which a notebook shows. Its `to_html` gives a page to save.

        Examples:
            >>> "<svg" in demand.plot({"shop": "north"}).to_html()
            True
        """
        found, forecaster = self._forecast(dict(locals()), False), self._predictor.forecaster
        from foldstack.evaluation.series_plots import render

        return Plot(render(forecaster, forecaster.target.covering(coverage), found))

    def _forecast(self, arguments: Document, catches_up: bool) -> "Forecasted":
        forecaster, series = self._predictor.forecaster, forecast_options(arguments).series
        with ExitStack() as opened:
            history, future = (
                None if data is None else opened.enter_context(self._open(data, arguments))
                for data in (arguments["history"], arguments["future"])
            )
            threads = opened.enter_context(_threads())
            return forecaster.forecast(history, future, series, catches_up, threads)

    def _open(self, data: Data, arguments: Document) -> Table:
        data = answers.as_the_model_reads(data, self._predictor.spec.reads_periods_as_text)
        return open_table(data, arguments, current_limits(), related_data(arguments.get("related")))

    def evaluate(
        self,
        data: Data,
        *,
        related: Related = None,
        by: Sequence[str] = (),
        protected: Sequence[str] = (),
        metric: str | Callable[..., float] | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        date_order: str | None = None,
        missing_values: Any = None,
        header_row: int | None = None,
    ) -> Report:
        """Measure how well the model predicts rows whose true outcomes are known.

        Args:
            data: The rows, with the target column: a frame, a path, an address or a `Query`.
            related: The related tables, as in `predict`.
            by: The columns by which to break the scores down, such as a region.
            protected: The columns whose groups to compare in the report's `fairness`, beside those
                that the model was trained with.
            metric: The metric that the summary goes by: a name, a function or a scikit-learn
                scorer. The default is the model's own.
            sheet, encoding, delimiter, decimal, thousands, date_order, missing_values, header_row:
                How to read the table, as in `foldstack.train`.

        Returns:
            The report. Print it for a summary, or show it in a notebook.

        Examples:
            >>> model.evaluate(june).entries[0].metrics["accuracy"] > 0.6
            True
        """
        arguments, limits = dict(locals()), current_limits()
        from foldstack.evaluation.evaluate import evaluate

        known = {self._predictor: self._trained.fingerprints}
        asked = MetricFunction.of(metric) if callable(metric) else metric
        if own := self._function_for(metric):
            asked = replace(own, known_as=self._predictor.spec.custom_metric)
        with self._open(data, arguments) as table, _threads() as threads:
            by, protected = column_names(by), column_names(protected)
            report = evaluate(known, table, limits, threads, by, protected, metric=asked)
        return Report.of(report)

    def card(self) -> Card:
        """Make a model card: one printable document for a reviewer, which holds no training row.

        Returns:
            The card, which a notebook shows. Its `to_html` gives a page to save.

        Examples:
            >>> "Scores to expect" in model.card().to_html()
            True
        """
        from foldstack.evaluation.card import render

        return Card(render(self._predictor, self._trained.report))

    def save(self, path: str | os.PathLike[str], *, include_training_rows: bool = False) -> None:
        """Write the model to a .foldstack file, which `foldstack.load` and the service read.

        Args:
            path: Where to write. An existing file is replaced only once the new one is complete.
            include_training_rows: Whether the file may hold training rows and rare values. A model
                with nearest neighbours or support vectors cannot be saved without them. A
                forecasting model that is saved without them needs a `history` to forecast.

        Examples:
            >>> model.save("churn.foldstack")
        """
        path = Path(path).expanduser()
        partial = path.with_name(f".{new_id()}.partial")
        try:
            with partial.open("wb") as file:
                write_model_file(file, self._trained, include_training_rows)
            partial.replace(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        finally:
            partial.unlink(missing_ok=True)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the model as its file's bytes, so that later releases can open the pickle."""
        # Copying and parallel fitting pickle too, so this cannot ask for consent.
        needs_rows = bool(parts_with_rows(self._predictor.stack.graphs) or self._predictor.history)
        write_model_file(file := io.BytesIO(), self._trained, needs_rows)
        return _unpickle, (file.getvalue(),)

    def __repr__(self) -> str:
        predictor = self._trained.predictor
        model, members = predictor.spec, ", ".join(predictor.stack.member_names)
        return (
            f"<foldstack.Model of {model.target.name!r} from {model.row_count:,} rows: {members}>"
        )


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model from a .foldstack file. The file is checked, and nothing in it is unpickled.

    Args:
        path: A file that `Model.save` or the service wrote, in this release or an earlier one.

    Returns:
        The model.

    Examples:
        >>> model.save("churn.foldstack")
        >>> foldstack.load("churn.foldstack").info.target
        'churned'
    """
    with Path(path).expanduser().open("rb") as file:
        return read_model(file)


def read_model(file: IO[bytes]) -> Model:
    return Model(read_model_file(file, Limits.read()))


def _unpickle(content: bytes) -> Model:
    """Pickles name this function, so it must stay where it is."""
    unlimited: dict[str, Any] = dict.fromkeys(Limits.model_fields, sys.maxsize)
    return Model(read_model_file(io.BytesIO(content), Limits.model_construct(**unlimited)))


def _threads(table: Table | None = None) -> AbstractContextManager[Executor | None]:
    if table and table.row_count < ROWS_FOR_THREADS:
        return nullcontext()
    return ThreadPoolExecutor(joblib.cpu_count(), thread_name_prefix="foldstack")
