"""`foldstack.train`."""

from typing import Any

from foldstack.data.parsing.values import cell_text
from foldstack.data.table import PackedTable
from foldstack.errors import InvalidInput, quoted, suggest
from foldstack.interface import trainer
from foldstack.interface.model import Model
from foldstack.interface.progress import ProgressLine
from foldstack.interface.tables import Data, open_table
from foldstack.model.lineage import Lineage
from foldstack.schemas.base import Document, validated
from foldstack.schemas.datasets import ReadOptions
from foldstack.schemas.jobs import TrainRequest
from foldstack.settings import Limits

_ONLY_IN_THE_SERVICE = {"dataset_id", "dataset_ids", "rows"}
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

    A list of frames or files is trained on as one table.

    `preset` is "auto" by default, which adapts to `time_limit`: 60 seconds unless it is given.
    Other arguments are the fields of `POST /train`, such as `ignore`, `metric`, `group_column`
    and `decision`, and the reading options, such as `missing_values`. With `from_model`, that model
    is restacked, or with `refit=True` fitted again, and `data` is added to its own. Progress and
    warnings go to standard error, unless `progress` is false.
    """
    reading = {name: options.pop(name) for name in ReadOptions.model_fields if name in options}
    fields: Document = options | {"target": target, "time_limit": time_limit}
    sources = list(data) if isinstance(data, list | tuple) else [] if data is None else [data]
    if from_model is None:
        if not sources:
            raise InvalidInput("Give the table to train on: a DataFrame, or the path of a file.")
        parent, tables = None, Lineage[PackedTable]()
    else:
        parent, tables = _restackable(from_model)._trained, from_model._tables
    request, limits, new = _request(fields, preset), Limits.read(), []
    with ProgressLine(progress) as line:
        for source in sources:
            line.show(0, "reading the data")
            with open_table(source, reading, limits) as table:
                new.append(PackedTable.of(table))
        tables = tables.with_new(new, request.refit)
        trained = trainer.run(trainer.TrainingJob(request, tables, limits, parent), line.show)
        line.finish(trained)
    return Model(trained, tables)


def _request(fields: Document, preset: str | None) -> TrainRequest:
    for name in fields:
        if name not in _OPTIONS:
            known = [*_OPTIONS, "preset", "progress", *ReadOptions.model_fields]
            hint = suggest("seed" if name == "random_state" else name, known)
            raise InvalidInput(f"`train` has no option {quoted(name)}. {hint}")
    if hasattr(fields["target"], "shape"):
        raise InvalidInput("`target` is the name of a column of the table, not its values.")
    if isinstance(fields.get("ignore"), str):
        fields["ignore"] = [fields["ignore"]]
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
    if not model._tables.own:
        raise InvalidInput(
            "`from_model` came from a file, which does not hold its training table. Train on the "
            "table with `recipe=model.info.recipe` instead."
        )
    return model
