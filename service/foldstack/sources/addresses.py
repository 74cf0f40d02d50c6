"""Downloading a table. No name or message has an address's password or query string."""

import http.client
import urllib.error
import urllib.request
from base64 import b64encode
from collections.abc import Callable
from typing import IO

import httpx

from foldstack.errors import (
    Forbidden,
    InvalidInput,
    NotFound,
    Unavailable,
    require_extra,
)
from foldstack.sources import SizeCheck

_SECONDS_TO_ANSWER = 60
_REFUSALS = {401: Forbidden, 403: Forbidden, 404: NotFound}


def _from_http(address: str, file: IO[bytes], check_size: SizeCheck) -> str:
    """urllib fetches it, since httpx and fsspec write whole addresses to the log."""
    try:
        url = httpx.URL(address)
    except (httpx.InvalidURL, ValueError):
        raise InvalidInput(
            "The table's address is not valid. Percent-encode special characters in a password."
        ) from None
    bare = url.copy_with(userinfo=b"", fragment=None)
    shown, name = str(bare.copy_with(query=None)), url.path.rpartition("/")[2] or url.host
    if url.port and "@" in f"{url.raw_path!r}{url.fragment}":
        shown, name = "The table's address", "table"  # What looks like a port may begin a password.
    request = urllib.request.Request(str(bare))
    if url.userinfo:
        credentials = b64encode(f"{url.username}:{url.password}".encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {credentials}")
    try:
        with urllib.request.urlopen(request, timeout=_SECONDS_TO_ANSWER) as reply:
            check_size(reply.length or 0)
            _copy(reply, file, check_size)
            if reply.length:
                raise ConnectionError("the download was cut short")
    except urllib.error.HTTPError as error:
        with error:
            status = f"{error.code} {http.client.responses.get(error.code, '')}".strip()
            raise _REFUSALS.get(error.code, Unavailable)(f"{shown} answered {status}.") from None
    except (OSError, http.client.HTTPException, ValueError) as error:
        # Only the system's own errors are sure not to quote an address.
        cause = getattr(error, "reason", error) if isinstance(error, OSError) else None
        raise Unavailable(f"{shown} cannot be read: {cause or type(error).__name__}.") from None
    return name


def _from_s3(address: str, file: IO[bytes], check_size: SizeCheck) -> str:
    require_extra("s3", "s3fs", "An s3:// address")
    import fsspec
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

    from foldstack.sources.folders import copy_folder

    path = address.removeprefix("s3://").rstrip("/")
    if not path or "?" in path or {":", "@"} & set(path.partition("/")[0]):
        raise InvalidInput(
            "The S3 address is not valid. Write it as s3://bucket/key, or give a presigned "
            "address that begins with https://. Credentials come from the usual `AWS_*` variables "
            "or files."
        )
    storage = fsspec.filesystem("s3", use_listings_cache=False, skip_instance_cache=True)
    try:
        if storage.info(path)["type"] == "directory" or address.endswith("/"):
            copy_folder(path, storage, file, check_size)
        else:
            with storage.open(path) as content:
                check_size(content.size)
                _copy(content, file, check_size)
    except FileNotFoundError:
        raise NotFound(f"There is nothing at {address}.") from None
    except (PermissionError, NoCredentialsError) as error:
        raise Forbidden(
            f"{address} cannot be read: {error}. Check the `AWS_*` variables."
        ) from None
    except (OSError, BotoCoreError, ClientError) as error:
        raise Unavailable(f"{address} cannot be read: {error}") from None
    return path.rpartition("/")[2]


def _copy(content: IO[bytes], file: IO[bytes], check_size: SizeCheck) -> None:
    while block := content.read(1 << 20):
        check_size(file.tell() + len(block))
        file.write(block)


DOWNLOADS: dict[str, Callable[[str, IO[bytes], SizeCheck], str]] = {
    "http": _from_http,
    "https": _from_http,
    "s3": _from_s3,
}
"""Each writes the table to the file, and returns its name."""
