"""Letting a challenger answer its share of the rows. If it cannot in time, the champion does."""

import hashlib
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from foldstack.arrays import Mask
from foldstack.errors import InvalidInput
from foldstack.model.predictor import Predictor
from foldstack.schemas.aliases import Alias
from foldstack.server.serving.model_cache import ModelCache

logger = logging.getLogger(__name__)

R = TypeVar("R")

_THREADS = 4
_PATIENCE, _TIMES_THE_CHAMPIONS = 1.0, 10
_SECONDS_BENCHED = 30


class Split:
    def __init__(self, models: ModelCache) -> None:
        self._models, self._benched_until = models, dict[str | None, float]()
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="challenger")

    def chosen(self, alias: Alias | None, ids: Sequence[str] | None, count: int) -> Mask | None:
        """Mark the rows that the challenger is to answer, or return None if there are none.

        An ID always falls on the same side, and stays with the challenger as its share grows.
        """
        if not (alias and alias.challenger and alias.challenger.share):
            return None
        if time.monotonic() < self._benched_until.get(alias.challenger_id, 0):
            return None
        if ids:
            salted = (f"{alias.challenger_id} {id_}".encode() for id_ in ids)
            digests = b"".join(hashlib.blake2b(each, digest_size=4).digest() for each in salted)
            draws = np.frombuffer(digests, "<u4") / 2**32
        else:
            draws = np.random.default_rng().random(count)
        return chosen if (chosen := draws < alias.challenger.share).any() else None

    def attempt(self, alias: Alias, work: Callable[[Predictor], R], seconds: float) -> R | None:
        """Return the challenger's work, given the seconds that the champion took, or else None."""
        id_ = alias.challenger_id
        if not id_ or time.monotonic() < self._benched_until.get(id_, 0):
            return None
        result = self._threads.submit(lambda: work(self._models.get(id_).predictor))
        try:
            return result.result(_PATIENCE + _TIMES_THE_CHAMPIONS * seconds)
        except InvalidInput:
            return None  # One caller's rows must not bench it for all.
        except Exception as error:
            result.cancel()
            self._benched_until[id_] = time.monotonic() + _SECONDS_BENCHED
            cause = "It is too slow." if isinstance(error, TimeoutError) else error
            logger.warning("%s answers nothing for %d s. %s", id_, _SECONDS_BENCHED, cause)
            return None
