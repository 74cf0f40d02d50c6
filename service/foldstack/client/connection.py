"""The HTTP layer: requests, pages, uploads, downloads and errors."""

import json
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from typing import IO, Any

import httpx

from foldstack import errors
from foldstack.client.wire import given
from foldstack.errors import FoldstackError, InvalidInput, Unauthorized, Unavailable
from foldstack.interface.arguments import Related, related_data, stored_tables
from foldstack.schemas.datasets import ReadOptions
from foldstack.sources.opening import Data, opened

_LARGEST_PAGE = 200
# The service closes a connection that stays idle, so this side lets go of it well before.
_IDLE_SECONDS = 2
_HUNG_UP = (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError)


class Connection:
    """A request that is `repeatable` is sent once more if the other side hangs up on it.

    That cannot be told from a crash after the work was done, so only a GET is so by default.
    """

    def __init__(self, url: str, key: str | None) -> None:
        try:
            parsed = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL:
            raise InvalidInput(
                "The service's URL is not valid. Write it like http://127.0.0.1:8000."
            ) from None
        if not (key := (key or "").strip()).isprintable():
            raise InvalidInput("The API key must be one line of text.")
        self.url = str(parsed.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")
        self._auth = (parsed.username, parsed.password) if parsed.userinfo else None
        self._headers = {b"authorization": f"Bearer {key}".encode()} if key else {}
        self._pools: dict[int, httpx.Client] = {}

    def close(self) -> None:
        if pool := self._pools.pop(os.getpid(), None):
            pool.close()

    def call(self, method: str, path: str, **request: Any) -> Any:
        with self._stream(method, path, **request) as reply:
            if not reply.read():
                return None
            return reply.json() if "json" in reply.headers.get("content-type", "") else reply.text

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, params=given(**query))

    def items(self, path: str, most: int | None, **query: Any) -> list[Any]:
        found: list[Any] = []
        cursor, limit = "", min(most or _LARGEST_PAGE, _LARGEST_PAGE)
        while cursor is not None and (most is None or len(found) < most):
            page = self.get(path, cursor=cursor, limit=limit, **query)
            found += page["items"]
            cursor = page["next_cursor"]
        return found[:most]

    def send_file(self, path: str, table: Data, reading: ReadOptions | None, **fields: Any) -> Any:
        with form(table, reading, **fields) as request:
            return self.call("POST", path, **request)

    @contextmanager
    def download(
        self, method: str, path: str, **request: Any
    ) -> Iterator[tuple[IO[bytes], Mapping[str, str]]]:
        """Yield the reply in a temporary file, and its headers.

        It is downloaded in full first, so that a truncated reply never passes for a result.
        """
        with tempfile.TemporaryFile() as file:
            with self._stream(method, path, **request) as reply:
                file.writelines(reply.iter_bytes())
            file.seek(0)
            yield file, reply.headers

    @cached_property
    def tasks(self) -> dict[str, Any]:
        return {task["name"]: task for task in self.get("/tasks")["items"]}

    @contextmanager
    def _stream(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        try:
            with closing(self._send(method, path, **request)) as reply:
                if not reply.is_success:
                    raise _refusal(reply)
                if "x-request-id" not in reply.headers:
                    raise Unavailable(f"The server at {self.url} is not Foldstack.")
                yield reply
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unavailable(
                f"Nothing answers at {self.url} ({error}). Check the URL. To start the service, "
                "run `foldstack serve`."
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(f"The request to {self.url} failed: {error}") from None

    def _send(
        self, method: str, path: str, repeatable: bool = False, **request: Any
    ) -> httpx.Response:
        pool = self._pool()
        if repeatable or method == "GET":
            with suppress(*_HUNG_UP):
                return pool.send(
                    pool.build_request(method, self.url + path, **request), stream=True
                )
        return pool.send(pool.build_request(method, self.url + path, **request), stream=True)

    def _pool(self) -> httpx.Client:
        """A forked process gets its own, or two processes would read each other's replies."""
        if (process := os.getpid()) not in self._pools:
            pool = self._pools[process] = httpx.Client(
                auth=self._auth,
                headers=self._headers,
                timeout=httpx.Timeout(None, connect=10),
                limits=httpx.Limits(keepalive_expiry=_IDLE_SECONDS),
            )
            weakref.finalize(self, pool.close)
        return self._pools[process]


@contextmanager
def form(
    table: Data, reading: ReadOptions | None, related: Related = None, **fields: Any
) -> Iterator[dict[str, Any]]:
    """Yield the httpx arguments for a multipart upload of the table and its related ones."""
    options = reading.model_dump(exclude_defaults=True) if reading else {}
    tables = {"file": table} | {f"related.{k}": v for k, v in related_data(related).items()}
    fields["related"] = json.dumps(stored) if (stored := stored_tables(related)) else None
    with ExitStack() as stack:
        files = {key: stack.enter_context(opened(own)) for key, own in tables.items()}
        yield {
            "files": {
                key: (name.encode(errors="replace").decode() or "table", content)
                for key, (name, content) in files.items()
            },
            "data": given(**options, **fields),
        }


def error_of(problem: dict[str, Any]) -> FoldstackError:
    """Return the error that the service raised, from the problem that it answered with."""
    code = problem["type"].rpartition(":")[2]
    is_the_requests = problem["status"] == 422  # This tells NewerFile from NewerFormat.
    kinds = [each for each in vars(errors).values() if isinstance(each, type)]
    kind: type[FoldstackError] = max(
        (each for each in kinds if vars(each).get("code") == code),
        key=lambda each: issubclass(each, InvalidInput) == is_the_requests,
        default=FoldstackError,
    )
    error = kind.__new__(kind)  # Some kinds' constructors would word the message a second time.
    fields = {each["pointer"]: each["detail"] for each in problem["errors"]}
    FoldstackError.__init__(error, problem["detail"], fields)
    return error


def _refusal(reply: httpx.Response) -> FoldstackError:
    reply.read()
    if reply.status_code == 401:
        return Unauthorized("The service needs a valid API key. Set `FOLDSTACK_API_KEY`.")
    if reply.headers.get("content-type") == "application/problem+json":
        with suppress(ValueError, LookupError, TypeError):  # A proxy's may have other fields.
            return error_of(reply.json())
    kind = Unavailable if reply.is_server_error else FoldstackError
    return kind(f"{reply.url} answered {reply.status_code} {reply.reason_phrase}.")
