"""The part of a job that tries a retrained model on held-out rows, and enters it as challenger."""

from collections.abc import Mapping, Sequence

import numpy as np
import sqlalchemy as sa

from foldstack.data.columns.table_encoding import encode_table
from foldstack.data.table import Table
from foldstack.evaluation.monitoring.challenge import compare
from foldstack.model.lineage import Lineage
from foldstack.model.specification import Specification
from foldstack.model.trained import Trained
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import RetrainRequest
from foldstack.schemas.models import Challenger
from foldstack.server.operations import collected
from foldstack.server.store import Store, aliases, history
from foldstack.server.store.challenged_rows import enter_later_rows
from foldstack.server.store.history import Cause
from foldstack.training.context import Context
from foldstack.training.train import train

_SHARE_HELD_OUT, _MOST_HELD_OUT = 0.25, 2000


def trial(
    store: Store,
    request: RetrainRequest,
    tables: list[Table],
    context: Context,
    parent: Trained,
    related: Mapping[str, Sequence[Table]],
) -> str:
    """Fit without the newest rows, compare with the champion on those, and return the verdict.

    The last table has the new rows, oldest first.
    """
    champion, new = parent.predictor, tables[-1]
    hashes = collected.stored_hashes(store, [request.dataset_id or ""])
    known = collected.stored_hashes(
        store, champion.spec.dataset_ids + champion.spec.added_dataset_ids
    )
    unseen = np.flatnonzero(~np.isin(hashes[:, collected.CASE], known[:, collected.CASE]))
    count = min(int(_SHARE_HELD_OUT * len(unseen)), _MOST_HELD_OUT)
    if not count or len(hashes) != new.row_count:
        return "There are too few new rows to test it on a holdout set first."
    is_held_out = np.isin(np.arange(len(hashes)), unseen[-count:])
    with collected.only(new, ~is_held_out) as rest, collected.only(new, is_held_out) as held_out:
        earlier = Lineage([*tables[:-1], rest])
        fitted = train(request.model_copy(deep=True), earlier, context, parent, related=related)
        fitted.predictor.id = "the trial model"
        both = champion, fitted.predictor
        first, second = (
            each.score(encode_table(each.encoder, held_out)[1]).outputs for each in both
        )
        columns = map(held_out.cells, names := champion.target.names)
        cells = zip(*(each.distinct.take(each.index).to_pylist() for each in columns), strict=True)
        labels = [champion.target.label_of(dict(zip(names, own, strict=True))) for own in cells]
    ids = list(map(str, hashes[is_held_out, collected.ID]))
    found = compare(*both, (first, second), labels, ids)
    return (
        "As a first check, a trial model was trained without the newest rows, and compared with "
        f"{champion.id} on them. {found.summary}"
    )


def enter(
    connection: sa.Connection, request: RetrainRequest, model: Specification, cause: Cause
) -> Notice:
    """Make a version that is being published the alias's shadow, unless the alias has changed."""
    before = aliases.current(connection, model.name, request.alias or "")
    is_live = before and before.challenger and before.challenger.share
    if not before or before.model_id != request.from_model or is_live:
        message = (
            f"{model.name}@{request.alias} was changed during training, so {model.id} was not made "
            "its challenger."
        )
        return Notice(code="not_entered", message=message)
    after = before.model_copy(update={"challenger": Challenger(version=model.version)})
    aliases.change(connection, before, after, history.CHALLENGE, cause)
    enter_later_rows(connection, after, request.learnt_until)
    return Notice(
        code="entered", message=f"{model.id} now challenges {after.reference}. {cause.reason}"
    )
