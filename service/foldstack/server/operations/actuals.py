"""Turning the actuals of some series into labels for their logged forecasts."""

from typing import TYPE_CHECKING

import numpy as np

from foldstack.data.series.reading import zeros_between
from foldstack.errors import InvalidInput
from foldstack.model.forecasting import history as histories
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import Upload
from foldstack.schemas.monitoring import LabelsForm, LabelsRequest
from foldstack.server.operations.datasets import open_upload
from foldstack.server.store import Store
from foldstack.server.store.matching import Label

if TYPE_CHECKING:
    from foldstack.model.forecasting.forecaster import Forecaster


def actuals(
    store: Store,
    name: str,
    forecaster: "Forecaster",
    sent: LabelsRequest | tuple[LabelsForm, Upload],
) -> tuple[list[Label], int, list[Notice]]:
    """Return the labels, the number of rows that nothing was forecast for, and the warnings."""
    from foldstack.server.operations.forecast import logged_as

    if not isinstance(sent, LabelsRequest):
        with open_upload(store, sent[1]) as table:
            given = forecaster.read(table)
    elif sent.rows:
        given = forecaster.read(sent.rows)
    else:
        message = (
            f"{forecaster.id} forecasts series, so it takes its actuals as `rows`, without IDs."
        )
        raise InvalidInput.at("/ids", message)
    layout, span, warnings = forecaster.layout, histories.span_of(given), given.warnings
    given = histories.with_idle(given, forecaster.idle(given))
    values: dict[str, float] = {}
    times: list[float] = []
    layers = [given.points]
    if layout.gaps == "zero":
        layers.insert(0, zeros_between(given.points, np.full(len(given.keys), span[0]), span[1]))
    for series, steps, cells in layers:
        ids, at = logged_as(layout, given.keys, series, steps)
        values |= zip(ids, cells[:, 0].tolist(), strict=True)
        times += [at.min(), at.max()]
    logged = store.prediction_log.keys(name, float(min(times)), float(max(times)))
    known = {id_: value for id_, value in values.items() if not np.isnan(value)}
    labels = [Label(id_, logged[id_], repr(value)) for id_, value in known.items() if id_ in logged]
    if unknown := sum(id_ in known and id_ not in logged for id_ in ids):
        message = (
            f"{unknown:,} of the rows are for a series and time that has no logged forecast, and "
            "are not used."
        )
        warnings.append(Notice(code="unknown_ids", message=message, count=unknown))
    return labels, unknown, warnings
