"""The protocol's routes. It has a specification of its own, so they stay out of our OpenAPI."""

import asyncio
import re

import numpy as np
from fastapi import APIRouter, Request, Response
from pydantic_core import to_json

from foldstack import __version__
from foldstack.api.bodies import parse_body
from foldstack.api.inference.tensors import InferRequest, Output, Parameters, to_output, to_rows
from foldstack.api.routes.health import check_ready
from foldstack.api.services import App, Services
from foldstack.contracts.base import Document
from foldstack.errors import InvalidInput
from foldstack.operations.serving import LoadedModel

router = APIRouter(include_in_schema=False)

_JSON_LENGTH = "Inference-Header-Content-Length"


@router.get("/v2")
async def server_metadata() -> Document:
    return {"name": "foldstack", "version": __version__, "extensions": ["binary_tensor_data"]}


@router.get("/v2/health/live")
async def server_live() -> Document:
    return {"live": True}


@router.get("/v2/health/ready")
def server_ready(app: App) -> Document:
    check_ready(app)
    return {"ready": True}


@router.get("/v2/models/{name}")
@router.get("/v2/models/{name}/versions/{version}")
async def model_metadata(request: Request, app: App) -> Document:
    loaded = await _model(request, app)
    versions = await asyncio.to_thread(app.store.registry.versions, loaded.model.name)
    classes = loaded.model.classes
    return {
        "name": loaded.model.name,
        "versions": list(map(str, versions)),
        "platform": "foldstack",
        "inputs": [
            {
                "name": c.name,
                "datatype": "FP64" if c.kind == "number" else "BYTES",
                "shape": [-1, 1],
            }
            for c in loaded.encoder.columns
        ],
        "outputs": [
            {"name": "predict", "datatype": "BYTES", "shape": [-1, 1]},
            {"name": "predict_proba", "datatype": "FP64", "shape": [-1, len(classes)]},
        ],
        "parameters": {"classes": to_json(classes).decode()},
    }


@router.get("/v2/models/{name}/ready")
@router.get("/v2/models/{name}/versions/{version}/ready")
async def model_ready(request: Request, app: App) -> Document:
    return {"name": (await _model(request, app)).model.name, "ready": True}


@router.post("/v2/models/{name}/infer")
@router.post("/v2/models/{name}/versions/{version}/infer")
async def infer(request: Request, app: App) -> Response:
    # The raw body, since tritonclient sends no Content-Type even for JSON.
    loaded, body = await _model(request, app), await request.body()
    declared = request.headers.get(_JSON_LENGTH, str(len(body)))
    if not re.fullmatch("[0-9]{1,12}", declared) or int(declared) > len(body):
        raise InvalidInput(f"{_JSON_LENGTH} must be the length of the JSON that opens the body.")
    return await asyncio.to_thread(
        _infer, app, loaded, body[: int(declared)], body[int(declared) :]
    )


async def _model(request: Request, app: Services) -> LoadedModel:
    """The version is a number or an alias."""
    name, version = request.path_params["name"], request.path_params.get("version")
    if version:
        name += f":{version}" if version.isdigit() else f"@{version}"
    return await app.model(name, request)


def _infer(app: Services, loaded: LoadedModel, text: bytes, binary: bytes) -> Response:
    request = parse_body(text, InferRequest, app.settings)
    options = request.parameters or Parameters()
    rows = to_rows(request.inputs, binary, loaded.encoder.names)
    matrix, warnings = loaded.encoder.encode(rows, options.strict)
    probabilities = loaded.stack.score(matrix, app.models.threads).probabilities
    labels = np.array(loaded.model.classes, object)[loaded.stack.decide(probabilities), None]

    tensors, raw = [], b""
    for asked in request.outputs or [Output(name="predict"), Output(name="predict_proba")]:
        own = asked.parameters.binary_data if asked.parameters else None
        values = labels if asked.name == "predict" else probabilities
        tensor, data = to_output(
            asked.name, values, options.binary_data_output if own is None else own
        )
        tensors.append(tensor)
        raw += data
    # Parameters may only be scalars, so lists go as JSON text.
    extras = {"classes": loaded.model.classes, **({"warnings": warnings} if warnings else {})}
    reply = to_json(
        {
            "model_name": loaded.model.name,
            "model_version": str(loaded.model.version),
            **({} if request.id is None else {"id": request.id}),
            "parameters": {name: to_json(value).decode() for name, value in extras.items()},
            "outputs": tensors,
        }
    )
    if not raw:
        return Response(reply, media_type="application/json")
    return Response(reply + raw, 200, {_JSON_LENGTH: str(len(reply))}, "application/octet-stream")
