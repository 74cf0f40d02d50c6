"""Delivering the outbox's events as Standard Webhooks, to the operator's addresses."""

import base64
import hmac
import logging
import random
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any

import httpx

from foldstack import __version__
from foldstack.server.store import Store
from foldstack.server.store.outbox import Outbox, receiver_of

logger = logging.getLogger(__name__)

_TIMEOUT = 15
_LONGEST_DELAY = 3600
_SECONDS_BETWEEN_LOOKS = 0.5


class Receiver:
    """One address. It is stored only as a hash and logged only by host, as it may hold a token."""

    def __init__(self, outbox: Outbox, url: str, keys: list[bytes]) -> None:
        self._outbox, self._url, self._keys = outbox, httpx.URL(url), keys
        self._hash = receiver_of(url)
        self._client = httpx.Client(
            timeout=_TIMEOUT, headers={"user-agent": f"foldstack/{__version__}"}
        )

    def step(self) -> float:
        """Send the oldest event that is due, and return the seconds to rest."""
        if not (event := self._outbox.claim(self._hash, 4 * _TIMEOUT)):
            return _SECONDS_BETWEEN_LOOKS
        delay = min(2.0 ** min(event.attempts, 20), _LONGEST_DELAY) * random.uniform(0.8, 1.2)
        try:
            reply = self._send(event)
        except httpx.HTTPError as error:
            cause = type(error).__name__
        else:
            if reply.is_success:
                self._outbox.delivered(event)
                return 0
            if reply.status_code == HTTPStatus.GONE:
                self._outbox.unregister(self._hash)
                logger.warning("%s answered 410, and gets no event until a restart", self._url.host)
                return 0
            cause, delay = f"status {reply.status_code}", max(delay, _retry_after(reply))
        self._outbox.postpone(event, delay)
        logger.warning(
            "The event %s did not reach %s (%s), and is sent again in %.0f s",
            *(event.id, self._url.host, cause, delay),
        )
        return _SECONDS_BETWEEN_LOOKS

    def _send(self, event: Any) -> httpx.Response:
        now = str(int(time.time()))
        signed = f"{event.id}.{now}.{event.payload}".encode()
        signatures = (base64.b64encode(hmac.digest(key, signed, "sha256")) for key in self._keys)
        headers = {
            "content-type": "application/json",
            "webhook-id": event.id,
            "webhook-timestamp": now,
            "webhook-signature": " ".join(f"v1,{each.decode()}" for each in signatures),
        }
        # Streamed, so that the reply's body is never read.
        with self._client.stream(
            "POST", self._url, content=event.payload, headers=headers
        ) as reply:
            return reply


def receivers_of(store: Store) -> list[Receiver]:
    urls, keys = store.settings.webhooks()
    return [Receiver(store.outbox, url, keys) for url in urls]


def _retry_after(reply: httpx.Response) -> float:
    text = reply.headers.get("retry-after", "")
    with suppress(ValueError):
        seconds = (
            int(text) if text.isdigit() else parsedate_to_datetime(text).timestamp() - time.time()
        )
        return min(seconds, _LONGEST_DELAY)
    return 0
