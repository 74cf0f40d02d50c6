"""Sending a table to a served model, and turning the reply into a frame."""

import json
from collections.abc import Mapping
from contextlib import nullcontext
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from foldstack.client.connection import Connection, form
from foldstack.client.wire import MODEL_HEADER, path_to
from foldstack.data.names import match_names
from foldstack.data.readers.frames import is_frame
from foldstack.interface import answers
from foldstack.interface.arguments import Related
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import ReadOptions
from foldstack.schemas.signatures import Signature
from foldstack.sources.opening import Data, opened

Answered = tuple[pd.DataFrame, list[Notice]]


def predict(
    service: Connection, model: str, data: Data, reading: ReadOptions, fields: dict[str, Any]
) -> Answered:
    signature = signature_of(service, model)
    if answers.has_no_rows(data):
        asked = fields.get("coverage"), fields["reasons"]
        return answers.no_predictions(signature, fields["keep"], data, *asked), []
    fields = fields | {"model": model, "output_format": "arrow"}
    is_logged = "id_column" in fields
    with (
        nullcontext(data) if is_frame(data) else opened(data) as source,
        form(as_read_by(signature, source), reading, **fields) as request,
        service.download("POST", "/predict/file", repeatable=not is_logged, **request) as reply,
    ):
        return as_frame(service, *reply, source, signature)


def as_frame(
    service: Connection,
    content: IO[bytes],
    headers: Mapping[str, str],
    source: Data,
    expected: Signature | None = None,
) -> Answered:
    """Read the Arrow file that /predict/file gave for the `source`."""
    signature = signature_of(service, headers[MODEL_HEADER], expected)
    table = pa.ipc.open_file(content).read_all()
    names = table.column_names
    columns = {name: column.chunks for name, column in zip(names, table.columns, strict=True)}
    kept = names[: names.index(signature.outputs[0])]
    for prefix, own in signature.by_prefix.items():
        for name in columns.keys() & {prefix + e for e in ("label", "labels", "label_set")} - {
            *kept
        }:
            columns[name] = [answers.original_labels(own, each) for each in columns[name]]
    frame = answers.predictions(columns, kept, source)
    return frame, [Notice(**each) for each in json.loads(table.schema.metadata[b"warnings"])]


def explain(
    service: Connection,
    model: str,
    data: Data,
    reading: ReadOptions,
    target: str | None,
    label: str | None,
    related: Related,
) -> Answered:
    signature = signature_of(service, model)
    if answers.has_no_rows(data):
        return answers.explanations(signature, [], [], data), []
    table = as_read_by(signature, data)
    with form(
        table, reading, related, model=signature.model_id, target=target, label=label
    ) as request:
        reply = service.call("POST", "/explain", repeatable=True, **request)
    rows = reply["explanations"]
    contributions = [[row["contributions"][name] for name in signature.columns] for row in rows]
    bases = [(row["label"], row["base"]) for row in rows]
    for name in match_names(signature.targets, [target] if target else []):
        signature = signature.model_copy(update=dict(signature.targets[name]))
    frame = answers.explanations(signature, contributions, bases, data)
    return frame, [Notice(**each) for each in reply["warnings"]]


def signature_of(service: Connection, model: str, known: Signature | None = None) -> Signature:
    if known and known.model_id == model:  # Otherwise an alias has moved meanwhile.
        return known
    return Signature(**service.get(path_to("models", model, "signature")))


def as_read_by(signature: Signature, data: Data) -> Data:
    return answers.as_the_model_reads(data, signature.reads_periods_as_text)
