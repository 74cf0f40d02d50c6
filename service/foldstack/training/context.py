"""What a training runs with, apart from its tables and its request."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from foldstack.settings import Limits
from foldstack.training.stacking.pool import Pool


@dataclass(frozen=True)
class Context:
    limits: Limits
    pool: Pool
    progress: Callable[[float, str], None] = lambda share, stage: None
    """It is called with the share of the work that is done and the name of the stage."""
    started: float = field(default_factory=time.monotonic)
    """Time limits count from here."""
    is_awaited: bool = False
    """Whether another search gets the time that this one leaves."""

    def part(self, start: float, stop: float) -> "Context":
        """Return a context for a step that takes the progress from `start` to `stop`."""
        span = stop - start
        return replace(
            self, progress=lambda share, stage: self.progress(start + span * share, stage)
        )
