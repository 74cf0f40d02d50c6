"""Route policies, which tell the gateway how to treat a request before it is routed."""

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
    """A decorator for a route's function. A route without one gets the defaults."""

    key: Literal["none", "predict", "full"] = "full"
    """The weakest key that is accepted, if the service has keys."""
    takes_uploads: bool = False
    lane: LaneName | None = None
    """The lane for its work. Control requests are quick and have None."""
    quiet: bool = False
    """Whether successes are too frequent to log by default. The metrics still count them."""

    def __call__(self, endpoint: Endpoint) -> Endpoint:
        endpoint.__dict__["policy"] = self
        return endpoint


class Policies:
    def __init__(self, routers: Iterable[APIRouter], open_paths: str) -> None:
        """Collect the policies. `open_paths` matches the public docs and static files."""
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

    def methods_of(self, path: str) -> list[str]:
        found = {
            each for rule, methods, _ in self._rules if rule.fullmatch(path) for each in methods
        }
        return sorted(found | {"HEAD"} if "GET" in found else found)
