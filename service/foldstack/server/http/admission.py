"""Admission control: the lanes in which work waits its turn, and what each request holds.

Small predictions run on the event loop, and control requests on the framework's threads. Anything
longer runs here, so neither ever waits behind it.
"""

import asyncio
import contextvars
import ctypes
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, ParamSpec, TypeVar

from starlette.types import Receive

from foldstack.cancellation import Abandoned, at_checkpoint
from foldstack.errors import Busy
from foldstack.server.http.allowance import MODEST_BODY, Allowance, Claim, Kind
from foldstack.settings import MEBIBYTE, Settings

P = ParamSpec("P")
R = TypeVar("R")
LaneName = Literal["prediction", "bulk", "explanation", "labels", "heavy"]
"""A key that may only predict reaches the first three, and never the others."""

# Parsed, JSON takes some ten times its size, so a lane works on one body above this at a time.
_HUGE_BODY = 16 * MEBIBYTE
_QUICK_SLOTS, _MOST_QUICK_REQUESTS = 4, 1024
_SECONDS_AT_A_STRETCH, _LONGEST_PAUSE = 0.005, 1.0


@dataclass
class Lane:
    width: int
    most_requests: int
    for_large_bodies: LaneName | None = None
    """A lane of quick work passes a body of more than modest size on to this one."""
    requests: int = 0
    """Counts those that are running, waiting, or between two parts of a streamed reply."""

    def __post_init__(self) -> None:
        self.slots, self.huge = asyncio.Semaphore(self.width), asyncio.Semaphore(1)


