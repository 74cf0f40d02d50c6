"""uvicorn's HTTP/1.1 protocol, with client timeouts and a workaround for HTTP/2 upgrade offers."""

import asyncio
import logging
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from foldstack.schemas.base import Problem

logger = logging.getLogger(__name__)

_HTTP2_OFFER = b"\r\nUpgrade: h2c\r\n"
_MOST_OFFERS = 8  # In one read. Each costs a call of the parser.
_LARGEST_HEAD = 1 << 20
_LEAST_PROGRESS = 16 << 10
_SECONDS_TO_CATCH_UP = 0.05


class GuardedProtocol(HttpToolsProtocol):
    """A protocol that ends a connection whose client has moved too few bytes for a whole period.

    Each connection has one timer that checks it, so a request needs no timer of its own.
    """

    def __init__(self, *arguments: Any, period: float, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._period, self._in_body, self._head_size = period, False, 0
        self._progress, self._unsent, self._was_waiting = 0, 0, True

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(self._period, self._check_progress)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        # Java's client offers HTTP/2 in each request, and httptools then drops the body. A server
        # may ignore the offer, so it is taken out, unless it turns out to be part of a body.
        first, *others = data.split(_HTTP2_OFFER, _MOST_OFFERS)
        self._parse(first)
        for piece in others:
            self._parse(_HTTP2_OFFER + piece if self._in_body else b"\r\n" + piece)

    def _parse(self, data: bytes) -> None:
        if self._in_body:
            self._progress += len(data)
        else:
            if self._head_size > _LARGEST_HEAD:
                return self._refuse(
                    431, "Request Header Fields Too Large", "The headers are over 1 MiB."
                )
            self._head_size += len(data)
        return super().data_received(data)

    def on_headers_complete(self) -> None:
        self._in_body, self._head_size, self._was_waiting = True, 0, False
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._in_body = False
        super().on_message_complete()

    def resume_writing(self) -> None:
        self._was_waiting = False
        super().resume_writing()

    def timeout_keep_alive_handler(self) -> None:
        """Leave idle connections to `_check_progress`.

        uvicorn would close one after 5 s, which is just when many clients last use it, and would
        do so even under a request that a busy server has not yet read.
        """

    def _check_progress(self, is_sure: bool = False) -> None:
        unsent, cycle = self.transport.get_write_buffer_size(), self.cycle
        if self._in_body:
            awaits_client = not (self.flow.read_paused or cycle.waiting_for_100_continue)
        else:
            awaits_client = cycle is None or cycle.response_complete
        waiting = awaits_client or unsent > 0
        progress = self._progress + max(0, self._unsent - unsent)
        if not (waiting and self._was_waiting and progress < _LEAST_PROGRESS):
            self._progress, self._unsent, self._was_waiting = 0, unsent, waiting
            self._timer = self.loop.call_later(self._period, self._check_progress)
        elif is_sure:
            detail = "The request came too slowly. The limit is `FOLDSTACK_CLIENT_TIMEOUT_SECONDS`."
            self._refuse(408, "Request Timeout", detail)
        else:  # If it was the server that was held up, the client's bytes are waiting unread.
            self._timer = self.loop.call_later(_SECONDS_TO_CATCH_UP, self._check_progress, True)

    def _refuse(self, status: int, phrase: str, detail: str) -> None:
        unanswered = not self.cycle.response_started if self._in_body else self._head_size > 0
        if self.transport.get_write_buffer_size():
            self.transport.abort()  # `close` would wait for a reader that never reads.
            return
        if unanswered and not self.transport.is_closing():
            problem = Problem.coded(phrase.lower().replace(" ", "-"), detail, status=status)
            body = problem.model_dump_json()
            logger.info("connection cut off", extra={"status": status, "detail": detail})
            self.transport.write(
                f"HTTP/1.1 {status} {phrase}\r\ncontent-type: application/problem+json\r\n"
                f"content-length: {len(body)}\r\nconnection: close\r\n\r\n{body}".encode()
            )
        self.transport.close()
