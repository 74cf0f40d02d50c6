"""What every request passes through: an ID, access, the size limit, metrics and the log.

It is plain ASGI, because a prediction takes less time than FastAPI's own routing does.
"""

import itertools
import logging
import re
import secrets
import time

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldstack import logs
from foldstack.api.access import Access
from foldstack.api.policies import Policies, Policy
from foldstack.api.predicting import PredictEndpoint
from foldstack.api.problems import error_reply
from foldstack.api.services import Services
from foldstack.errors import FoldstackError, OutOfMemory, TooLarge

logger = logging.getLogger(__name__)

_USABLE_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE"})
_FORM_OVERHEAD = 16 << 10


class Gateway:
    def __init__(
        self, app: ASGIApp, services: Services, access: Access, policies: Policies
    ) -> None:
        self._policies, self._predict_policy = policies, policies.of("POST", "/predict")
        self._app, self._access, self._metrics = app, access, services.metrics
        self._predict = PredictEndpoint(services)
        self._ids = map((secrets.token_hex(4).encode() + b"-%x").__mod__, itertools.count(1))
        settings = services.settings
        self._json_limit = (
            settings.max_json_bytes,
            (
                f"The body is larger than {settings.max_json_mb:g} MiB (FOLDSTACK_MAX_JSON_MB). "
                "Send a large table as a file."
            ),
        )
        self._upload_limit = (
            settings.max_upload_bytes + _FORM_OVERHEAD,
            (f"The upload is over {settings.max_upload_mb:g} MiB (FOLDSTACK_MAX_UPLOAD_MB)."),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 0
        path, method, headers = scope["path"], scope["method"], dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if not (request_id and _USABLE_REQUEST_ID.fullmatch(request_id)):
            request_id = next(self._ids)
        logs.request_id.set(request_id.decode())
        is_predict = path == "/predict" and method == "POST"
        policy = self._predict_policy if is_predict else self._policies.of(method, path)

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                ours = (b"x-request-id", request_id), (b"x-content-type-options", b"nosniff")
                message["headers"] = [*message["headers"], *ours]
            await send(message)

        try:
            self._access.check(policy, headers)
            app = self._predict if is_predict else self._app
            await app(scope, self._limited(receive, policy, headers), send_noting_status)
        except ClientDisconnect:
            status = 499
        except Exception as error:
            if status:
                raise  # The server then breaks the reply off, so it cannot pass for whole.
            await error_reply(_presentable(error), path)(scope, receive, send_noting_status)
        finally:
            route = path if is_predict else getattr(scope.get("route"), "path", "other")
            self._record(scope, route, policy, status, time.perf_counter() - started)

    def _limited(self, receive: Receive, policy: Policy, headers: dict[bytes, bytes]) -> Receive:
        is_form = headers.get(b"content-type", b"").lower().startswith(b"multipart/form-data")
        takes_files = is_form and policy.takes_uploads
        left, message = self._upload_limit if takes_files else self._json_limit
        if declared := headers.get(b"content-length"):
            if int(declared) > left:
                raise TooLarge(message)
            return receive  # The server delivers no more than was declared.

        async def counting() -> Message:
            nonlocal left
            received = await receive()
            left -= len(received.get("body", b""))
            if left < 0:
                raise TooLarge(message)
            return received

        return counting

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


def _presentable(error: Exception) -> FoldstackError:
    if isinstance(error, FoldstackError):
        return error
    if isinstance(error, MemoryError):
        return OutOfMemory("The server has too little memory for this request.")
    logger.exception("request crashed")
    return FoldstackError(f"Something went wrong. The log has it under {logs.request_id.get()}.")
