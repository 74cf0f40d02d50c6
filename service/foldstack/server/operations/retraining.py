"""Making an alias's next challenger from its champion and the new labelled rows."""

import numpy as np

from foldstack.schemas.aliases import Alias, Retraining
from foldstack.schemas.jobs import RetrainRequest
from foldstack.schemas.monitoring import Window
from foldstack.server.operations import collected
from foldstack.server.operations.challenge import challenge
from foldstack.server.operations.submit import datasets_of, submit_training
from foldstack.server.serving.model_cache import ModelCache
from foldstack.server.serving.shadow import Shadow
from foldstack.server.store import Store

# If a few labels a day replaced the challenger, none would stay long enough to win.
_GROWTH_THAT_REPLACES = 0.1


def retrain(
    store: Store, models: ModelCache, shadow: Shadow, name: str, alias_name: str, by: str | None
) -> Retraining:
    alias = store.aliases.get(name, alias_name)
    if job := store.jobs.retraining(name, alias_name):
        summary = f"A challenger for {alias.reference} is being trained already."
        return Retraining(outcome="started", summary=summary, job=job)
    champion = store.registry.specification(alias.model_id)
    own = datasets_of(store, champion, may_lack_some=True)
    since = _collected_for_the_challenger(store, alias, own)
    logged, latest_erasure = collected.labelled_rows(store, name, Window())
    is_learnt = np.isin(
        collected.hashes_of(logged)[:, collected.LABELLED_CASE],
        collected.stored_hashes(store, own + since)[:, collected.LABELLED_CASE],
    )
    if not (new := [row for row, known in zip(logged, is_learnt, strict=True) if not known]):
        newest = alias.challenger_id if since else champion.id
        summary = f"No logged row has a label that {newest} has not learnt from."
        return Retraining(outcome="nothing_new", summary=summary)
    enough = _GROWTH_THAT_REPLACES * len(collected.stored_hashes(store, since))
    if why := _why_to_keep_the_challenger(store, models, shadow, alias, len(new), enough):
        return Retraining(outcome="challenger_kept", summary=why)

    dataset = collected.store_rows(store, champion, new, latest_erasure)
    request = RetrainRequest(
        from_model=champion.id,
        refit=True,
        dataset_id=dataset.id,
        dataset_ids=since,
        description=f"Retrained from {champion.id} to challenge {alias.reference}",
        alias=alias.alias,
        learnt_until=max(row.case_at for row in logged),
    )
    try:
        job = submit_training(store, request, None, None, by)
    except Exception:
        store.datasets.delete(dataset.id, even_if_used=True)  # Cron would add one with each try.
        raise
    summary = f"{champion.id} is being trained again, with {len(new):,} new labelled rows."
    return Retraining(outcome="started", summary=summary, job=job)


def _collected_for_the_challenger(store: Store, alias: Alias, own: list[str]) -> list[str]:
    """List the data sets of logged rows that the challenger has, and its champion has not."""
    if not alias.challenger_id:
        return []
    logged = set(store.datasets.collected_from(alias.name)) - set(own)
    return [i for i in store.registry.specification(alias.challenger_id).dataset_ids if i in logged]


def _why_to_keep_the_challenger(
    store: Store, models: ModelCache, shadow: Shadow, alias: Alias, new_count: int, enough: float
) -> str | None:
    if not alias.challenger:
        return None
    found = challenge(store, models, shadow, alias)
    if found.winner == found.challenger:
        return f"{found.challenger} has won. Promote it, and then retrain."
    if found.share:
        return f"{found.challenger} answers a share of the traffic. End that challenge first."
    if not found.winner and new_count < enough:
        return (
            f"{found.challenger} is still being compared. It is replaced once "
            f"{np.ceil(enough):,.0f} labelled rows are new to it, and there are {new_count:,}."
        )
    return None
