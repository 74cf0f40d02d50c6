"""The protocol's routes. It has a specification of its own, so they stay out of our OpenAPI."""

import asyncio
import re
import time
from functools import partial
from typing import Any

import numpy as np
from fastapi import APIRouter, Request, Response
from pydantic_core import to_json

from foldstack import __version__
from foldstack.data.columns.encoder import Faults
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.model.predictor import Predictor
from foldstack.schemas.base import Document
from foldstack.server.http import admission
from foldstack.server.http.bodies import parse_body, read_body
from foldstack.server.http.inference.tensors import (
    InferRequest,
    Output,
    Parameters,
    datatype_of,
    to_output,
    to_rows,
)
from foldstack.server.http.policies import Policy
from foldstack.server.http.predicting import check_size, lane_for
from foldstack.server.http.routes.health import check_ready
from foldstack.server.http.services import App, Services
from foldstack.server.serving.model_cache import LoadedModel
from foldstack.server.serving.traffic import Traffic
from foldstack.tasks.formatting import as_tensors
from foldstack.tasks.target import Target

router = APIRouter(include_in_schema=False)

_DATATYPES = {"number": "FP64", "string": "BYTES"}
_JSON_LENGTH = "Inference-Header-Content-Length"


@router.get("/v2")
@Policy(key="predict", quiet=True)
async def server_metadata() -> Document:
    return {"name": "foldstack", "version": __version__, "extensions": ["binary_tensor_data"]}


@router.get("/v2/health/live")
@Policy(key="none", quiet=True)
async def server_live() -> Document:
    return {"live": True}


@router.get("/v2/health/ready")
@Policy(key="none", quiet=True)
def server_ready(app: App) -> Document:
    check_ready(app)
    return {"ready": True}


@router.get("/v2/models/{name}")
@router.get("/v2/models/{name}/versions/{version}")
@Policy(key="predict", quiet=True)
async def model_metadata(request: Request, app: App) -> Document:
    predictor = (await _model(request, app)).predictor
    versions = await asyncio.to_thread(app.store.registry.versions, predictor.spec.name)
    outputs = as_tensors(predictor.target, predictor.target.fields(predictor.no_outputs))
    return {
        "name": predictor.spec.name,
        "versions": list(map(str, versions)),
        "platform": "foldstack",
        "inputs": [
            {"name": kind.column.name, "datatype": _DATATYPES[kind.json_type], "shape": [-1, 1]}
            for kind in predictor.encoder.kinds
        ],
        "outputs": [
            {"name": name, "datatype": datatype_of(values), "shape": [-1, values.shape[1]]}
            for name, values in outputs.items()
        ],
        "parameters": _parameters(**_classes(predictor.target)),
    }


@router.get("/v2/models/{name}/ready")
@router.get("/v2/models/{name}/versions/{version}/ready")
@Policy(key="predict", quiet=True)
async def model_ready(request: Request, app: App) -> Document:
    return {"name": (await _model(request, app)).predictor.spec.name, "ready": True}


@router.post("/v2/models/{name}/infer")
@router.post("/v2/models/{name}/versions/{version}/infer")
@Policy(key="predict", lane="prediction", quiet=True)
async def infer(request: Request, app: App) -> Response:
    # The raw body, since tritonclient sends no Content-Type even for JSON.
    loaded, body = await _model(request, app), await read_body(request.receive)
    declared = request.headers.get(_JSON_LENGTH, str(len(body)))
    if not re.fullmatch("[0-9]{1,12}", declared) or int(declared) > len(body):
        raise InvalidInput(f"{_JSON_LENGTH} must be the length of the JSON that opens the body.")
    ticket, split = admission.current.get(), int(declared)
    asked = await ticket.run(partial(parse_body, body[:split], InferRequest, app.settings))
    seconds = check_size(
        loaded, max(t.shape[0] if t.shape else 1 for t in asked.inputs), False, app.settings
    )
    traffic = app.traffic(_reference(request), loaded, request.scope)
    answer = partial(_answer, traffic, asked, body[split:])
    reply = await ticket.run(answer, lane_for(seconds))
    ticket.keep_until_sent(len(reply.body))
    return reply


async def _model(request: Request, app: Services) -> LoadedModel:
    return await app.model(_reference(request), request)


def _reference(request: Request) -> str:
    """Return the model that the path names. Its version may be a number or an alias."""
    name, version = request.path_params["name"], request.path_params.get("version")
    if version:
        name += f":{version}" if version.isdigit() else f"@{version}"
    return name


def _answer(traffic: Traffic, request: InferRequest, binary: bytes) -> Response:
    """The reply names one version, so a challenger gets its share as whole requests."""
    infer, started = partial(_infer, traffic, request, binary), time.monotonic()
    reply = infer(traffic.predictor)
    if traffic.chosen(None, 1) is None:
        return reply
    return traffic.attempt(infer, time.monotonic() - started) or reply


def _infer(
    traffic: Traffic, request: InferRequest, binary: bytes, predictor: Predictor
) -> Response:
    options = request.parameters or Parameters()
    target = predictor.target.covering(options.coverage)
    # A lone matrix has the champion's order of columns.
    reader = traffic.predictor if len(request.inputs) == 1 else predictor
    rows = to_rows(request.inputs, binary, reader.encoder)
    faults, blocks = Faults(options.strict), []
    threads = traffic.threads if predictor is traffic.predictor else None
    for scores in predictor.score_rows(rows, faults, threads):
        traffic.count(predictor, scores, traffic.at)
        blocks.append(scores.outputs)
    outputs, warnings = as_tensors(target, target.fields(np.concatenate(blocks))), faults.warnings()
    warnings += target.warnings()

    tensors, raw = [], b""
    for asked in request.outputs or [Output.model_validate({"name": name}) for name in outputs]:
        if asked.name not in outputs:
            raise InvalidInput(
                f"There is no output {quoted(asked.name)}. There are {listed(outputs)}."
            )
        own = asked.parameters.binary_data if asked.parameters else None
        tensor, data = to_output(
            asked.name, outputs[asked.name], options.binary_data_output if own is None else own
        )
        tensors.append(tensor)
        raw += data

    reply = to_json(
        {
            "model_name": predictor.spec.name,
            "model_version": str(predictor.spec.version),
            **({} if request.id is None else {"id": request.id}),
            "parameters": _parameters(**_classes(target), warnings=warnings),
            "outputs": tensors,
        }
    )
    if not raw:
        return Response(reply, media_type="application/json")
    return Response(reply + raw, 200, {_JSON_LENGTH: str(len(reply))}, "application/octet-stream")


def _classes(target: Target) -> dict[str, list[str]]:
    return {"classes": target.answer_names} | {
        f"{part.name}.classes": part.target.answer_names for part in target.parts
    }


def _parameters(**lists: list[Any]) -> dict[str, str]:
    """Encode the non-empty lists as JSON text, since parameters may only be scalars."""
    return {name: to_json(items).decode() for name, items in lists.items() if items}
