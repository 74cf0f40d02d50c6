"""Access control by bearer key. Without keys, only this machine's own clients are allowed."""

import hashlib
import hmac
import ipaddress
import re
from functools import lru_cache
from typing import NamedTuple

from foldstack.errors import Forbidden, Misconfigured, Unauthorized
from foldstack.server.http.policies import Policy
from foldstack.settings import Settings

_ENTRY = re.compile(r"([^:]+)(?::(predict|full)(?::([\w .@-]{1,64}))?)?")


class _Key(NamedTuple):
    digest: bytes
    is_full: bool
    name: str


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost" or host.lower().endswith(".localhost")


class Access:
    def __init__(self, settings: Settings) -> None:
        entries = settings.api_keys.get_secret_value().split(",") if settings.api_keys else []
        self._keys = [
            _parse_key(*each) for each in enumerate(filter(None, map(str.strip, entries)), 1)
        ]
        self._any_host = settings.allow_anonymous
        if not (self._keys or self._any_host or is_loopback(settings.host)):
            raise Misconfigured(
                f"Refusing to listen on {settings.host} with no API keys. Set "
                "`FOLDSTACK_API_KEYS`. If something else guards the port, set "
                "`FOLDSTACK_ALLOW_ANONYMOUS` to true instead."
            )

    def check(self, policy: Policy, headers: dict[bytes, bytes]) -> tuple[str | None, bool]:
        """Refuse a request that is not allowed. Return its key's name, and if it has all rights."""
        if not self._keys:
            self._check_origin(headers)
        elif policy.key != "none":
            return self._check_key(policy, headers.get(b"authorization", b""))
        return None, not self._keys

    def _check_key(self, policy: Policy, authorization: bytes) -> tuple[str, bool]:
        scheme, _, key = authorization.partition(b" ")
        # Digests are all one length, and every key is compared, so timing tells nothing.
        offered = hashlib.sha256(key.strip()).digest()
        known = [each for each in self._keys if hmac.compare_digest(each.digest, offered)]
        if scheme.lower() != b"bearer" or not known:
            raise Unauthorized(
                "The API key is missing or wrong. "
                "Send it in the header `Authorization: Bearer KEY`."
            )
        if not (is_full := all(each.is_full for each in known)) and policy.key == "full":
            raise Forbidden("This API key may only predict. Use a key with full access.")
        return known[0].name, is_full

    def _check_origin(self, headers: dict[bytes, bytes]) -> None:
        """Refuse cross-site requests. Without keys, any open web page could call the service."""
        host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
        foreign = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
        followed_a_link = headers.get(b"sec-fetch-dest") == b"document" and origin is None
        if (origin and origin.partition(b"://")[2] != host) or (foreign and not followed_a_link):
            raise Forbidden("Requests from another site's page are refused.")
        # A page can also point its own name at this machine, and then passes for the same site.
        if not (self._any_host or _names_this_machine(host)):
            raise Forbidden(
                "With no API keys the service answers only under a loopback name such as "
                "localhost. Set `FOLDSTACK_API_KEYS`. Or set `FOLDSTACK_ALLOW_ANONYMOUS` to true."
            )


@lru_cache(maxsize=64)
def _names_this_machine(host: bytes) -> bool:
    return is_loopback(re.sub(r":[0-9]+$", "", host.decode("latin-1")))


def _parse_key(number: int, entry: str) -> _Key:
    if not (match := _ENTRY.fullmatch(entry)):
        raise Misconfigured(
            "Each entry of `FOLDSTACK_API_KEYS` must be KEY or KEY:predict, or with a name "
            "KEY:full:NAME or KEY:predict:NAME."
        )
    key, right, name = match.groups()
    return _Key(hashlib.sha256(key.encode()).digest(), right != "predict", name or f"key {number}")
