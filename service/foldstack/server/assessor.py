"""Assessing the versions whose traffic or labels have changed, for alerts and for the metrics."""

import logging
import time

from foldstack.errors import FoldstackError, StorageFull, Unavailable
from foldstack.server import operations
from foldstack.server.serving.model_cache import ModelCache
from foldstack.server.serving.recorder import Recorder
from foldstack.server.serving.shadow import Shadow
from foldstack.server.store import Store

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.5
# It may work for so many seconds at once, but in the long run only for this share of the time.
_BURST_SECONDS, _SHARE_OF_THE_TIME = 20, 0.05


class Assessor:
    def __init__(
        self, store: Store, models: ModelCache, recorder: Recorder, shadow: Shadow
    ) -> None:
        self._store, self._models, self._recorder, self._shadow = store, models, recorder, shadow
        self.is_wanted = bool(store.settings.webhook_urls)
        """Until someone listens or scrapes, a process is spared the libraries that this loads."""
        self._spent_until = 0.0

    def step(self) -> float:
        """Assess the version that has waited longest, and return the seconds to rest."""
        if not (self.is_wanted and (due := self._store.health.due())):
            return _SECONDS_BETWEEN_LOOKS
        (model_id, change), started = due[0], time.thread_time()
        try:
            loaded = self._models.get(model_id)
            operations.alerts.look_at_challenges(self._store, self._models, self._shadow, loaded)
            operations.alerts.assess(self._store, self._recorder, loaded, change)
        except (Unavailable, StorageFull):
            raise
        except Exception as error:  # It must not keep the other versions waiting.
            unforeseen = not isinstance(error, FoldstackError)
            logger.warning("%s cannot be assessed: %s", model_id, error, exc_info=unforeseen)
            self._store.health.keep(model_id, change, None, [])
        now, cost = time.monotonic(), (time.thread_time() - started) / _SHARE_OF_THE_TIME
        self._spent_until = max(self._spent_until, now) + cost
        return max(0, self._spent_until - now - _BURST_SECONDS / _SHARE_OF_THE_TIME)
