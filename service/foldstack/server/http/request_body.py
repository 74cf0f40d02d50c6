"""Receiving a request's body: decompression, size limits and admission."""

import asyncio
import zlib
from contextlib import suppress

from starlette.types import Message, Receive

from foldstack.errors import InvalidInput, TooLarge, UnsupportedEncoding, quoted
from foldstack.server.http.admission import Ticket
from foldstack.settings import Settings

SMALL_BODY = 32 << 10
"""A body up to this size is parsed on the event loop, and not counted against any allowance."""
_FORM_OVERHEAD = 16 << 10
_PIECE = 256 << 10
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_PLAIN, _PACKED = (b"", b"identity"), (b"gzip", b"x-gzip", b"deflate")


class RequestBody:
    """A wrapper of the server's `receive` that tracks how much of the body has been read."""

    def __init__(self, receive: Receive, headers: dict[bytes, bytes]) -> None:
        self._receive, self._headers = receive, headers
        self._declared = int(headers.get(b"content-length", 0))
        self.unread = bool(self._declared) or b"transfer-encoding" in headers
        self.asked_for = False

    def admit(self, ticket: Ticket, takes_uploads: bool, settings: Settings) -> Receive:
        encoding = self._headers.get(b"content-encoding", b"").strip().lower()
        if not (packed := encoding in _PACKED) and encoding not in _PLAIN and self.unread:
            raise UnsupportedEncoding(
                f"The Content-Encoding {quoted(encoding.decode('latin-1'))} is not supported. "
                "Send the body as it is, or with gzip or deflate."
            )
        if not packed and 0 < self._declared <= min(SMALL_BODY, settings.max_json_bytes):
            return self.receive  # The server delivers no more than was declared.
        is_form = self._headers.get(b"content-type", b"").lower().startswith(b"multipart/form-data")
        if takes_uploads and is_form:
            allowance, limit = ticket.admission.on_disk, settings.max_upload_bytes + _FORM_OVERHEAD
            refusal = (
                f"The upload is over the limit of {settings.max_upload_mb:g} MiB. Send a smaller "
                "or a compressed file. Or raise `FOLDSTACK_MAX_UPLOAD_MB`."
            )
        else:
            allowance, limit = ticket.admission.in_memory, settings.max_json_bytes
            refusal = (
                f"The body is over the limit of {settings.max_json_mb:g} MiB. Send a large table "
                "as a file. Or raise `FOLDSTACK_MAX_JSON_MB`."
            )
        if self._declared > limit:
            raise TooLarge(refusal)
        claim = ticket.claim_for(allowance, self._declared)
        if self._declared:
            allowance.in_the_way(claim, self._declared)  # So that a refusal comes before the body.
        source, size = _Unpacking(self.receive) if packed and self.unread else self.receive, 0

        async def counted() -> Message:
            nonlocal size
            message = await (claim.for_client(source()) if claim.is_arriving else source())
            claim.moved(more := len(message.get("body", b"")))
            if (size := size + more) > limit:
                raise TooLarge(refusal)
            if more and size > SMALL_BODY:
                claim.grow(size)
            claim.is_arriving = message.get("more_body", False)
            return message

        return counted

    @property
    def may_never_come(self) -> bool:
        """Tell whether an early reply may keep a client from sending a large or unstarted body."""
        waits = b"expect" in self._headers and not self.asked_for
        return waits or not 0 < self._declared <= SMALL_BODY

    async def discard(self, seconds: float) -> None:
        """Read and drop the rest. Closing now would reset the connection and lose the reply."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.unread:
                    await self.receive()

    async def receive(self) -> Message:
        self.asked_for = True
        message = await self._receive()
        self.unread = message.get("more_body", False)
        return message


class _Unpacking:
    """A `receive` that decompresses in pieces, so a body cannot swell before it is counted."""

    def __init__(self, receive: Receive) -> None:
        self._receive, self._zlib = receive, zlib.decompressobj(_GZIP_OR_ZLIB)
        self._packed, self._more, self._full = b"", True, False

    async def __call__(self) -> Message:
        if self._packed or self._full:
            await asyncio.sleep(0)
        else:
            if (message := await self._receive())["type"] != "http.request":
                return message
            self._packed, self._more = message.get("body", b""), message.get("more_body", False)
        if self._zlib.eof and self._packed:  # gzip may have several members.
            self._zlib = zlib.decompressobj(_GZIP_OR_ZLIB)
        try:
            piece = self._zlib.decompress(self._packed, _PIECE)
        except zlib.error as error:
            raise InvalidInput(
                f"The body is not what its Content-Encoding says: {error}."
            ) from None
        self._packed = self._zlib.unused_data if self._zlib.eof else self._zlib.unconsumed_tail
        self._full = len(piece) == _PIECE and not self._zlib.eof
        more = bool(self._more or self._packed or self._full)
        if not (more or self._zlib.eof):
            raise InvalidInput("The compressed body is cut short.")
        return {"type": "http.request", "body": piece, "more_body": more}
