"""Turning a public function's arguments into requests, for local and served models alike."""

from collections.abc import Mapping, Sequence
from typing import Any

from foldstack.data.parsing.values import cell_text
from foldstack.errors import InvalidInput
from foldstack.schemas.base import Document, validated
from foldstack.schemas.datasets import ReadOptions
from foldstack.schemas.jobs import TrainRequest

Related = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None

NO_TABLE = "There is no table to train on. Give the table as a DataFrame, or as the path of a file."


def read_options(arguments: Document) -> ReadOptions:
    given = {k: v for k in ReadOptions.model_fields if (v := arguments.get(k)) is not None}
    if (markers := given.get("missing_values")) is not None:
        several = isinstance(markers, list | tuple | set)
        given["missing_values"] = [cell_text(each) for each in (markers if several else [markers])]
    return validated(ReadOptions, given)


def train_request(arguments: Document) -> TrainRequest:
    """Return the request without its `from_model`, which each caller finds in its own way."""
    fields = {k: v for k in TrainRequest.model_fields if (v := arguments.get(k)) is not None}
    fields.pop("from_model", None)
    if "related" in fields:
        items = _related_items(fields["related"])
        fields["related"] = [{k: v for k, v in each.items() if k != "data"} for each in items]
    if hasattr(fields.get("target"), "get_loc"):  # It is some of a pandas frame's `columns`.
        fields["target"] = list(fields["target"])
    if hasattr(fields.get("target"), "shape"):
        raise InvalidInput(
            "The target was given as values. Set `target` to the name of a column of the table."
        )
    require_a_name(fields.get("metric"))
    for name in fields.keys() & {"ignore", "protected", "series_columns", "known_ahead"}:
        fields[name] = [fields[name]] if isinstance(fields[name], str) else fields[name]
    # In a frame, a column's name or a label need not be text.
    for name in fields.keys() & {"target", "positive_class"}:
        is_a_list = name == "target" and isinstance(fields[name], list | tuple)
        fields[name] = list(map(cell_text, fields[name])) if is_a_list else cell_text(fields[name])
    request = validated(TrainRequest, fields)
    preset = arguments["preset"] or request.recipe.preset
    request.recipe = request.recipe.model_copy(update={"preset": preset})
    return request


def related_data(related: Related) -> dict[str, Any]:
    """Return the tables by name. An item that names a stored data set has none."""
    items = _related_items(related)
    return {each["name"]: each["data"] for each in items if each.get("data") is not None}


def stored_tables(related: Related) -> list[Document]:
    items = (each for each in _related_items(related) if each.get("data") is None)
    return [{"name": each["name"], "dataset_id": each["dataset_id"]} for each in items]


def _related_items(related: Any) -> list[Mapping[str, Any]]:
    """Take a list of items, as training does, or tables by name, as predicting does."""
    if related is None:
        return []
    if isinstance(related, Mapping):
        is_an_item = isinstance(related.get("name"), str) and "data" in related
        related = [related] if is_an_item else [{"name": k, "data": v} for k, v in related.items()]
    if not isinstance(related, list | tuple) or not all(
        isinstance(each, Mapping)
        and isinstance(each.get("name"), str)
        and (each.get("data") is not None or each.get("dataset_id"))
        for each in related
    ):
        raise InvalidInput.at(
            "/related",
            'Each related table needs a name and its data. Write `related` as {"orders": orders}, '
            'or as [{"name": "orders", "data": orders, "on": "customer_id"}].',
        )
    return list(related)


def require_a_name(metric: object) -> None:
    if callable(metric):
        raise InvalidInput(
            "A function cannot be the metric on a server, because no code is sent there. Set "
            "`metric` to the name of a built-in metric. Or use the function locally, with "
            "`foldstack.train` or `Model.evaluate`. `Client.push` sends a trained model."
        )


def several(data: Any) -> list[Any]:
    """Return a list of tables or models, of which one or none may have been given."""
    return list(data) if isinstance(data, list | tuple) else [] if data is None else [data]


def column_names(names: Any) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]
