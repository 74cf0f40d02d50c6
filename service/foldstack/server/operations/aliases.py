"""Moving an alias, only ever to a version that can serve."""

from foldstack.schemas.models import Model
from foldstack.server.serving.model_cache import ModelCache
from foldstack.server.store import Store
from foldstack.server.store.history import Cause


def move(
    store: Store, cache: ModelCache, name: str, alias: str, version: int, cause: Cause
) -> Model:
    cache.check_loads(f"{name}:{version}")
    model = store.registry.set_alias(name, alias, version, cause)
    cache.refresh()
    return model


def roll_back(store: Store, cache: ModelCache, name: str, alias: str, cause: Cause) -> Model:
    version = store.registry.earlier_version(name, alias)
    cache.check_loads(f"{name}:{version}")
    model = store.registry.roll_back(name, alias, version, cause)
    cache.refresh()
    return model
