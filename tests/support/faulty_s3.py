"""As much of S3 as the store uses, in memory on loopback, with faults that a test switches on."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class FaultyS3(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects, self.closing = {}, threading.Event()
        self.stalls = False
        self.fault = lambda method, key: None  # Or a status and an error code.
        self.env = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle_expect_100(self):
        if not self.server.stalls:
            return super().handle_expect_100()
        self.server.closing.wait()
        self.close_connection = True
        return False

    def answer(self):
        url, objects = urlsplit(self.path), self.server.objects
        key = unquote(url.path).removeprefix("/bucket").lstrip("/")
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if fault := self.server.fault(self.command, key):
            return self.refuse(*fault)
        if not key:
            prefix = parse_qs(url.query).get("prefix", [""])[0]
            found = [name for name in list(objects) if name.startswith(prefix)]
            rows = "".join(f"<Contents><Key>{k}</Key><Size>1</Size></Contents>" for k in found)
            return self.reply(200, f"<ListBucketResult>{rows}</ListBucketResult>".encode())
        if self.command == "PUT":
            objects[key] = body
            return self.reply(200)
        if self.command == "DELETE":
            objects.pop(key, None)
            return self.reply(204)
        return self.reply(200, objects[key]) if key in objects else self.refuse(404, "NoSuchKey")

    do_GET = do_HEAD = do_PUT = do_DELETE = answer

    def refuse(self, status, code):
        self.reply(status, f"<Error><Code>{code}</Code><Message>No</Message></Error>".encode())

    def reply(self, status, body=b""):
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass
