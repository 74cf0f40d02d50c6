"""Reading JSON bodies and multipart forms.

FastAPI's own body handling cannot give one route both kinds, bound the depth of JSON, or keep a
large body off the event loop. So routes read their bodies here and declare them with `documented`.
"""

import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, get_args, get_origin

from fastapi import Request
from pydantic_core import to_json
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from foldstack.data.parsing.json_text import parse_json
from foldstack.errors import Forbidden, InvalidInput, TooLarge, quoted
from foldstack.schemas.base import Document, Form, T, validated
from foldstack.schemas.datasets import ReadOptions, Upload
from foldstack.schemas.related import MOST_RELATED_TABLES, RelatedForm, StoredTables
from foldstack.server.http.admission import current, in_lane
from foldstack.server.http.request_body import SMALL_BODY
from foldstack.server.store.disk import reporting_disk_faults
from foldstack.settings import MEBIBYTE, Settings

# Validation reports every fault that it finds, so what is not the table must be small.
_LARGEST_OPTIONS = MEBIBYTE
_LONGEST_FILE_NAME = 200
# The web page sends a file once, and then names it in these fields.
_KEPT_FIELDS = "upload_id", "upload_name"
_RELATED = "related."
_TABLE_FIELDS = ("rows", "inputs", "ids", "labels", "history", "future")

F = TypeVar("F", bound=Form)


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


def parse_body(body: bytes, shape: type[T], settings: Settings) -> T:
    content = parse_json(body.removeprefix(b"\xef\xbb\xbf"), settings.max_json_depth)
    if not isinstance(content, dict):
        raise InvalidInput("The body must be a JSON object.")
    if len(body) > _LARGEST_OPTIONS:
        options = {name: value for name, value in content.items() if name not in _TABLE_FIELDS}
        if len(to_json(options)) > _LARGEST_OPTIONS:
            raise TooLarge("Apart from its rows, a request may have at most 1 MiB.")
    return validated(shape, content)


async def read_body(receive: Receive) -> bytes:
    """Read the body. `Request.body` would keep it in memory while the request waits for a job."""
    parts = []
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        parts.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(parts)


async def json_body(request: Request, shape: type[T], settings: Settings) -> T:
    if len(body := await read_body(request.receive)) <= SMALL_BODY:
        return parse_body(body, shape, settings)
    return await in_lane(parse_body, body, shape, settings)


async def query_or_body(request: Request, shape: type[T], query: Document, settings: Settings) -> T:
    """Read fields that may come in the query or as JSON. Where both have one, the query counts."""
    given = {name: value for name, value in query.items() if value is not None}
    if body := await read_body(request.receive):
        sent = await in_lane(parse_body, body, shape, settings)
        given = sent.model_dump(exclude_none=True) | given
    return validated(shape, given)


@asynccontextmanager
async def file_form(request: Request, shape: type[F]) -> AsyncIterator[tuple[F, Upload]]:
    """Yield the form's validated fields, and its one file with the reading options."""
    async with files_form(request, shape) as (form, uploads):
        upload = uploads.pop("file")
        upload.related = _stored_tables(request, form) | {
            name.removeprefix(_RELATED): replace(own, options=own.options.for_related)
            for name, own in uploads.items()
        }
        yield form, upload


def _stored_tables(request: Request, form: Form) -> dict[str, Upload | str]:
    if not (isinstance(form, RelatedForm) and form.related):
        return {}
    if not request.scope["is_trusted"]:
        raise Forbidden("Features show what a data set holds, so naming one needs a full API key.")
    depth = request.app.state.services.settings.max_json_depth
    listed = parse_json(form.related.encode(), depth, "`related`")
    return {**validated(StoredTables, {"related": listed}).related_ids}


@asynccontextmanager
async def files_form(
    request: Request, shape: type[F]
) -> AsyncIterator[tuple[F, dict[str, Upload]]]:
    if not is_form(request):
        name = next(iter(shape.files))
        raise InvalidInput(
            "The request has no file. "
            f"Send a multipart form with a `{name}`, as `curl -F {name}=@PATH` does."
        )
    gathering = Request(request.scope, partial(_gathered, request.receive))
    try:
        with reporting_disk_faults():
            form = await gathering.form(
                max_files=len(shape.files) + shape.takes_related * MOST_RELATED_TABLES,
                max_fields=6000,
            )
    except (HTTPException, ValueError, LookupError) as error:
        raise InvalidInput(f"The form cannot be read: {getattr(error, 'detail', error)}") from None
    files: dict[str, UploadFile] = {}
    try:
        related = (re.sub("_upload_(id|name)$", "", e) for e in form if e.startswith(_RELATED))
        expected = shape.files | dict.fromkeys(related if shape.takes_related else (), True)
        taken = set(expected)
        for name, is_required in expected.items():
            of_kept = [each if name == "file" else f"{name}_{each}" for each in _KEPT_FIELDS]
            file, (kept, kept_name) = form.get(name), map(form.get, of_kept)
            if file is None and isinstance(kept, str) and request.scope["is_trusted"]:
                current.get().expect_a_large_file()
                content = await in_lane(request.app.state.services.store.uploads.open, kept)
                file = UploadFile(content, filename=str(kept_name or "") or None)
            if isinstance(file, UploadFile):
                files[name] = file
            elif is_required or file or kept:
                message = (
                    f"The form has no file. Send one as `{name}`, as `curl -F {name}=@PATH` does."
                )
                raise InvalidInput.at(f"/{name}", message)
            taken.update(of_kept)
        for name in (n for n in set(form) - taken if isinstance(form[n], UploadFile)):
            hint = f" Send a related table as `{_RELATED}NAME`." * shape.takes_related
            raise InvalidInput.at(f"/{name}", f"The form takes no file as {quoted(name)}.{hint}")
        parsed = validated(shape, _fields(form, set(form) - taken, shape))
        options = ReadOptions(**parsed.model_dump(include=set(ReadOptions.model_fields)))
        yield (
            parsed,
            {
                name: Upload(
                    file.file, options, file.filename and file.filename[-_LONGEST_FILE_NAME:]
                )
                for name, file in files.items()
            },
        )
    finally:
        await form.close()
        for file in files.values():
            await file.close()


def _fields(form: FormData, names: set[str], shape: type[Form]) -> Document:
    fields: Document = {}
    for name in names:
        values = [value for value in form.getlist(name) if value != ""]
        annotation = known.annotation if (known := shape.model_fields.get(name)) else None
        if list in map(get_origin, (annotation, *get_args(annotation))):
            fields |= {name: _listed(values)} if values or get_origin(annotation) is list else {}
        elif len(values) > 1:
            raise InvalidInput.at(f"/{name}", f"The field {quoted(name)} may be given only once.")
        elif values:
            fields[name] = values[0]
    return fields


async def _gathered(receive: Receive) -> Message:
    """Receive a mebibyte at a time, since Starlette goes to a thread to write each message."""
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) >= MEBIBYTE or not message.get("more_body"):
            return {**message, "body": bytes(body)}
    return message


def _listed(values: list[Any]) -> Any:
    """Return a list sent as a repeated field or, by some generated clients, as one JSON array."""
    if len(values) == 1 and isinstance(values[0], str) and values[0].startswith(('["', "[]")):
        try:
            return json.loads(values[0])
        except (ValueError, RecursionError):
            pass
    return values
