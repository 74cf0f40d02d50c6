"""Limits on the bytes that requests hold at once, and who gives way when one is reached."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from foldstack.errors import Busy
from foldstack.settings import MEBIBYTE

T = TypeVar("T")
Kind = Literal["management", "explanation", "modest", "large"]
"""Requests that need a full key, explanations under way, and the other requests by size."""

MODEST_BODY = MEBIBYTE
_ASSURED_SHARE = 0.25
_LEAST_BYTES_PER_SECOND, _LONGEST_PAUSE = 256 << 10, 1.0


@dataclass(eq=False)
class Allowance:
    """Each kind of request can count on a share, whatever the others hold. One alone always fits.

    Only bytes that have arrived count, so announcing a large body keeps nobody out.
    """

    capacity: float
    setting: str
    used: Counter[Kind] = field(default_factory=Counter)
    claims: dict["Claim", None] = field(default_factory=dict)
    """The oldest comes first."""

    def in_the_way(self, claim: "Claim", size: int) -> list["Claim"]:
        """Return the claims that must end for this one to grow to `size`, or raise Busy."""
        others, assured = self.used.copy(), _ASSURED_SHARE * self.capacity
        others[claim.kind] -= claim.size
        ending, candidates = [], self._yielding_to(claim)
        while (
            others[claim.kind]
            and others[claim.kind] + size > assured
            and others.total() + size > self.capacity
        ):
            if (other := next(candidates, None)) is None:
                raise Busy(
                    "Too much data is being sent to the service at once. "
                    f"The limit is `FOLDSTACK_{self.setting}`."
                )
            if other.kind == claim.kind or others[other.kind] > assured:
                others[other.kind] -= other.size
                ending.append(other)
        return ending

    def _yielding_to(self, claim: "Claim") -> Iterator["Claim"]:
        """Yield those whose client has stalled, and then the bodies that began to arrive later.

        Without the latter, many bodies would each get a part of the room and none would finish.
        """
        stalled = {each: None for each in self.claims if each.has_stalled and each is not claim}
        yield from stalled
        for other in reversed(self.claims) if claim in self.claims else ():
            if other is claim:
                return
            if other.is_arriving and other.kind == claim.kind and other not in stalled:
                yield other


class Claim:
    """The bytes of one body or one reply."""

    def __init__(self, allowance: Allowance, kind: Kind) -> None:
        self.allowance, self.kind, self.size, self.is_arriving = allowance, kind, 0, False
        self._waiting: asyncio.Timeout | None = None
        self._since, self._patience, self._has_ended = 0.0, _LONGEST_PAUSE, False

    @property
    def has_stalled(self) -> bool:
        return self._waiting is not None and time.monotonic() - self._since > self._patience

    def grow(self, size: int) -> None:
        """Hold `size` bytes in all, if need be at the cost of others, or raise Busy."""
        for other in self.allowance.in_the_way(self, size):
            other._end()
        if size > MODEST_BODY and self.kind == "modest":  # Its size was not declared.
            self.hold(0)
            self.kind = "large"
        self.hold(size)

    def hold(self, size: int) -> None:
        self.allowance.used[self.kind] += size - self.size
        self.allowance.claims[self], self.size = None, size

    def release(self) -> None:
        self.hold(0)
        del self.allowance.claims[self]

    def moved(self, size: int) -> None:
        """Credit the client with bytes that it sent or read. A fast start buys no long pause."""
        self._patience = min(
            _LONGEST_PAUSE, max(0, self._patience) + size / _LEAST_BYTES_PER_SECOND
        )

    async def for_client(self, transfer: Awaitable[T]) -> T:
        """Wait for the client to send or read, and raise Busy if the room went to another."""
        self._since = time.monotonic()
        try:
            async with asyncio.timeout(0 if self._has_ended else None) as self._waiting:
                result = await transfer
        except TimeoutError:
            if not self._has_ended:
                raise
        finally:
            self._waiting = None
            self._patience -= time.monotonic() - self._since
        if self._has_ended:
            raise Busy(
                "Too much data is being sent to the service at once, and this request was slower "
                f"or later than others. The limit is `FOLDSTACK_{self.allowance.setting}`."
            )
        return result

    def _end(self) -> None:
        self._has_ended = True
        self.release()
        if self._waiting:
            self._waiting.reschedule(0)
