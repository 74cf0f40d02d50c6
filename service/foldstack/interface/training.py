"""Training a model in Python, with no server."""

import atexit
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import chain
from typing import Any

import pandas as pd

from foldstack.data.table import PackedTable
from foldstack.errors import InvalidInput, quoted
from foldstack.interface import shipping
from foldstack.interface.arguments import (
    NO_TABLE,
    Related,
    read_options,
    related_data,
    several,
    train_request,
)
from foldstack.interface.model import Model, RelatedTables
from foldstack.interface.progress import ProgressLine
from foldstack.interface.tables import current_limits, open_related, open_table
from foldstack.model.lineage import Lineage
from foldstack.model.related.specification import check_new_rows
from foldstack.model.trained import Trained
from foldstack.schemas.datasets import ReadOptions
from foldstack.schemas.jobs import TrainRequest
from foldstack.settings import Limits
from foldstack.sources.opening import Data
from foldstack.tasks.functions import MetricFunction
from foldstack.training.supervisor import Send, TrainingProcess

# The process waits this long for another training, which then need not load the libraries again.
_IDLE_SECONDS = 60

_idle: dict[TrainingProcess, threading.Timer] = {}


def train(
    data: Data = None,
    target: str | Sequence[str] | None = None,
    *,
    related: Related = None,
    task: str | None = None,
    preset: str | None = None,
    time_limit: float | None = None,
    metric: str | Callable[..., float] | None = None,
    ignore: Sequence[str] | None = None,
    column_kinds: Mapping[str, str] | None = None,
    positive_class: object = None,
    group_column: str | None = None,
    time_column: str | None = None,
    validation: str | None = None,
    weight_column: str | None = None,
    monotone: Mapping[str, str] | None = None,
    protected: Sequence[str] | None = None,
    horizon: int | None = None,
    series_columns: Sequence[str] | None = None,
    known_ahead: Sequence[str] | None = None,
    frequency: str | None = None,
    gaps: str | None = None,
    decision: Any = None,
    recipe: Any = None,
    seed: int | None = None,
    name: str | None = None,
    description: str | None = None,
    from_model: Model | None = None,
    refit: bool | None = None,
    progress: bool = True,
    sheet: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    date_order: str | None = None,
    missing_values: Any = None,
    header_row: int | None = None,
) -> Model:
    """Train a stacked model that predicts a column of a table, or several, from the others.

    Several base models are fitted and cross-validated, and a combiner learns how to weigh their
    predictions. The work runs in a helper process, so Ctrl-C stops it.

    Args:
        data: The table: a pandas, Polars or Arrow frame, the path of a file or of a folder of
            Parquet files, an s3:// or http(s):// address, or a `Query`. The tables of a list are
            joined end to end.
        target: The name of the column to predict, or a list of such names.
        related: Tables to compute features from, as in [{"name": "orders", "data": orders, "on":
            "customer_id", "time_column": "ordered_at"}]. `on` and `time_column` are found if they
            are left out. A row sees only the related rows from before its own `time_column`.
        task: "classification", "regression" or, for a column of tags, "multilabel". By default it
            is guessed from the target's values.
        preset: Which base models to try: "auto" (the default), "fast", "chen2017" or "nair2022".
        time_limit: How many seconds training may take. "auto" and "fast" plan their work to fit
            it, and have a limit of 60 by default.
        metric: The metric to optimise. The default is "log_loss", or "rmse" for regression. It can
            be any metric that reports give, a function `f(y_true, y_pred)`, or a scikit-learn
            scorer. The model keeps only a function's name and scores.
        ignore: The columns that the model must not use.
        column_kinds: The kind of each column that was guessed wrongly, as in {"comment": "text"}.
        positive_class: With two classes, the one that you want to detect. The default is the one
            that reads as true, such as "yes", or else the rarer one.
        group_column: A column such as a customer ID. Rows that share a value in it stay in the
            same fold of the cross-validation.
        time_column: A column of dates or numbers that orders the rows. Cross-validation then
            always fits on earlier rows and scores on later ones.
        validation: With "auto" (the default), training looks for a time column and a group column
            unless you name them. With "random" it does not look.
        weight_column: A column of sample weights.
        monotone: The columns that may move the prediction only one way, as in {"income":
            "decreasing"}. That is guaranteed for the positive class's probability, or the value.
        protected: The columns that the model must not use, and whose groups its reports compare.
        horizon: How many steps ahead to forecast the target. The table then needs a row for each
            series and time, and the model has `forecast` in place of `predict`.
        series_columns: The columns that tell the series apart, such as the shop and the item.
        known_ahead: The columns whose future is known or planned, such as a promotion. A forecast
            uses any other column only for the past.
        frequency: The spacing of the times, such as "h", "D", "B", "W" or "M". By default it is
            found.
        gaps: What a time with no row counts as: "missing" or "zero". By default it is found.
        decision: How to choose the threshold for the positive class, as in {"min_recall": 0.8}.
        recipe: Your own base models, combiner and folds, in place of the preset's.
        seed: The random seed. The default is 0.
        name: The name that the model gets when a service imports it.
        description: Any text that you want to keep with the model.
        from_model: A model that was trained in this process, to start from. Any `data` is added
            to its training data.
        refit: With `from_model`, whether to fit its base models again. By default they are fitted
            again only if there is new `data`.
        progress: Whether to show progress and warnings on standard error.
        sheet: The sheet of a workbook that holds the table.
        encoding: The encoding of a text file, such as "cp1252".
        delimiter: The character between the fields of a text file.
        decimal: The decimal mark in numbers that are written as text: "." or ",".
        thousands: The thousands separator in such numbers.
        date_order: How to read dates such as 03/04/25: "dmy", "mdy" or "ymd".
        missing_values: Further values to read as missing, such as ["?", -999].
        header_row: The line that holds the column names, counted from 1, or 0 if there is none.

    Returns:
        The trained model.

    Raises:
        FoldstackError: The table or an option cannot be used. The message says what to change.

    Examples:
        >>> model = foldstack.train(churn, target="churned", preset="fast", progress=False)
        >>> model.info.classes
        ['no', 'yes']
    """
    arguments = dict(locals())
    sources = several(data)
    if from_model is None:
        if not sources:
            raise InvalidInput(NO_TABLE)
        parent, tables, indexes, histories = None, Lineage[PackedTable](), [], RelatedTables()
    else:
        parent, tables = _restackable(from_model)._trained, from_model._tables
        indexes, histories = [from_model._index], dict(from_model._related)
    function = MetricFunction.of(metric) if callable(metric) else None
    if from_model is not None and not function:
        function = from_model._function_for(metric)
    shipped = shipping.packed(function) if function else None
    request = train_request(arguments | {"metric": None if function else metric})
    limits = current_limits()
    with ProgressLine(progress) as line:
        new: list[PackedTable] = []
        sent = _packed(request, related_data(related), read_options(arguments), limits)
        for key, packed in sent.items():
            histories[key] = [*(e for e in histories.get(key, []) if e != packed), packed]
        has_changed = from_model is not None and histories != from_model._related
        for source in sources:
            line.show(0, "reading the data")
            with open_table(source, arguments, limits) as table:
                if (packed := PackedTable.of(table)) not in tables.own + tables.added + new:
                    check_new_rows(
                        parent.predictor.spec.related if parent else None, table.names, list(sent)
                    )
                    new.append(packed)
                    is_pandas = isinstance(source, pd.DataFrame)
                    indexes.append(source.index if is_pandas else pd.RangeIndex(table.row_count))
        if parent and (request.refit is None or parent.predictor.spec.is_forecasting):
            request.refit = bool(new) or has_changed or parent.predictor.spec.is_forecasting
        tables = tables.with_new(new, request.refit)
        trained = _in_a_process(
            partial(_job, request, tables, histories, limits, parent, shipped), line.show
        )
        line.finish(trained.predictor.spec.warnings, trained.report.summary)
    return Model(trained, tables, indexes[0].append(indexes[1:]), function, histories)


