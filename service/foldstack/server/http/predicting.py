"""POST /predict. A small request never leaves the event loop, and a large one never runs on it."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial

from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from foldstack.arrays import Encoded, concatenated
from foldstack.data.columns.encoder import Faults
from foldstack.errors import TooLarge
from foldstack.model.predictor import Predictor
from foldstack.runtime.stack import ROWS_FOR_THREADS
from foldstack.schemas.base import Document, Notice, Row
from foldstack.schemas.monitoring import repeat_warnings
from foldstack.schemas.predictions import PredictRequest
from foldstack.server.http import admission
from foldstack.server.http.admission import LaneName
from foldstack.server.http.bodies import parse_body, read_body
from foldstack.server.http.request_body import SMALL_BODY
from foldstack.server.http.services import Services
from foldstack.server.serving.model_cache import LoadedModel
from foldstack.server.serving.recorder import NamedRow, Recorder, named_rows
from foldstack.settings import Settings
from foldstack.tasks.target import Target

_LONGEST_ON_THE_LOOP, _LONGEST_BATCH = 0.01, 0.25
# In a block, rows take a tenth of the time or less that they take alone.
_LONGEST_PREDICTION = 5
_SECONDS_PER_NUMBER = 1e-6

Waiting = list[tuple[Encoded, PredictRequest, float, asyncio.Future[list[Document]]]]


class Batcher:
    """A batcher for the requests that reach one model in the same turn of the event loop.

    There is no timer, so a request that comes alone waits for nothing. Rows are encoded before they
    get here, so a bad request has already failed alone.
    """

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._waiting: dict[tuple[LoadedModel, float | None, bool], Waiting] = {}
        self._seconds = 0.0

    def has_room(self, seconds: float) -> bool:
        return seconds < _LONGEST_ON_THE_LOOP and self._seconds < _LONGEST_BATCH

    def predict(
        self,
        loaded: LoadedModel,
        rows: Encoded,
        request: PredictRequest,
        seconds: float,
        arrived: float,
    ) -> asyncio.Future[list[Document]]:
        self._seconds += seconds
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._flush)
        future: asyncio.Future[list[Document]] = loop.create_future()
        alike = loaded, request.coverage, request.include_members
        self._waiting.setdefault(alike, []).append((rows, request, arrived, future))
        return future

    def _flush(self) -> None:
        batches, self._waiting, self._seconds = self._waiting, {}, 0
        for (loaded, coverage, include_members), waiting in batches.items():
            predictor = loaded.predictor
            try:
                parts = [rows for rows, *_ in waiting]
                scores = predictor.score(concatenated(parts, predictor.encoder.text_inputs))
                target = predictor.target.covering(coverage)
                records = predictor.records(scores, target, include_members)
            except Exception as error:
                for *_, future in waiting:
                    if not future.done():
                        future.set_exception(error)
                continue
            start = 0
            named: list[NamedRow] = []
            for (rows, _), request, arrived, future in waiting:
                if not future.done():
                    future.set_result(records[start : start + len(rows)])
                if request.ids:
                    named += named_rows(request.ids, request.rows, arrived, start)
                start += len(rows)
            self._recorder.note(loaded, scores, named)


class PredictEndpoint:
    def __init__(self, services: Services) -> None:
        self._settings, self._models = services.settings, services.models
        self._recorder, self._batcher = services.recorder, Batcher(services.recorder)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        ticket, models, body = admission.current.get(), self._models, await read_body(receive)
        size = len(body)
        if size <= SMALL_BODY:
            request = parse_body(body, PredictRequest, self._settings)
        else:
            parse = partial(parse_body, body, PredictRequest, self._settings)
            request = await ticket.run(parse)
            del parse
        del body
        loaded = models.peek(request.model) or await asyncio.to_thread(models.get, request.model)
        predictor, count = loaded.predictor, len(request.rows)
        scope["model_id"] = predictor.id
        target = predictor.target.covering(request.coverage)
        seconds = check_size(loaded, count, request.include_members, self._settings)
        if size <= SMALL_BODY and count < ROWS_FOR_THREADS and self._batcher.has_room(seconds):
            rows, warnings = predictor.encoder.encode(request.rows, request.strict)
            records = await self._batcher.predict(loaded, rows, request, seconds, scope["arrived"])
            parts = [_reply(predictor, records, warnings + _general_warnings(request, target))]
        else:
            answer = partial(
                _answer, loaded, target, request, models.threads, self._recorder, scope["arrived"]
            )
            parts = await ticket.run(answer, lane_for(seconds))
            ticket.keep_until_sent(sum(map(len, parts)))
        length = b"%d" % sum(map(len, parts))
        headers = [(b"content-type", b"application/json"), (b"content-length", length)]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        parts.reverse()
        while parts:
            await send(
                {"type": "http.response.body", "body": parts.pop(), "more_body": bool(parts)}
            )


def check_size(loaded: LoadedModel, rows: int, include_members: bool, settings: Settings) -> float:
    """Refuse a request over the limits, or return the seconds it would take to score row by row."""
    predictor = loaded.predictor
    cells = rows * len(predictor.encoder.names)
    numbers = rows * predictor.outputs * (1 + include_members * len(predictor.stack.members))
    if cells > settings.max_predict_cells:
        problem = (
            f"{cells:,} cells, over {settings.max_predict_cells:,} (FOLDSTACK_MAX_PREDICT_CELLS)"
        )
    elif numbers > settings.max_reply_numbers:
        most = settings.max_reply_numbers
        problem = f"{numbers:,} numbers in the reply, over {most:,} (FOLDSTACK_MAX_REPLY_NUMBERS)"
    else:
        return rows * loaded.seconds_per_row + (cells + numbers) * _SECONDS_PER_NUMBER
    raise TooLarge(f"For this model the rows make {problem}. Send fewer, or use /predict/file.")


def lane_for(seconds: float) -> LaneName:
    return "bulk" if seconds > _LONGEST_PREDICTION else "prediction"


def _reply(predictor: Predictor, records: list[Document], warnings: list[Notice]) -> bytes:
    reply: Document = {"model_id": predictor.id}
    if classes := predictor.target.class_names:
        reply["classes"] = classes
    reply["predictions"], reply["warnings"] = records, warnings
    return to_json(reply)


def _answer(
    loaded: LoadedModel,
    target: Target,
    request: PredictRequest,
    threads: Executor,
    recorder: Recorder,
    arrived: float,
) -> list[bytes]:
    """Build the reply in parts, so that no step holds the GIL for long."""
    faults, parts = Faults(request.strict), list[bytes]()
    predictor, ids, sent, first = loaded.predictor, request.ids or [], request.rows, 0
    for scores in predictor.score_rows(sent if ids else _draining(sent), faults, threads):
        own = slice(first, first := first + len(scores.rows))
        recorder.note(loaded, scores, named_rows(ids[own], sent[own], arrived))
        if ids:
            recorder.keep_up()
        records = to_json(predictor.records(scores, target, request.include_members))[1:-1]
        parts.append(b"," + records if parts else records)
    warnings = faults.warnings() + _general_warnings(request, target)
    before, key, after = _reply(predictor, [], warnings).partition(b'"predictions":[')
    return [before + key, *parts, after]


def _general_warnings(request: PredictRequest, target: Target) -> list[Notice]:
    ids = request.ids or []
    # A lone ID cannot repeat, and one-row requests are the ones that must be quickest.
    return target.warnings() + (repeat_warnings(ids) if len(ids) > 1 else [])


def _draining(rows: list[Row]) -> Iterator[Row]:
    """Yield the rows while removing them from the list, so each is freed once it is encoded."""
    rows.reverse()
    while rows:
        yield rows.pop()
