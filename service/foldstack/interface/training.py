"""`foldstack.train`."""

from typing import Any

from foldstack.contracts.base import Document, validated
from foldstack.contracts.datasets import ReadOptions
from foldstack.contracts.jobs import TrainRequest
from foldstack.errors import InvalidInput, quoted, suggest
from foldstack.interface import trainer
from foldstack.interface.model import Model
from foldstack.interface.progress import ProgressLine
from foldstack.interface.tables import Data, open_table
from foldstack.settings import Limits
from foldstack.tables.table import PackedTable
from foldstack.tables.values import cell_text

_ONLY_IN_THE_SERVICE = {"dataset_id", "rows"}
_OPTIONS = [name for name in TrainRequest.model_fields if name not in _ONLY_IN_THE_SERVICE]


def train(
    data: Data = None,
    target: str | None = None,
    *,
    preset: str | None = None,
    time_limit: float | None = None,
    from_model: Model | None = None,
    progress: bool = True,
    **options: Any,
) -> Model:
    """Train a stack on a pandas or Polars frame, or on a file, to predict the column `target`.

    `preset` is "auto" by default, which adapts to `time_limit`: 60 seconds unless it is given.
    Other arguments are the fields of `POST /train`, such as `ignore`, `metric`, `group_column`
    and `recipe`, and the reading options, such as `missing_values`. With `from_model`, that model
    is restacked. Progress and warnings go to standard error, unless `progress` is false.
    """
    reading = {name: options.pop(name) for name in ReadOptions.model_fields if name in options}
    request = _request(options | {"target": target, "time_limit": time_limit}, preset)
    parent, tables = None, []
    if from_model is not None:
        parent, tables = _restackable(from_model)._trained, from_model._tables
    elif data is None:
        raise InvalidInput("Give the table to train on: a DataFrame, or the path of a file.")
    limits, new = Limits.read(), None
    with ProgressLine(progress) as line:
        if data is not None:
            line.show(0, "reading the data")
            with open_table(data, reading, limits) as table:
                new = PackedTable.of(table)
        trained = trainer.run(trainer.Order(request, new, limits, parent, tables), line.show)
        line.finish(trained)
    return Model(trained, [*tables, *filter(None, [new])])


def _request(fields: Document, preset: str | None) -> TrainRequest:
    for name in fields:
        if name not in _OPTIONS:
            known = [*_OPTIONS, "preset", "progress", *ReadOptions.model_fields]
            raise InvalidInput(f"`train` has no option {quoted(name)}. {suggest(name, known)}")
    # In a frame, a column's name or a label need not be text.
    for name in ("target", "positive_class"):
        if fields.get(name) is not None:
            fields[name] = cell_text(fields[name])
    request = validated(TrainRequest, fields)
    request.recipe = request.recipe.model_copy(update={"preset": preset or request.recipe.preset})
    return request


def _restackable(model: object) -> Model:
    if not isinstance(model, Model):
        raise InvalidInput("`from_model` must be a model that `foldstack.train` gave.")
    if not model._tables:
        raise InvalidInput(
            "`from_model` came from a file, which does not hold its training table. Train on the "
            "table with `recipe=model.info.recipe` instead."
        )
    return model
