"""An OpenAPI document for one model, whose row is typed with that model's own columns."""

import copy
import json
import re

from foldstack.data.columns.base import ColumnKind
from foldstack.data.columns.encoder import Encoder
from foldstack.schemas.base import Document
from foldstack.schemas.models import Model


def for_model(general: Document, model: Model, reference: str) -> Document:
    operation = copy.deepcopy(general["paths"]["/predict"])
    operation["post"]["requestBody"]["content"]["application/json"]["example"] = {
        "model": reference,
        "rows": [model.example_row],
    }
    schemas = _reachable(operation, general["components"]["schemas"])
    fields = schemas["PredictRequest"]["properties"]
    fields["model"]["default"] = reference
    fields["rows"]["items"] = {"$ref": "#/components/schemas/Row"}
    encoder = Encoder(model.columns)
    schemas["Row"] = {
        "type": "object",
        "properties": {kind.column.name: _cell(kind) for kind in encoder.kinds},
        "required": [name for name in encoder.names if name not in encoder.optional],
        "additionalProperties": False,
    }
    description = f"Predicts with {model.id}, or with any version that has the same columns."
    return general | {
        "info": {
            "title": f"Foldstack {model.name}",
            "version": str(model.version),
            "description": description,
        },
        "paths": {"/predict": operation},
        "components": general["components"] | {"schemas": schemas},
    }


def _cell(kind: ColumnKind) -> Document:
    details = {"format": "double"} if kind.json_type == "number" else {"description": kind.hint}
    return {"type": [kind.json_type, "null"], **details}


def _reachable(node: Document, schemas: Document) -> Document:
    found: Document = {}
    pending = [node]
    while pending:
        for name in re.findall(r'"#/components/schemas/(\w+)"', json.dumps(pending.pop())):
            if name not in found:
                found[name] = copy.deepcopy(schemas[name])
                pending.append(found[name])
    return found
