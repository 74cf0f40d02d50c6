"""Talking to a running service."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import httpx

from foldstack.errors import FoldstackError, InvalidInput, Unavailable, quoted


class Connection:
    def __init__(self, url: str, key: str | None) -> None:
        self.url = url if "://" in url else f"http://{url}"
        self._headers = {b"authorization": f"Bearer {key}".encode()} if key else {}

    @contextmanager
    def stream(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        url, timeout = self.url.rstrip("/") + path, httpx.Timeout(None, connect=10)
        try:
            with httpx.stream(
                method, url, headers=self._headers, timeout=timeout, **request
            ) as reply:
                if not reply.is_success:
                    raise FoldstackError(_explanation(reply))
                yield reply
        except (httpx.ConnectError, httpx.ConnectTimeout):
            message = f"Nothing answers at {self.url}. Start `foldstack serve`, or pass --url."
            raise Unavailable(message) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(f"The request to {self.url} failed: {error}") from None

    @contextmanager
    def download(self, method: str, path: str, **request: Any) -> Iterator[tuple[IO[bytes], str]]:
        """The reply in a temporary file, and the ID of the model that gave it.

        It is gathered first, so that one which breaks off never passes for a result.
        """
        with tempfile.TemporaryFile() as file:
            with self.stream(method, path, **request) as reply:
                if not (model_id := reply.headers.get("foldstack-model-id")):
                    raise Unavailable(f"What answers at {self.url} is not Foldstack.")
                file.writelines(reply.iter_bytes())
            file.seek(0)
            yield file, model_id

    def call(self, method: str, path: str, **request: Any) -> Any:
        with self.stream(method, path, **request) as reply:
            reply.read()
            if "json" not in reply.headers.get("content-type", ""):
                raise Unavailable(f"What answers at {self.url} is not Foldstack.")
            return reply.json()


@contextmanager
def form(file: Path, reading: list[str] | None, **fields: Any) -> Iterator[dict[str, Any]]:
    """The arguments of a multipart request."""
    data = {name: value for name, value in fields.items() if value is not None}
    for name, value in pairs("--read", reading or [], "header_row=0"):
        data.setdefault(name, []).append(value)
    with file.open("rb") as content:
        yield {"files": {"file": ("table", content)}, "data": data}


def pairs(flag: str, options: list[str], example: str) -> Iterator[tuple[str, str]]:
    for option in options:
        name, separator, value = option.partition("=")
        if not separator:
            raise InvalidInput(
                f"{flag} takes OPTION=VALUE, such as {example}, not {quoted(option)}."
            )
        yield name, value


def _explanation(reply: httpx.Response) -> str:
    reply.read()
    if reply.status_code == 401:
        return "The service needs a valid API key. Set FOLDSTACK_API_KEY."
    if reply.headers.get("content-type") == "application/problem+json":
        return reply.json()["detail"]
    return f"{reply.url} answered {reply.status_code} {reply.reason_phrase}."
