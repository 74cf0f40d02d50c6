"""Scoring small requests together, on the event loop."""

import asyncio
from typing import Any

from foldstack.arrays import Encoded, Matrix, concatenated
from foldstack.model.predictor import Predictor
from foldstack.runtime.stack import Scores
from foldstack.schemas.base import Document
from foldstack.schemas.predictions import PredictRequest
from foldstack.server.serving.traffic import Traffic

_LONGEST_ON_THE_LOOP, _LONGEST_BATCH = 0.01, 0.25
Answered = tuple[list[Document], Matrix]
"""A request's records, and its outputs."""
Waiting = list[tuple[Encoded, asyncio.Future[Answered]]]


class Batcher:
    """A batcher for the requests that reach one model in the same turn of the event loop.

    There is no timer, so a request that comes alone waits for nothing. Rows are encoded before they
    get here, so a bad request has already failed alone.
    """

    def __init__(self) -> None:
        self._waiting: dict[tuple[Any, ...], tuple[Traffic, PredictRequest, Waiting]] = {}
        self._seconds = 0.0

    def has_room(self, seconds: float) -> bool:
        return seconds < _LONGEST_ON_THE_LOOP and self._seconds < _LONGEST_BATCH

    def predict(
        self, traffic: Traffic, rows: Encoded, request: PredictRequest, seconds: float
    ) -> asyncio.Future[Answered]:
        self._seconds += seconds
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._flush)
        future: asyncio.Future[Answered] = loop.create_future()
        options = request.coverage, request.include_members, request.at, request.monitored
        alike = self._waiting.setdefault((traffic.predictor, options), (traffic, request, []))
        alike[2].append((rows, future))
        return future

    def _flush(self) -> None:
        batches, self._waiting, self._seconds = self._waiting, {}, 0
        for traffic, request, waiting in batches.values():
            predictor = traffic.predictor
            try:
                parts = [rows for rows, _ in waiting]
                scores = predictor.score(concatenated(parts, predictor.encoder.text_inputs))
                records = records_for(predictor, scores, request)
            except Exception as error:
                for _, future in waiting:
                    if not future.done():
                        future.set_exception(error)
                continue
            start = 0
            for (rows, _), future in waiting:
                own = slice(start, start := start + len(rows))
                if not future.done():
                    future.set_result((records[own], scores.outputs[own]))
            traffic.count(predictor, scores, traffic.at)


def records_for(predictor: Predictor, scores: Scores, request: PredictRequest) -> list[Document]:
    target = predictor.target.covering(request.coverage)
    return predictor.records(scores, target, request.include_members)
