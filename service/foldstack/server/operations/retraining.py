"""Making an alias's next challenger from its champion and the new labelled rows."""

from itertools import compress
from typing import Any

import numpy as np

from foldstack.arrays import Mask
from foldstack.data.parsing.dates import SECONDS_PER_DAY
from foldstack.evaluation.dataset.fingerprints import fingerprints, overlaps
from foldstack.evaluation.dataset.reading import new_rows
from foldstack.evaluation.dataset.roles import ColumnRoles
from foldstack.model.specification import Specification
from foldstack.schemas.aliases import Alias, Retraining
from foldstack.schemas.jobs import RetrainRequest
from foldstack.schemas.monitoring import Window
from foldstack.server.operations import collected
from foldstack.server.operations.challenge import SELECTIVE, challenge
from foldstack.server.operations.monitoring import are_selective
from foldstack.server.operations.submit import datasets_of, submit_training
from foldstack.server.serving.model_cache import ModelCache
from foldstack.server.serving.shadow import Shadow
from foldstack.server.store import Store
from foldstack.server.store.model_folder import read_fingerprints

# If a few labels a day replaced the challenger, none would stay long enough to win.
_GROWTH_THAT_REPLACES = 0.1
_ROWS_OF_A_REPLAY = 20


def retrain(
    store: Store, models: ModelCache, shadow: Shadow, name: str, alias_name: str, by: str | None
) -> Retraining:
    alias = store.aliases.get(name, alias_name)
    if job := store.jobs.retraining(name, alias_name):
        summary = f"A challenger for {alias.reference} is being trained already."
        return Retraining(outcome="started", summary=summary, job=job)
    champion = store.registry.specification(alias.model_id)
    collected.refuse_forecasts(champion)
    own = datasets_of(store, champion, may_lack_some=True)
    since = _collected_for_the_challenger(store, alias, own)
    logged, latest_erasure = collected.labelled_rows(store, champion, Window())
    is_learnt = np.isin(
        collected.hashes_of(logged)[:, collected.LABELLED_CASE],
        collected.stored_hashes(store, own + since)[:, collected.LABELLED_CASE],
    )
    new = list(compress(logged, ~is_learnt))
    new = list(compress(new, ~_were_uploaded(store, models, champion, new)))
    selective = _are_selective(store, models, name, new)
    left_out = (
        f" {selective.sum():,} labels are left out, because {SELECTIVE}" if selective.any() else ""
    )
    newest = alias.challenger_id if since else champion.id
    if not (new := list(compress(new, ~selective))):
        summary = f"There are no new usable labels since {newest} was trained.{left_out}"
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
    summary = f"{len(new):,} labels are new since {newest} was trained.{left_out}"
    return Retraining(outcome="started", summary=summary, job=job)


def _were_uploaded(
    store: Store, models: ModelCache, champion: Specification, rows: list[Any]
) -> Mask:
    """Mark the days whose rows are all in the champion's tables, as a replay of those is.

    Single rows prove nothing, since a customer's cells and outcome may stay the same.
    """
    marks, known = np.zeros(len(rows), bool), read_fingerprints(models.get(champion.id).folder)
    if known is None or len(rows) < _ROWS_OF_A_REPLAY:
        return marks
    with collected.as_table(store, champion, rows) as table:
        read, _ = new_rows(table, ColumnRoles.of(champion))
    assert read.positions is not None
    days = np.array([row.case_at // SECONDS_PER_DAY for row in rows])
    hashes, of_read = fingerprints(read, champion.columns), days[read.positions]
    for day in np.setdiff1d(of_read, of_read[~np.isin(hashes, known)]):
        own = of_read == day
        if (
            own.sum() >= _ROWS_OF_A_REPLAY
            and read.without_columns().take(np.flatnonzero(own)).varies
        ):
            marks[days == day] = overlaps(known, hashes[own]) > 0
    return marks


def _are_selective(store: Store, models: ModelCache, name: str, rows: list[Any]) -> Mask:
    versions, marks = np.array([row.version for row in rows]), np.zeros(len(rows), bool)
    for version in set(versions.tolist()) & set(store.registry.versions(name)):
        times = [row.case_at for row in compress(rows, versions == version)]
        predictor = models.get(f"{name}:{version}").predictor
        marks[versions == version] = are_selective(store, predictor, times)
    return marks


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
            f"{np.ceil(enough):,.0f} labels are new since it was trained, and so far there are "
            f"{new_count:,}."
        )
    return None
