"""The HTTP client that the commands use to reach a running service."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import quote

from foldstack.cli.options import given, pairs
from foldstack.errors import FoldstackError, Unavailable

if TYPE_CHECKING:  # It would slow --help.
    import httpx

MODEL_HEADER = "foldstack-model-id"
_LARGEST_PAGE = 200


class Connection:
    def __init__(self, url: str, key: str | None, wants_json: bool) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self.wants_json = wants_json
        self._headers = {b"authorization": f"Bearer {key}".encode()} if key else {}

    @contextmanager
    def stream(self, method: str, path: str, **request: Any) -> Iterator["httpx.Response"]:
        import httpx

        timeout = httpx.Timeout(None, connect=10)
        try:
            with httpx.stream(
                method, self.url + path, headers=self._headers, timeout=timeout, **request
            ) as reply:
                if not reply.is_success:
                    raise FoldstackError(_explanation(reply))
                if "x-request-id" not in reply.headers:
                    raise Unavailable(f"What answers at {self.url} is not Foldstack.")
                yield reply
        except (httpx.ConnectError, httpx.ConnectTimeout):
            message = f"Nothing answers at {self.url}. Start `foldstack serve`, or pass --url."
            raise Unavailable(message) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(f"The request to {self.url} failed: {error}") from None

    @contextmanager
    def download(
        self, method: str, path: str, **request: Any
    ) -> Iterator[tuple[IO[bytes], Mapping[str, str]]]:
        """Yield the reply in a temporary file, and its headers.

        It is downloaded in full first, so that a truncated reply never passes for a result.
        """
        with tempfile.TemporaryFile() as file:
            with self.stream(method, path, **request) as reply:
                file.writelines(reply.iter_bytes())
            file.seek(0)
            yield file, reply.headers

    def call(self, method: str, path: str, **request: Any) -> Any:
        with self.stream(method, path, **request) as reply:
            if not reply.read():
                return None
            return reply.json() if "json" in reply.headers.get("content-type", "") else reply.text

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, params=given(**query))

    @cached_property
    def tasks(self) -> dict[str, Any]:
        return {task["name"]: task for task in self.get("/tasks")["items"]}

    def send_file(self, path: str, file: Path, reading: list[str] | None, **fields: Any) -> Any:
        with form(file, reading, **fields) as request:
            return self.call("POST", path, **request)

    def items(self, path: str, most: int | None, **query: Any) -> list[Any]:
        found: list[Any] = []
        cursor, limit = "", min(most or _LARGEST_PAGE, _LARGEST_PAGE)
        while cursor is not None and (most is None or len(found) < most):
            page = self.get(path, cursor=cursor, limit=limit, **query)
            found += page["items"]
            cursor = page["next_cursor"]
        return found[:most]


def path_to(*parts: str) -> str:
    """Join the parts into a URL path, escaping each so that it stays one segment."""
    return "".join("/" + quote(part, safe=":@").replace("..", "%2E%2E") for part in parts)


def save(content: IO[bytes], path: Path) -> None:
    with path.open("wb") as destination:
        shutil.copyfileobj(content, destination)


@contextmanager
def form(file: Path, reading: list[str] | None, **fields: Any) -> Iterator[dict[str, Any]]:
    """Yield the httpx arguments for a multipart upload of the file."""
    data = given(**fields)
    for name, value in pairs("--read", reading or [], "header_row=0"):
        data.setdefault(name, []).append(value)
    with file.open("rb") as content:
        yield {
            "files": {"file": (file.name.encode(errors="replace").decode(), content)},
            "data": data,
        }


def _explanation(reply: "httpx.Response") -> str:
    reply.read()
    if reply.status_code == 401:
        return "The service needs a valid API key. Set FOLDSTACK_API_KEY."
    if reply.headers.get("content-type") == "application/problem+json":
        return reply.json()["detail"]
    return f"{reply.url} answered {reply.status_code} {reply.reason_phrase}."
