"""The cache of loaded models, kept in step with the registry."""

import logging
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import joblib

from foldstack.arrays import Encoded
from foldstack.errors import Conflict, DamagedArtifact, FoldstackError, NewerFormat, Unavailable
from foldstack.model.predictor import Predictor
from foldstack.schemas.aliases import Alias
from foldstack.schemas.models import Reference
from foldstack.server.store import Store
from foldstack.server.store.files import Folder
from foldstack.server.store.model_folder import load_predictor
from foldstack.settings import MEBIBYTE

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.25


@dataclass(eq=False)
class LoadedModel:
    predictor: Predictor
    folder: Folder
    size: int
    seconds_per_row: float
    last_used: float = 0


class ModelCache:
    """A cache bounded in bytes. A request finds its model in a dictionary, with no query."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._limit = store.settings.model_cache_mb * MEBIBYTE
        self._by_reference: dict[str, LoadedModel] = {}
        self._challenged: dict[str, Alias] = {}
        self._change_count = -1
        self._changing, self._refreshing = threading.Lock(), threading.Lock()
        self._loading = [threading.Lock() for _ in range(16)]
        self._closed = threading.Event()
        cores = max(1, joblib.cpu_count() // store.settings.workers)
        self.threads = ThreadPoolExecutor(cores, thread_name_prefix="score")

    def peek(self, reference: str) -> LoadedModel | None:
        if loaded := self._by_reference.get(reference):
            loaded.last_used = time.monotonic()
        return loaded

    def get(self, reference: str) -> LoadedModel:
        return self.peek(reference) or self._resolve(reference)

    def challenged(self, reference: str, loaded: LoadedModel) -> Alias | None:
        """Return the alias that a reference names, if that version has a challenger there."""
        alias = self._challenged.get(reference)
        return alias if alias and alias.version == loaded.predictor.spec.version else None

    def check_loads(self, model_id: str) -> None:
        """Check that a model loads from its files, even if cached, as other processes need them."""
        try:
            load_predictor(self._store.registry.locate(model_id)[1])
        except (DamagedArtifact, NewerFormat) as error:
            raise Conflict(f"{model_id} cannot serve, so nothing was changed. {error}") from None
        except Unavailable:
            if not self.peek(model_id):  # A roll-back to a loaded model must work in an outage.
                raise

    def loaded(self) -> set[LoadedModel]:
        return set(self._by_reference.copy().values())

    def refresh(self) -> None:
        """Follow the registry. A reference keeps its old model until the new one is loaded."""
        with self._refreshing:
            count = self._store.registry.change_count()
            with self._changing:
                if count == self._change_count:
                    return
                self._change_count, references = count, list(self._by_reference)
            for reference in references:
                try:
                    self._resolve(reference)
                except Unavailable:
                    self._change_count = -1
                except FoldstackError:
                    with self._changing:
                        self._by_reference.pop(reference, None)
                except Exception:
                    logger.exception("%s could not be loaded, and is tried again", reference)
                    self._change_count = -1

    def watch(self) -> None:
        """Refresh until closed, so that changes made through other processes arrive too."""
        while not self._closed.wait(_POLL_SECONDS):
            try:
                self.refresh()
            except Unavailable:
                pass  # Loaded models keep answering, and the next poll tries again.
            except Exception:
                logger.exception("The model cache could not be refreshed")

    def close(self) -> None:
        self._closed.set()
        self.threads.shutdown(wait=False)

    def _resolve(self, reference: str) -> LoadedModel:
        count = self._store.registry.change_count()
        model_id, folder = self._store.registry.locate(reference)
        name, _, alias_name = Reference.parse(reference)
        alias = self._store.aliases.get(name, alias_name) if alias_name else None
        with self._loading[hash(model_id) % len(self._loading)]:
            loaded = self._by_reference.get(model_id) or self._load(folder)
            with self._changing:
                # A refresh that began meanwhile knows better, and would not look at this entry.
                if count >= self._change_count:
                    self._by_reference[reference] = self._by_reference[model_id] = loaded
                    if alias and alias.challenger:
                        self._challenged[reference] = alias
                    else:
                        self._challenged.pop(reference, None)
                    self._evict(keep=loaded)
        return loaded

    def _load(self, folder: Folder) -> LoadedModel:
        predictor, size = load_predictor(folder, self._store.settings.workers > 1)
        predictor.rows_with_features([], strict=False)  # So that no request waits for the kernels.
        rows, seconds = predictor.canary.encoded, math.inf
        for _ in range(2):
            started = time.thread_time()
            predictor.score(Encoded(rows.matrix[:1], rows.texts))
            seconds = min(seconds, time.thread_time() - started)
        return LoadedModel(predictor, folder, size, seconds, time.monotonic())

    def _evict(self, keep: LoadedModel) -> None:
        kept = sorted(self.loaded(), key=lambda each: (each is keep, each.last_used), reverse=True)
        while len(kept) > 1 and sum(each.size for each in kept) > self._limit:
            oldest = kept.pop()
            self._by_reference = {r: m for r, m in self._by_reference.items() if m is not oldest}
