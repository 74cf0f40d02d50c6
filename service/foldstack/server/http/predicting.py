"""POST /predict. A small request never leaves the event loop, and a large one never runs on it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat

import numpy as np
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from foldstack.arrays import Mask
from foldstack.data.columns.encoder import Faults
from foldstack.errors import TooLarge
from foldstack.model.predictor import Predictor
from foldstack.runtime.stack import ROWS_FOR_THREADS
from foldstack.schemas.base import Document, Notice, Row
from foldstack.schemas.monitoring import repeat_warnings
from foldstack.schemas.predictions import PredictRequest
from foldstack.server.http import admission
from foldstack.server.http.admission import LaneName
from foldstack.server.http.batching import Batcher, records_for
from foldstack.server.http.bodies import parse_body, read_body
from foldstack.server.http.request_body import SMALL_BODY
from foldstack.server.http.services import Services
from foldstack.server.serving.log_writer import NOT_LOGGED
from foldstack.server.serving.model_cache import LoadedModel
from foldstack.server.serving.traffic import Traffic
from foldstack.settings import Settings

# In a block, rows take a tenth of the time or less that they take alone.
_LONGEST_PREDICTION = 5
_SECONDS_PER_NUMBER = 1e-6


class PredictEndpoint:
    def __init__(self, services: Services) -> None:
        self._services, self._batcher = services, Batcher()
        self._settings, self._models = services.settings, services.models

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
        seconds = check_size(loaded, count, request.include_members, self._settings)
        traffic = self._services.traffic(request.model, loaded, scope, request.at)
        traffic.is_monitored, warnings = request.monitored, _general_warnings(request, predictor)
        is_quick = size <= SMALL_BODY and count < ROWS_FOR_THREADS
        is_quick &= not (traffic.alias and predictor.spec.related)
        chosen = traffic.chosen(request.ids, count) if is_quick and traffic.alias else None
        if is_quick and chosen is None and self._batcher.has_room(seconds):
            request.rows, of_related = predictor.rows_with_features(request.rows, request.strict)
            rows, faults = predictor.encoder.encode(request.rows, request.strict)
            records, outputs = await self._batcher.predict(traffic, rows, request, seconds)
            if request.ids:
                sent = traffic.sent(request.ids, request.rows, traffic.at)
                if not await traffic.recorder.log.write_a_few(predictor, outputs, sent):
                    warnings.append(NOT_LOGGED)
            parts = [_reply(predictor.id, predictor, records, of_related + faults + warnings)]
        else:
            choose = (lambda: chosen) if is_quick else partial(traffic.chosen, request.ids, count)
            answer = partial(_answer, traffic, request, choose, warnings)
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
        size, most, setting = f"{cells:,} input cells", settings.max_predict_cells, "PREDICT_CELLS"
    elif numbers > settings.max_reply_numbers:
        size = f"{numbers:,} numbers in the reply"
        most, setting = settings.max_reply_numbers, "REPLY_NUMBERS"
    else:
        return rows * loaded.seconds_per_row + (cells + numbers) * _SECONDS_PER_NUMBER
    raise TooLarge(
        f"For this model the rows make {size}, and the limit is {most:,}. Send fewer rows. Or send "
        f"them as a file to `POST /predict/file`. Or raise `FOLDSTACK_MAX_{setting}`."
    )


def lane_for(seconds: float) -> LaneName:
    return "bulk" if seconds > _LONGEST_PREDICTION else "prediction"


def _reply(
    model_id: str, predictor: Predictor, records: list[Document], warnings: list[Notice]
) -> bytes:
    reply: Document = {"model_id": model_id}
    if classes := predictor.target.answer_names:
        reply["classes"] = classes
    reply["predictions"], reply["warnings"] = records, warnings
    return to_json(reply)


def _answer(
    traffic: Traffic,
    request: PredictRequest,
    choose: Callable[[], Mask | None],
    warnings: list[Notice],
) -> list[bytes]:
    """Build the reply in parts, so that no step holds the GIL for long."""
    faults, parts, versions = Faults(request.strict), list[bytes](), set[str]()
    predictor, ids, first, chosen = traffic.predictor, request.ids, 0, choose()
    sent, of_related = traffic.rows_with_features(request.rows, request.strict)
    request.rows, warnings = sent, warnings + of_related
    rows, started = sent if ids or chosen is not None else _draining(sent), time.monotonic()
    for scores in predictor.score_rows(rows, faults, traffic.threads):
        own, seconds = slice(first, first := first + len(scores.rows)), time.monotonic() - started
        records = records_for(predictor, scores, request)
        traffic.count(predictor, scores, traffic.at)
        if chosen is not None and (places := np.flatnonzero(chosen[own]).tolist()):
            theirs = [sent[own.start + at] for at in places]
            work = partial(_challengers_answer, traffic, request, theirs)
            replacements, of_theirs = traffic.attempt(work, seconds) or ([], [])
            warnings += of_theirs
            for at, record in zip(places, replacements, strict=False):
                records[at] = record
        if chosen is not None:
            versions |= {record.get("model_id", predictor.id) for record in records}
        if ids:
            logged = traffic.sent(ids[own], sent[own], traffic.at)
            if not traffic.recorder.log.write(predictor, scores.outputs, logged):
                warnings.append(NOT_LOGGED)
        text, started = to_json(records)[1:-1], time.monotonic()
        parts.append(b"," + text if parts else text)
    if ids and len(ids) >= ROWS_FOR_THREADS and NOT_LOGGED not in warnings:
        traffic.recorder.save_counts()  # So that every process counts what it finds in the log.
    by_kind = {(each.code, each.column): each for each in [*warnings, *faults.warnings()]}
    in_order = sorted(by_kind.values(), key=lambda each: each.column is None)
    model_id = versions.pop() if len(versions) == 1 else predictor.id
    before, key, after = _reply(model_id, predictor, [], in_order).partition(b'"predictions":[')
    return [before + key, *parts, after]


def _challengers_answer(
    traffic: Traffic, request: PredictRequest, rows: list[Row], challenger: Predictor
) -> tuple[list[Document], list[Notice]]:
    faults, records = Faults(request.strict), list[Document]()
    for scores in challenger.score_rows(rows, faults):
        records += records_for(challenger, scores, request)
        if not request.ids:  # Rows with IDs are counted when it scores them from the log.
            traffic.count(challenger, scores, traffic.at)
    return [record | {"model_id": challenger.id} for record in records], faults.warnings()


def _general_warnings(request: PredictRequest, predictor: Predictor) -> list[Notice]:
    ids, warnings = request.ids or [], predictor.target.covering(request.coverage).warnings()
    # A lone ID cannot repeat, and one-row requests are the ones that must be quickest.
    return warnings + (repeat_warnings(zip(ids, repeat(None))) if len(ids) > 1 else [])


def _draining(rows: list[Row]) -> Iterator[Row]:
    """Yield the rows while removing them from the list, so each is freed once it is encoded."""
    rows.reverse()
    while rows:
        yield rows.pop()
