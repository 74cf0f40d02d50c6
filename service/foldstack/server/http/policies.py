"""What the gateway must know of a route before the request reaches it. Each route declares it."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from fastapi import APIRouter
from fastapi.routing import APIRoute

from foldstack.server.http.admission import LaneName

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])


@dataclass(frozen=True)
class Policy:
    """Decorates a route's function. A route without one gets the defaults."""

    key: Literal["none", "predict", "full"] = "full"
    """The least key that it takes, where the service has keys."""
    takes_uploads: bool = False
    lane: LaneName | None = None
    """Where its work runs. None is for control requests, which are quick."""
    quiet: bool = False
    """Its successes are too frequent to log by default, and the metrics count them."""

    def __call__(self, endpoint: Endpoint) -> Endpoint:
        endpoint.__dict__["policy"] = self
        return endpoint


class Policies:
    def __init__(self, routers: Iterable[APIRouter], open_paths: str) -> None:
        """`open_paths` matches what has no function of ours: the docs and static files."""
        self._default = Policy()
        self._rules: list[tuple[re.Pattern[str], Collection[str], Policy]] = [
            (
                route.path_regex,
                route.methods or (),
                getattr(route.endpoint, "policy", self._default),
            )
            for router in routers
            for route in router.routes
            if isinstance(route, APIRoute)
        ]
        self._rules.append((re.compile(open_paths), ("GET",), Policy(key="none")))

    def of(self, method: str, path: str) -> Policy:
        for pattern, methods, policy in self._rules:
            if method in methods and pattern.fullmatch(path):
                return policy
        return self._default