class _GivingWay:
    """A checkpoint that stops abandoned work, and pauses other work for a turn of the event loop.

    The loop lets go of the interpreter's lock at each socket call. With hundreds of connections to
    serve, waiting for a busy thread to give it back each time adds up to seconds.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop, gone: threading.Event) -> None:
        self._loop, self._gone, self._resumed = loop, gone, time.monotonic()

    def __call__(self) -> None:
        if self._gone.is_set() or self._loop.is_closed():
            raise Abandoned
        if time.monotonic() - self._resumed > _SECONDS_AT_A_STRETCH:
            self._loop.call_soon_threadsafe((turned := threading.Event()).set)
            turned.wait(_LONGEST_PAUSE)
            self._resumed = time.monotonic()


class Admission:
    def __init__(self, settings: Settings) -> None:
        self.in_memory = Allowance(settings.max_buffered_mb * MEBIBYTE, "MAX_BUFFERED_MB")
        self.on_disk = Allowance(settings.max_uploading_mb * MEBIBYTE, "MAX_UPLOADING_MB")
        heavy = settings.heavy_requests, settings.heavy_requests + settings.max_waiting_requests
        self.lanes: dict[LaneName, Lane] = {
            "prediction": Lane(_QUICK_SLOTS, _MOST_QUICK_REQUESTS, "bulk"),
            "bulk": Lane(*heavy),
            "explanation": Lane(*heavy),
            "labels": Lane(_QUICK_SLOTS, _MOST_QUICK_REQUESTS, "heavy"),
            "heavy": Lane(*heavy),
        }
        self.max_wait = settings.max_wait_seconds
        slots = sum(lane.width for lane in self.lanes.values())
        self.threads = ThreadPoolExecutor(slots, thread_name_prefix="lane")


@dataclass
class Ticket:
    """The bytes and slots that one request holds. The gateway releases them when it ends."""

    admission: Admission
    receive: Receive
    lane: LaneName | None
    """The default lane for its work. A control request has None."""
    needs_full_key: bool
    claim: Claim | None = None
    _joined: Lane | None = None
    _slots: list[asyncio.Semaphore] = field(default_factory=list)
    _gone: threading.Event | None = None
    _watcher: asyncio.Task[None] | None = None
    _waiting: asyncio.Timeout | None = None

    def claim_for(self, allowance: Allowance, expected_size: int) -> Claim:
        """Begin to count a body's or a reply's bytes, in place of any earlier ones."""
        if self.claim:
            self.claim.release()
        kind: Kind = "modest" if expected_size <= MODEST_BODY else "large"
        self.claim = Claim(allowance, "management" if self.needs_full_key else kind)
        return self.claim

    def keep_until_sent(self, size: int) -> None:
        """Count the reply's bytes instead of the request's, until the client has read it."""
        self._leave()
        self.claim_for(self.admission.in_memory, size).hold(size)

    async def run(self, work: Callable[[], R], lane: LaneName | None = None) -> R:
        """Run work in a thread once a slot is free. Keep the slot, as the result may be large."""
        if (lane := lane or self.lane) is None:
            return await asyncio.to_thread(work)
        if self.claim and self.claim.size > MODEST_BODY:
            lane = self.admission.lanes[lane].for_large_bodies or lane
        await self._enter(self.admission.lanes[lane], self.admission.max_wait)
        context = contextvars.copy_context()
        loop = asyncio.get_running_loop()
        context.run(at_checkpoint.set, _GivingWay(loop, self._watch()))
        return await loop.run_in_executor(self.admission.threads, context.run, work)

    def expect_a_large_file(self) -> None:
        """Leave the quick lane, since this small body names a file that may be of any size."""
        self.lane = self.lane and (self.admission.lanes[self.lane].for_large_bodies or self.lane)

    async def start_explaining(self) -> None:
        """Move to the explanations' lane and share of bytes, while a refusal is still possible."""
        self.lane = "explanation"
        if earlier := self.claim:
            size, self.claim = earlier.size, Claim(earlier.allowance, "explanation")
            earlier.release()
            self.claim.grow(size)
        await self._enter(self.admission.lanes[self.lane], self.admission.max_wait)

    async def stream(self, chunks: Iterator[R]) -> AsyncIterator[R]:
        """Give each chunk a turn of its own, so that long work or a slow reader blocks nobody."""
        while True:
            if self._joined:
                await self._enter(self._joined, None)
            chunk = await self.run(partial(next, chunks, None))
            self.step_aside()
            if chunk is None:
                return
            yield chunk

    async def patiently(self, awaitable: Awaitable[object], seconds: float | None) -> bool:
        """Wait, and tell whether it finished in time. Raise Abandoned if the client hangs up."""
        gone = self._watch()
        try:
            async with asyncio.timeout(0 if gone.is_set() else seconds) as self._waiting:
                await awaitable
        except TimeoutError:
            if gone.is_set():
                raise Abandoned from None
            return False
        finally:
            self._waiting = None
        return True

    def step_aside(self) -> None:
        while self._slots:
            self._slots.pop().release()

    def release(self) -> None:
        """Release the request's bytes and slots, for example before it starts to wait for a job."""
        self._leave()
        if self.claim:
            self.claim.release()
            self.claim = None

    def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        if self.claim or self._joined:
            self.release()

    async def _enter(self, lane: Lane, seconds: float | None) -> None:
        if lane is not self._joined:
            self._leave()
            if lane.requests >= lane.most_requests:
                raise Busy(
                    "Too many requests are waiting. The limit is `FOLDSTACK_MAX_WAITING_REQUESTS`."
                )
            self._joined, lane.requests = lane, lane.requests + 1
        if not self._slots and not await self.patiently(self._take_slots(lane), seconds):
            raise Busy(
                "The request waited too long for its turn. "
                "The limit is `FOLDSTACK_MAX_WAIT_SECONDS`."
            )

    async def _take_slots(self, lane: Lane) -> None:
        claim, in_memory = self.claim, self.admission.in_memory
        is_huge = bool(claim and claim.allowance is in_memory and claim.size > _HUGE_BODY)
        for slots in [lane.huge] * is_huge + [lane.slots]:
            await slots.acquire()
            self._slots.append(slots)

    def _leave(self) -> None:
        self.step_aside()
        if lane := self._joined:
            self._joined, lane.requests = None, lane.requests - 1
            if not lane.for_large_bodies:
                asyncio.get_running_loop().run_in_executor(None, _return_memory)

    def _watch(self) -> threading.Event:
        """Watch for a disconnect. Read the body first, since the watcher consumes all messages."""
        if self._gone is None:
            gone = self._gone = threading.Event()

            async def watch() -> None:
                while (await self.receive())["type"] != "http.disconnect":
                    pass
                gone.set()
                if self._waiting and not self._waiting.expired():
                    self._waiting.reschedule(0)

            self._watcher = asyncio.create_task(watch())
        return self._gone


current: contextvars.ContextVar[Ticket] = contextvars.ContextVar("ticket")


async def in_lane(work: Callable[P, R], *arguments: P.args, **options: P.kwargs) -> R:
    """Run work in the lane that the request's route declares."""
    return await current.get().run(partial(work, *arguments, **options))


def _return_memory() -> None:
    """Ask glibc to return freed memory to the system, which it would otherwise keep."""
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
