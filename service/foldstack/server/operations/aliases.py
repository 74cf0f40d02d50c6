"""Moving an alias and setting its challenger, only ever to a version that can serve."""

from foldstack.errors import Conflict, InvalidInput, listed, quoted
from foldstack.model.specification import Specification
from foldstack.schemas.aliases import Alias, AliasRequest, PromoteRequest, RollbackRequest
from foldstack.schemas.models import Model
from foldstack.server.serving.model_cache import ModelCache
from foldstack.server.store import Store
from foldstack.server.store.history import Cause


def move(
    store: Store, cache: ModelCache, name: str, alias: str, asked: AliasRequest, by: str | None
) -> Model:
    if (version := asked.version) is None:
        version = store.aliases.get(name, alias).version
        asked.expected_version = asked.expected_version or version
    wanted = Alias(name=name, alias=alias, version=version, challenger=asked.challenger)
    cache.check_loads(wanted.model_id)
    if wanted.challenger_id:
        _check_challenger(store, wanted)
        cache.check_loads(wanted.challenger_id)
    store.aliases.set(wanted, asked, Cause(by, asked.reason))
    return _served(store, cache, wanted)


def roll_back(
    store: Store, cache: ModelCache, name: str, alias: str, asked: RollbackRequest, by: str | None
) -> Model:
    version = store.aliases.earlier_version(name, alias, asked)
    wanted = Alias(name=name, alias=alias, version=version)
    cache.check_loads(wanted.model_id)
    store.aliases.roll_back(wanted, asked, Cause(by, asked.reason))
    return _served(store, cache, wanted)


def promote(
    store: Store, cache: ModelCache, name: str, alias: str, asked: PromoteRequest, by: str | None
) -> Model:
    if not (challenger := store.aliases.get(name, alias).challenger):
        raise Conflict(f"{name}@{alias} has no challenger to promote.")
    wanted = Alias(name=name, alias=alias, version=asked.expected_challenger or challenger.version)
    cache.check_loads(f"{name}:{challenger.version}")
    store.aliases.promote(wanted, asked, Cause(by, asked.reason))
    return _served(store, cache, wanted)


def _served(store: Store, cache: ModelCache, alias: Alias) -> Model:
    cache.refresh()
    return store.registry.get(alias.model_id).model_copy(update={"challenger": alias.challenger})


def _check_challenger(store: Store, alias: Alias) -> None:
    assert alias.challenger and alias.challenger_id
    old, new = map(store.registry.specification, (alias.model_id, alias.challenger_id))
    if old.id == new.id:
        problem = "it is the same version"
    elif old.is_forecasting and new.is_forecasting:
        problem = "forecasts are not shared out. To compare the two, evaluate both on the actuals"
    elif (old.target.name, old.target.task) != (new.target.name, new.target.task):
        problem = (
            f"it is a {new.target.task} of {quoted(new.target.name)}, and {old.id} is a "
            f"{old.target.task} of {quoted(old.target.name)}"
        )
    elif [part.target.task for part in old.target.parts] != [
        p.target.task for p in new.target.parts
    ]:
        problem = "some of its targets have another task"
    elif alias.challenger.share and _classes(old) != _classes(new):
        problem = (
            f"its classes ({listed(_classes(new))}) differ, so it cannot answer any of "
            "the traffic. Set `share` to 0 to compare it in shadow mode"
        )
    else:
        return
    raise InvalidInput.at("/challenger", f"{new.id} cannot challenge {old.id}: {problem}.")


def _classes(model: Specification) -> list[str]:
    return [name for part in model.target.parts_or_whole for name in part.target.answer_names]
