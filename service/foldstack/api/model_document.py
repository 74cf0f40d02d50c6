"""An OpenAPI document for one model, whose row is typed with that model's own columns."""

import copy
import json
import re

from foldstack.contracts.base import Document
from foldstack.contracts.models import Model, ModelColumn
from foldstack.errors import listed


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
    used = [column for column in model.columns if column.kind != "ignored"]
    schemas["Row"] = {
        "type": "object",
        "properties": {column.name: _cell(column) for column in used},
        "required": [column.name for column in used],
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


def _cell(column: ModelColumn) -> Document:
    if column.kind == "number":
        return {"type": ["number", "null"], "format": "double"}
    # No enum: an unseen category is a valid request, and generators choke on values like <=50K.
    hint = f"Such as {listed(column.categories, 8)}." if column.categories else "An ISO 8601 date."
    return {"type": ["string", "null"], "description": hint}


def _reachable(node: Document, schemas: Document) -> Document:
    found: Document = {}
    pending = [node]
    while pending:
        for name in re.findall(r'"#/components/schemas/(\w+)"', json.dumps(pending.pop())):
            if name not in found:
                found[name] = copy.deepcopy(schemas[name])
                pending.append(found[name])
    return found
