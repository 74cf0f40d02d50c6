"""The OpenAPI document, shaped so that client generators make good clients from it."""

import copy
import json
import re
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from foldstack.data.columns import IGNORED, KINDS
from foldstack.data.columns.base import ColumnKind
from foldstack.data.columns.encoder import Encoder
from foldstack.errors import InvalidInput
from foldstack.schemas.base import Document, Form, Problem, not_nullable
from foldstack.schemas.models import Model
from foldstack.server.http import problems
from foldstack.server.http.policies import Policies, Policy
from foldstack.tasks import target_type, task_names

_REFERENCE = "#/components/schemas/"
_SHAPES: list[type[BaseModel]] = [Problem]  # `documented` adds the body of each route.
_PUBLIC_NAMES = {"Notice": "Warning", "ReadOptions": "DatasetForm", "ComparedRecipe": "Candidate"}
_ERROR_STATUSES = {
    "401": "No API key, or a wrong one.",
    "403": "The key or the origin may not do this.",
    "404": "Something that the request names does not exist.",
    "409": "The request conflicts with the present state.",
    "413": "The body is too large.",
    "415": "The body's `Content-Encoding` is neither gzip nor deflate.",
    "422": "The request cannot be used. `detail` says why.",
    "429": "Too many jobs are queued.",
    "503": "The store, or a file in it, cannot be used at present.",
    "507": "The disk is full.",
}


def documented(shape: type[BaseModel], example: Any = None) -> Document:
    """Return a route's `openapi_extra`, and register the body's schema for the document."""
    _SHAPES.append(shape)
    content: Document = {"schema": {"$ref": _REFERENCE + shape.__name__}}
    if example:
        content["example"] = example
    media_type = "multipart/form-data" if issubclass(shape, Form) else "application/json"
    return {"requestBody": {"required": True, "content": {media_type: content}}}


def build_document(app: FastAPI, policies: Policies) -> Document:
    document = get_openapi(
        title=app.title,
        version=app.version,
        description=app.description,
        routes=app.routes,
        separate_input_output_schemas=False,
    )
    schemas = document["components"]["schemas"]
    _, bodies = models_json_schema(
        [(shape, "validation") for shape in _SHAPES], ref_template=_REFERENCE + "{model}"
    )
    schemas |= bodies["$defs"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    for shape in (each for each in _SHAPES if issubclass(each, Form)):
        form, files = schemas[shape.__name__], shape.files
        fields = {name: not_nullable(field) for name, field in form["properties"].items()}
        form["properties"] = {
            name: {"type": "string", "format": "binary"} for name in files
        } | fields
        form["required"] = [*(name for name in files if files[name]), *form.get("required", [])]
    for request in ("CompareRequest", "TrainRequest"):
        fields, tasks = schemas[request]["properties"], task_names()
        fields["column_kinds"]["additionalProperties"]["enum"] = [*KINDS, IGNORED]
        # It has no type, since generated clients would wrap a union in a class of its own.
        fields["target"] = {"description": fields["target"]["description"]}
        objectives = [name for task in tasks for name in target_type(task).metrics]
        fields["task"]["anyOf"][0]["enum"] = tasks
        fields["metric"]["anyOf"][0]["enum"] = list(dict.fromkeys(objectives))
    fields = schemas["RelatedSource"]["properties"]
    fields["on"] = {"description": fields["on"]["description"]}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            _complete(method, operation, policies.of(method.upper(), path))
    document["components"]["securitySchemes"] = {"apiKey": {"type": "http", "scheme": "bearer"}}
    document["components"]["schemas"] = {
        _PUBLIC_NAMES.get(name, name): schema for name, schema in sorted(schemas.items())
    }
    return json.loads(json.dumps(document), object_hook=_for_generators)


def _complete(method: str, operation: Document, policy: Policy) -> None:
    for parameter in operation.get("parameters", []):
        parameter["schema"] = not_nullable(parameter["schema"])
    statuses = {"403", "503"}
    if policy.key != "none":
        operation["security"] = [{"apiKey": []}]
        statuses |= {"401", "404", "422"}
    if method != "get":
        statuses |= {"409", "413", "415", "507"}
        statuses |= {"429"} if "202" in operation["responses"] else set()
    content = {problems.MEDIA_TYPE: {"schema": {"$ref": _REFERENCE + "Problem"}}}
    for status in sorted(statuses):
        operation["responses"][status] = {
            "description": _ERROR_STATUSES[status],
            "content": content,
        }


def _for_generators(node: dict[str, Any]) -> dict[str, Any]:
    if isinstance(reference := node.get("$ref"), str):
        name = reference.removeprefix(_REFERENCE)
        return {"$ref": _REFERENCE + _PUBLIC_NAMES.get(name, name)}
    if isinstance(node.get("type"), str) or "anyOf" in node:
        # Generators name classes after titles, and send defaults back as if they were chosen.
        node.pop("title", None)
        if node.get("default", 0) in (None, [], {}):
            del node["default"]
    if node.get("type") == "number":
        node["format"] = "double"
    return node


def for_model(general: Document, model: Model, reference: str) -> Document:
    """Return a document for `/predict` alone, whose row is typed with the model's columns."""
    if model.forecasting:
        raise InvalidInput(f"{model.id} is a forecasting model, so `/openapi.json` describes it.")
    needed = [each for each in model.related or [] if each.columns]
    features = {name for each in needed for name in each.features}
    brought: Document = {each.name: [] for each in needed}
    if needed and model.time_column and model.time_column not in model.example_row:
        brought[model.time_column] = model.created_at.date().isoformat()
    operation = copy.deepcopy(general["paths"]["/predict"])
    operation["post"]["requestBody"]["content"]["application/json"]["example"] = {
        "model": reference,
        "rows": [{k: v for k, v in model.example_row.items() if k not in features} | brought],
    }
    schemas = _reachable(operation, general["components"]["schemas"])
    fields = schemas["PredictRequest"]["properties"]
    fields["model"]["default"] = reference
    fields["rows"]["items"] = {"$ref": _REFERENCE + "Row"}
    encoder = Encoder(each for each in model.columns if each.name not in features)
    schemas["Row"] = {
        "type": "object",
        "properties": {kind.column.name: _cell(kind) for kind in encoder.kinds},
        "required": [name for name in encoder.names if name not in encoder.optional],
        "additionalProperties": False,
    }
    for each in needed:
        columns = f"Each has {', '.join(each.columns)}."
        rows = {"type": "array", "items": {"type": "object"}, "description": columns}
        schemas["Row"]["properties"][each.name] = rows
        schemas["Row"]["required"].append(each.name)
    for name in (*(key for e in needed if not e.parent for key in e.on), model.time_column):
        if needed and name:
            schemas["Row"]["properties"].setdefault(name, {"type": "string"})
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
