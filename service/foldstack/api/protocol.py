"""HTTP/1.1 as uvicorn speaks it, less one trap."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_HTTP2_OFFER = b"\r\nUpgrade: h2c\r\n"


class DecliningHttp2(HttpToolsProtocol):
    """Java's HTTP client offers HTTP/2 in each request, and httptools then drops the body.

    A server may ignore the offer, so it is taken out before the parser sees it.
    """

    def data_received(self, data: bytes) -> None:
        if _HTTP2_OFFER in data and (self.cycle is None or not self.cycle.more_body):
            head, blank_line, body = data.partition(b"\r\n\r\n")
            data = (head + blank_line).replace(_HTTP2_OFFER, b"\r\n") + body
        super().data_received(data)