def _packed(
    request: TrainRequest, related: Mapping[str, Data], options: ReadOptions, limits: Limits
) -> dict[str, PackedTable]:
    for each in (each for each in request.related if each.name not in related):
        message = (
            f"The related table {quoted(each.name)} has no `data`. Only a service has data sets."
        )
        raise InvalidInput.at("/related", message)
    with ExitStack() as opened:
        tables = open_related(related, options, limits)
        return {name: PackedTable.of(opened.enter_context(own)) for name, own in tables.items()}


def _restackable(model: object) -> Model:
    if not isinstance(model, Model):
        raise InvalidInput(
            f"Training cannot start from a {type(model).__name__}. Set `from_model` to a model "
            "that `foldstack.train` returned."
        )
    if not model._tables.own:
        raise InvalidInput(
            "The model to start from came from a file, which does not hold its training "
            "table. Train on the table with `recipe=model.info.recipe` instead. Repeat its other "
            "settings too, such as `metric` and `decision`, since a recipe does not hold them."
        )
    return model


def _job(
    request: TrainRequest,
    packed: Lineage[PackedTable],
    histories: RelatedTables,
    limits: Limits,
    parent: Trained | None,
    shipped: shipping.Packed | None,
    send: Send,
) -> Trained:
    """Only the training process runs this, so only it imports the learning libraries."""
    from foldstack.evaluation.versions import as_version
    from foldstack.training import context, restacking, train
    from foldstack.training.stacking import pool, recipes

    earlier = parent.predictor.spec if parent else None
    function = shipping.unpacked(shipped) if shipped else None
    request = restacking.inherit(request, earlier)
    request.metric = None if function else request.metric
    spec = recipes.make_stack_spec(request.recipe, limits.max_members)
    with ExitStack() as opened, closing(pool.Pool()) as threads:
        own = context.Context(limits, threads, partial(send, "progress"))
        tables = packed.map(lambda table: opened.enter_context(table.open()))
        related = {n: [opened.enter_context(e.open()) for e in own] for n, own in histories.items()}
        cells = sum(e.row_count * len(e.names) for e in chain(tables.own, *related.values()))
        # A search cannot plan for the time that a caller's function takes.
        if not function or spec.members is not None:
            send("limit", recipes.hard_limit(request, [spec], cells))
        trained = train.train(request, tables, own, parent, function, related)
    name = trained.predictor.spec.name
    return as_version(trained, name, earlier.version + 1) if earlier else trained


def _in_a_process(job: Callable[[Send], Trained], show: Callable[[float, str], None]) -> Trained:
    process = None
    with suppress(KeyError):
        process, timer = _idle.popitem()
        timer.cancel()
    if not (process and process.is_alive):
        process = TrainingProcess()
    try:
        return process.run(job, show)
    finally:
        timer = _idle[process] = threading.Timer(_IDLE_SECONDS, _end_idle, [process])
        timer.daemon = True
        timer.start()


@atexit.register
def _end_idle(only: TrainingProcess | None = None) -> None:
    for process in [only] if only else list(_idle):
        if _idle.pop(process, None):  # Otherwise it was taken just now.
            process.end()


if hasattr(os, "register_at_fork"):  # A forked copy must not talk to the original's processes.
    os.register_at_fork(after_in_child=_idle.clear)
