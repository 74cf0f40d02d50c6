"""A webhook receiver on loopback, which takes only what the reference library verifies."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from tests.support.server import eventually, free_port

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


class Receiver:
    """It is down until it is entered. `statuses` are given in turn before any 204."""

    def __init__(self, *statuses):
        self._port, self._statuses = free_port(), list(statuses)
        self.url = f"http://127.0.0.1:{self._port}/hooks/TOKEN"
        self.settings = {"webhook_urls": self.url, "webhook_secret": SECRET}
        self.events, self.refused, self.bodies = {}, [], []

    def __enter__(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                event, id_ = Webhook(SECRET).verify(body, self.headers), self.headers["webhook-id"]
                if status := receiver._statuses.pop(0) if receiver._statuses else None:
                    receiver.refused.append(id_)
                else:
                    receiver.bodies.append(body.decode())
                    receiver.events[id_] = event
                self.send_response(status or 204)
                self.send_header("location", "/elsewhere")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def of(self, type_):
        events = sorted(self.events.copy().values(), key=lambda each: each["timestamp"])
        return [each["data"] for each in events if each["type"] == type_]

    def awaited(self, type_, count=1):
        eventually(lambda: len(self.of(type_)) >= count, seconds=120)
        return self.of(type_)
