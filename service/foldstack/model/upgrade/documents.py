"""Upgrading the JSON documents of models, reports and data sets. Current ones pass unchanged."""

from foldstack.errors import NewerFormat
from foldstack.schemas.base import Document
from foldstack.schemas.datasets import Dataset

STAMP = {"format_version": 3, "rules_version": 2}
"""Manifests and model files begin with this. Earlier releases need both numbers to refuse them."""


def is_current(stamped: Document) -> bool:
    """Tell whether a manifest or a model file needs no upgrade, and refuse a newer one."""
    if any(stamped[name] > number for name, number in STAMP.items()):
        raise NewerFormat.of("The model's format")
    return stamped["format_version"] == STAMP["format_version"]


def specification(model: Document) -> Document:
    """Formats 1 and 2 stored the reply about a model."""
    if not isinstance(model["target"], str):
        return model
    target = {"name": model["target"], "task": model.get("task", "classification")}
    if summary := model.get("target_summary"):
        summary = summary | {"column": _model_column(summary["column"])}
        target |= {"summary": summary, "quantiles": model["error_quantiles"]}
    else:
        target |= {name: model.get(name) for name in ("classes", "positive_class", "threshold")}
        target["rule"] = model.get("decision")
    return model | {
        "target": target,
        "columns": [_model_column(column) for column in model["columns"]],
        "dataset_ids": model.get("dataset_ids") or list(filter(None, [model["dataset_id"]])),
        "leaderboard": [_standing(entry, model) for entry in model["leaderboard"]],
        "validation": _validation(model),
        "expected": [_expectation(model)],
        "rounds_inputs": False,
        "reads_periods_as_text": True,
        # Format 1 parted copies, and format 2 said so whenever it had any to keep together.
        "groups_copies": any(each["code"] == "repeated_rows" for each in model["warnings"]),
    }


def _validation(model: Document) -> Document:
    columns = {name: model.get(name) for name in ("time_column", "group_column")}
    how = "by the columns that were named" if any(columns.values()) else "at random"
    return columns | {"reason": f"An earlier release split the rows {how}."}


def _expectation(model: Document) -> Document:
    (stack,) = (entry for entry in model["leaderboard"] if entry["kind"] == "stack")
    rows = "later" if model.get("time_column") else "similar"
    return {
        "rows": "new_groups" if model.get("group_column") else rows,
        "metrics": {
            name: {"value": value, **stack["intervals"].get(name, {})}
            for name, value in stack["metrics"].items()
            if value is not None
        },
    }


def _standing(entry: Document, model: Document) -> Document:
    if entry["kind"] == "stack":
        return entry | {"name": ""}
    # Format 1 fitted a threshold for the stack alone, and sharing it is the fairest that is left.
    return {"threshold": model.get("threshold")} | entry


def _column(column: Document) -> Document:
    return column | {"kind": column.get("holds") or column["kind"]}


def _model_column(column: Document) -> Document:
    """A column of format 1 has no `reading`, and must read no cell that it did not read then."""
    is_complete = column.get("reading") or column["kind"] == "ignored"
    return _column(column) | ({} if is_complete else {"reading": {"exact": True}})


def report(document: Document) -> Document:
    return {"task": "classification"} | document | {"classes": document.get("classes") or None}


def dataset(document: Document) -> Document:
    return document | {"columns": [_column(column) for column in document["columns"]]}


def column_metadata(stored: Document | None, dataset: Dataset) -> Document:
    """Format 1 stored none, and format 2 had another name for `column_format`."""
    usual = {"habits": {"missing_values": dataset.read_as.missing_values}}
    return {
        name: {"column_format": own.get("habits"), "is_untyped": True} | own
        for name, own in (stored or {column.name: usual for column in dataset.columns}).items()
    }
