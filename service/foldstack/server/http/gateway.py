"""The outermost layer, which gives every request an ID, access control, admission and logging.

It is plain ASGI, because a prediction takes less time than FastAPI's own routing does.
"""

import itertools
import logging
import re
import secrets
import time
from functools import partial

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldstack import logs
from foldstack.cancellation import Abandoned
from foldstack.errors import Busy, FoldstackError, OutOfMemory
from foldstack.server.http import admission
from foldstack.server.http.access import Access
from foldstack.server.http.admission import Ticket
from foldstack.server.http.allowance import Claim
from foldstack.server.http.policies import Policies, Policy
from foldstack.server.http.predicting import PredictEndpoint
from foldstack.server.http.problems import error_reply
from foldstack.server.http.request_body import RequestBody
from foldstack.server.http.routes.forecasts import forecast
from foldstack.server.http.services import Services

logger = logging.getLogger(__name__)

_USABLE_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_METHODS = frozenset({"GET", "POST", "PUT", "DELETE"})
_CLIENT_GONE = 499
_LINGERING = 3  # In client timeouts: how long the rest of a refused body is read and dropped.


class Gateway:
    def __init__(
        self, app: ASGIApp, services: Services, access: Access, policies: Policies
    ) -> None:
        self._policies = policies
        self._app, self._access, self._metrics = app, access, services.metrics
        endpoints: dict[str, ASGIApp] = {
            "/predict": PredictEndpoint(services),
            "/forecast": partial(_forecast, services),
        }
        self._direct = {path: (own, policies.of("POST", path)) for path, own in endpoints.items()}
        self._ids = map((secrets.token_hex(4).encode() + b"-%x").__mod__, itertools.count(1))
        self._settings, self._admission = services.settings, services.admission

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status, is_early = time.perf_counter(), 0, False
        path, method, headers = scope["path"], scope["method"], dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if not (request_id and _USABLE_REQUEST_ID.fullmatch(request_id)):
            request_id = next(self._ids)
        logs.request_id.set(request_id.decode())
        if method == "HEAD":  # The server keeps its own scope, and so leaves the body out.
            scope, method = {**scope, "method": "GET"}, "GET"
        scope["arrived"] = time.time()
        direct = self._direct.get(path) if method == "POST" else None
        app, policy = direct or (self._app, self._policies.of(method, path))
        body = RequestBody(receive, headers)
        ticket = Ticket(self._admission, body.receive, policy.lane, policy.key == "full")
        admission.current.set(ticket)

        async def reply(message: Message) -> None:
            nonlocal status, is_early
            if message["type"] == "http.response.start":
                status = message["status"]
                ticket.step_aside()
                ours = [(b"x-request-id", request_id), (b"x-content-type-options", b"nosniff")]
                if body.unread and body.may_never_come:
                    ours.append((b"connection", b"close"))
                message["headers"] = [*message["headers"], *ours]
            elif body.unread and not message.get("more_body"):
                is_early = True
                message = {**message, "more_body": True}  # It is ended below.
            if (claim := ticket.claim) and claim.size and status < 400:
                await _sending(claim, send, message)
            else:
                await send(message)

        try:
            scope["key_name"], scope["is_trusted"] = self._access.check(policy, headers)
            await app(scope, body.admit(ticket, policy.takes_uploads, self._settings), reply)
        except (ClientDisconnect, Abandoned):
            status = _CLIENT_GONE
        except Exception as error:
            if status:
                raise  # The server then breaks the reply off, so it cannot pass for whole.
            await error_reply(_presentable(error), path)(scope, receive, reply)
        finally:
            ticket.close()
            route = path if direct else getattr(scope.get("route"), "path", "other")
            self._record(scope, route, policy, status, time.perf_counter() - started)
        if is_early:
            await body.discard(_LINGERING * self._settings.client_timeout_seconds)
            await send({"type": "http.response.body"})

    def _record(
        self, scope: Scope, route: str, policy: Policy, status: int, seconds: float
    ) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._metrics.observe((method, route, scope.get("model_id", ""), status), seconds)
        level = logging.DEBUG if status < 400 and policy.quiet else logging.INFO
        if logger.isEnabledFor(level):
            details = {"method": method, "path": scope["path"], "status": status}
            details |= {"model_id": scope.get("model_id"), "ms": round(seconds * 1000, 2)}
            logger.log(level, "request", extra=details)


async def _forecast(services: Services, scope: Scope, receive: Receive, send: Send) -> None:
    response = await forecast(Request(scope, receive), services)
    await response(scope, receive, send)


async def _sending(claim: Claim, send: Send, message: Message) -> None:
    """Send a part of a reply that takes up room, and break it off if that room goes to another."""
    try:
        await claim.for_client(send(message))
    except Busy:
        raise Abandoned from None
    claim.moved(len(message.get("body", b"")))


def _presentable(error: Exception) -> FoldstackError:
    if isinstance(error, FoldstackError):
        return error
    if isinstance(error, MemoryError):
        return OutOfMemory("The server has too little memory for this request.")
    logger.exception("request crashed")
    return FoldstackError(
        "Something went wrong inside the service. "
        f"Its log has the details under the request ID {logs.request_id.get()}."
    )
