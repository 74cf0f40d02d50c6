"""Error replies, in the format of RFC 9457."""

import logging
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from foldstack import errors
from foldstack.schemas.base import Problem, invalid_fields
from foldstack.server.http.policies import Policies

MEDIA_TYPE = "application/problem+json"

logger = logging.getLogger(__name__)

_STATUSES: dict[type[Exception], int] = {
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.UnsupportedEncoding: 415,
    errors.InvalidInput: 422,
    errors.QueueFull: 429,
    errors.Busy: 503,
    errors.Unavailable: 503,
    errors.DamagedArtifact: 503,
    errors.NewerFormat: 503,
    errors.OutOfMemory: 503,
    errors.StorageFull: 507,
}
_HEADERS: dict[type[Exception], dict[str, str]] = {
    errors.Unauthorized: {"www-authenticate": "Bearer"},
    errors.UnsupportedEncoding: {"accept-encoding": "gzip, deflate"},
    errors.Busy: {"retry-after": "5"},
    errors.QueueFull: {"retry-after": "30"},
    errors.Unavailable: {"retry-after": "5"},
}


def error_reply(error: errors.FoldstackError, path: str) -> Response:
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
    if status > 500:  # The cause is the operator's to mend, and only the client would hear it.
        logger.warning(error.code, extra={"detail": str(error)})
    headers = next((found for kind, found in _HEADERS.items() if isinstance(error, kind)), {})
    return _reply(Problem.of(error, status), path, headers)


def _reply(problem: Problem, path: str, headers: dict[str, str]) -> Response:
    status = problem.status or 500
    if path == "/v2" or path.startswith("/v2/"):
        # The Open Inference Protocol has its own error shape, and 400 for a bad request.
        return JSONResponse({"error": problem.detail}, 400 if status == 422 else status, headers)
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)


def install_handlers(app: FastAPI, policies: Policies) -> None:
    """Restate the framework's errors. Our own pass through to the gateway, which answers them."""

    @app.exception_handler(RequestValidationError)
    async def parameters(request: Request, error: RequestValidationError) -> Response:
        found = [each | {"loc": each["loc"][1:]} for each in error.errors()]
        return error_reply(invalid_fields(found), request.scope["path"])

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        path, detail, headers = request.scope["path"], error.detail, dict(error.headers or {})
        if error.status_code == 405:  # The framework knows only the first route with this path.
            headers = {"allow": ", ".join(policies.methods_of(path))}
        if error.status_code in (404, 405):
            detail = f"There is no route {request.method} {errors.quoted(path)}. See `/docs`."
        code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "-")
        problem = Problem.coded(code, detail, status=error.status_code)
        return _reply(problem, path, headers)
