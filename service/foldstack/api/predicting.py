"""POST /predict. A small request never leaves the event loop, and a large one never runs on it."""

import asyncio
from concurrent.futures import Executor

import numpy as np
from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from foldstack.api.bodies import SMALL_BODY, parse_body
from foldstack.api.services import Services
from foldstack.arrays import Matrix
from foldstack.contracts.predictions import PredictRequest
from foldstack.predictor.predictor import Predictor
from foldstack.runtime.stack import ROWS_FOR_THREADS, Scores

_LONGEST_ON_THE_LOOP = 0.01

Waiting = list[tuple[Matrix, asyncio.Future[Scores]]]


class Batcher:
    """Scores together the requests that reach one model in the same turn of the event loop.

    There is no timer, so a request that comes alone waits for nothing. Rows are encoded before they
    get here, so a bad request has already failed alone.
    """

    def __init__(self) -> None:
        self._waiting: dict[Predictor, Waiting] = {}

    def score(self, predictor: Predictor, rows: Matrix) -> asyncio.Future[Scores]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._flush)
        future: asyncio.Future[Scores] = loop.create_future()
        self._waiting.setdefault(predictor, []).append((rows, future))
        return future

    def _flush(self) -> None:
        batches, self._waiting = self._waiting, {}
        for predictor, waiting in batches.items():
            try:
                scores = predictor.stack.score(np.concatenate([rows for rows, _ in waiting]))
            except Exception as error:
                for _, future in waiting:
                    if not future.done():
                        future.set_exception(error)
                continue
            start = 0
            for rows, future in waiting:
                if not future.done():
                    future.set_result(scores.rows(slice(start, start + len(rows))))
                start += len(rows)


class PredictEndpoint:
    def __init__(self, services: Services) -> None:
        self._settings, self._models, self._batcher = services.settings, services.models, Batcher()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = await _read(receive)
        if len(body) <= SMALL_BODY:
            request = parse_body(body, PredictRequest, self._settings)
        else:
            request = await asyncio.to_thread(parse_body, body, PredictRequest, self._settings)
        models = self._models
        loaded = models.peek(request.model) or await asyncio.to_thread(models.get, request.model)
        predictor = loaded.predictor
        scope["model_id"] = predictor.model.id

        count = len(request.rows)
        if count < ROWS_FOR_THREADS and count * loaded.seconds_per_row < _LONGEST_ON_THE_LOOP:
            rows, warnings = predictor.encoder.encode(request.rows, request.strict)
            scores = await self._batcher.score(predictor, rows)
            reply = to_json(predictor.reply(scores, warnings, request.include_members))
        else:
            reply = await asyncio.to_thread(_answer, predictor, request, models.threads)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(reply))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": reply})


def _answer(predictor: Predictor, request: PredictRequest, threads: Executor) -> bytes:
    scores, warnings = predictor.score_rows(request.rows, request.strict, threads)
    return to_json(predictor.reply(scores, warnings, request.include_members))


async def _read(receive: Receive) -> bytes:
    parts = []
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        parts.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(parts)
