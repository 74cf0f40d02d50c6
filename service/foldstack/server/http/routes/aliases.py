import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request

from foldstack.schemas.aliases import (
    Alias,
    AliasList,
    AliasRequest,
    Challenge,
    PromoteRequest,
    Retraining,
    Revision,
    RollbackRequest,
)
from foldstack.schemas.models import Model, Version
from foldstack.server import operations
from foldstack.server.http.admission import in_lane
from foldstack.server.http.bodies import json_body, query_or_body
from foldstack.server.http.openapi import documented
from foldstack.server.http.policies import Policy
from foldstack.server.http.services import App, KeyName, NameInPath, Wait, Why
from foldstack.server.operations import aliases
from foldstack.server.store.history import Cause

router = APIRouter(tags=["models"], prefix="/models/{name}/aliases")

_UNLESS_OTHER = "If the alias has a different one, the status is 409 and nothing changes."
Expected = Annotated[Version | None, Query(description=_UNLESS_OTHER)]


@router.get("")
def list_aliases(name: NameInPath, app: App) -> AliasList:
    app.store.history.require(name)
    return AliasList(items=app.store.aliases.of(name))


@router.get("/{alias}")
def get_alias(name: NameInPath, alias: NameInPath, app: App) -> Alias:
    return app.store.aliases.get(name, alias)


@router.put("/{alias}", openapi_extra=documented(AliasRequest))
async def set_alias(
    name: NameInPath, alias: NameInPath, request: Request, app: App, by: KeyName
) -> Model:
    """Point an alias at a version, with or without a challenger. No request fails meanwhile.

    The status is 409 if a version's files are damaged.
    """
    asked = await json_body(request, AliasRequest, app.settings)
    return await in_lane(aliases.move, app.store, app.models, name, alias, asked, by)


@router.delete("/{alias}", status_code=204)
def delete_alias(
    name: NameInPath,
    alias: NameInPath,
    app: App,
    by: KeyName,
    reason: Why = None,
    expected_revision: Annotated[Revision | None, Query(description=_UNLESS_OTHER)] = None,
) -> None:
    expected = RollbackRequest(expected_revision=expected_revision)
    app.store.aliases.delete(name, alias, expected, Cause(by, reason))
    app.models.refresh()


@router.post("/{alias}/rollback")
async def roll_back(
    name: NameInPath,
    alias: NameInPath,
    request: Request,
    app: App,
    by: KeyName,
    reason: Why = None,
    expected_version: Expected = None,
) -> Model:
    """Move an alias back to where it was before. Each further call goes back one more move.

    The parameters may also be sent as JSON.
    """
    query = {"reason": reason, "expected_version": expected_version}
    asked = await query_or_body(request, RollbackRequest, query, app.settings)
    return await in_lane(aliases.roll_back, app.store, app.models, name, alias, asked, by)


@router.post("/{alias}/promote")
async def promote(
    name: NameInPath,
    alias: NameInPath,
    request: Request,
    app: App,
    by: KeyName,
    reason: Why = None,
    expected_version: Expected = None,
    expected_challenger: Expected = None,
) -> Model:
    """Point the alias at its challenger. A rollback undoes that.

    The parameters may also be sent as JSON.
    """
    query: dict[str, Any] = {"reason": reason, "expected_version": expected_version}
    query["expected_challenger"] = expected_challenger
    asked = await query_or_body(request, PromoteRequest, query, app.settings)
    return await in_lane(aliases.promote, app.store, app.models, name, alias, asked, by)


@router.get("/{alias}/challenge")
@Policy(lane="heavy")
async def get_challenge(name: NameInPath, alias: NameInPath, app: App) -> Challenge:
    """Compare the challenger with the champion. The verdict holds however often you ask."""
    found = await asyncio.to_thread(app.store.aliases.get, name, alias)
    return await in_lane(
        lambda: operations.challenge.challenge(app.store, app.models, app.shadow, found)
    )


@router.post("/{alias}/retrain")
@Policy(lane="heavy")
async def retrain(
    name: NameInPath, alias: NameInPath, app: App, by: KeyName, wait: Wait = 0
) -> Retraining:
    """Retrain the alias's version with the new labelled rows, and make that the challenger."""
    found = await in_lane(
        lambda: operations.retraining.retrain(app.store, app.models, app.shadow, name, alias, by)
    )
    if found.job:
        found.job = await app.awaited(found.job, wait)
    return found
