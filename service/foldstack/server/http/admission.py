"""Admission control: limits on the bytes in flight, and on the work in each lane.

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
from foldstack.settings import MEBIBYTE, Settings

P = ParamSpec("P")
R = TypeVar("R")
LaneName = Literal["prediction", "heavy"]

MODEST_BODY = MEBIBYTE
# Parsed, JSON takes some ten times its size, so a body above this is worked on alone.
_HUGE_BODY = 16 * MEBIBYTE
_PREDICTION_SLOTS = 4
_WAITING_PER_PREDICTION_SLOT = 256
_SECONDS_AT_A_STRETCH, _LONGEST_PAUSE = 0.005, 1.0


@dataclass(eq=False)
class Allowance:
    """A limit on the bytes that all requests together may hold at once."""

    capacity: float
    setting: str
    used: int = 0

    def check(self, more: int, own: int) -> None:
        # A request that is alone always fits, and large ones leave a quarter more to modest ones.
        capacity = self.capacity * (1.25 if own + more <= MODEST_BODY else 1)
        if self.used > own and self.used + more > capacity:
            raise Busy(f"Too much is being sent at once (FOLDSTACK_{self.setting}).")


@dataclass
class Lane:
    slots: asyncio.Semaphore
    most_requests: int
    requests: int = 0
    """Counts those that are running, waiting, or between two parts of a streamed reply."""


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
        heavy, waiting = settings.heavy_requests, settings.max_waiting_requests
        self.lanes: dict[LaneName, Lane] = {
            "prediction": Lane(
                asyncio.Semaphore(_PREDICTION_SLOTS),
                _PREDICTION_SLOTS * _WAITING_PER_PREDICTION_SLOT,
            ),
            "heavy": Lane(asyncio.Semaphore(heavy), heavy + waiting),
        }
        self.huge = asyncio.Semaphore(1)
        self.max_wait = settings.max_wait_seconds
        self.threads = ThreadPoolExecutor(_PREDICTION_SLOTS + heavy, thread_name_prefix="lane")


@dataclass
class Ticket:
    """The bytes and slots that one request holds. The gateway releases them when it ends."""

    admission: Admission
    receive: Receive
    lane: LaneName | None
    """The default lane for its work. A control request has None."""
    _bytes: dict[Allowance, int] = field(default_factory=dict)
    _joined: Lane | None = None
    _slots: list[asyncio.Semaphore] = field(default_factory=list)
    _gone: threading.Event | None = None
    _watcher: asyncio.Task[None] | None = None
    _waiting: asyncio.Timeout | None = None

    def held(self, allowance: Allowance) -> int:
        return self._bytes.get(allowance, 0)

    def hold(self, allowance: Allowance, size: int) -> None:
        self._bytes[allowance] = self.held(allowance) + size
        allowance.used += size

    def keep_until_sent(self, size: int) -> None:
        """Count the reply's bytes instead of the request's, until the client has read it."""
        self.release()
        self.hold(self.admission.in_memory, size)

    async def run(self, work: Callable[[], R], lane: LaneName | None = None) -> R:
        """Run work in a thread once a slot is free. Keep the slot, as the result may be large."""
        if (lane := lane or self.lane) is None:
            return await asyncio.to_thread(work)
        await self._enter(self.admission.lanes[lane], self.admission.max_wait)
        context = contextvars.copy_context()
        loop = asyncio.get_running_loop()
        context.run(at_checkpoint.set, _GivingWay(loop, self._watch()))
        return await loop.run_in_executor(self.admission.threads, context.run, work)

    async def stream(self, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        """Produce each chunk in the lane and send it outside, so a slow reader holds no slot."""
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
        for allowance, size in self._bytes.items():
            allowance.used -= size
        self._bytes.clear()

    def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        if self._bytes or self._joined:
            self.release()

    async def _enter(self, lane: Lane, seconds: float | None) -> None:
        if lane is not self._joined:
            self._leave()
            if lane.requests >= lane.most_requests:
                raise Busy("Too many requests are waiting (FOLDSTACK_MAX_WAITING_REQUESTS).")
            self._joined, lane.requests = lane, lane.requests + 1
        if not self._slots and not await self.patiently(self._take_slots(lane), seconds):
            raise Busy("The request waited too long for its turn (FOLDSTACK_MAX_WAIT_SECONDS).")

    async def _take_slots(self, lane: Lane) -> None:
        is_huge = self.held(self.admission.in_memory) > _HUGE_BODY
        for slots in [self.admission.huge] * is_huge + [lane.slots]:
            await slots.acquire()
            self._slots.append(slots)

    def _leave(self) -> None:
        self.step_aside()
        if lane := self._joined:
            self._joined, lane.requests = None, lane.requests - 1
            if lane is self.admission.lanes["heavy"]:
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
