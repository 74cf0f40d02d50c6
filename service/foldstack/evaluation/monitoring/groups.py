"""Comparing the groups of protected columns on the logged rows that bring such a column."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from pydantic_core import from_json

from foldstack.arrays import Mask, Matrix
from foldstack.data.cells import Cells
from foldstack.data.names import match_names
from foldstack.data.parsing.values import canonical, cell_text, flattened
from foldstack.errors import listed
from foldstack.evaluation.fairness.groups import ScoredRows, fairness
from foldstack.evaluation.fairness.measures import MEASURES
from foldstack.evaluation.fairness.wording import summary_of_groups
from foldstack.evaluation.monitoring.scores import numbered
from foldstack.model.predictor import Predictor
from foldstack.schemas.monitoring import Monitoring


def add_groups(
    result: Monitoring,
    predictor: Predictor,
    logged: Sequence[Any],
    outputs: Matrix,
    labels: list[str],
    is_latest: Mask,
) -> None:
    """Rows that are not among the latest are there for their labels, and count only with those."""
    model, task = predictor.spec, predictor.spec.task()
    rows = [from_json(each.cells) for each in logged]

    @cache
    def spelling(keys: tuple[str, ...]) -> dict[str, str]:
        return match_names(model.protected, keys, model.protected)

    protected = {name: np.full(len(rows), None) for name in model.protected}
    for at, row in enumerate(map(flattened, rows)):
        for name, key in spelling(tuple(row)).items():
            protected[name][at] = canonical(cell_text(row[key]))
    brought = {name for name, cells in protected.items() if any(c is not None for c in cells)}
    if brought:
        targets, usable, _ = task.encode(model.target.name, Cells.of(labels))
        choices = predictor.target.choose(outputs)
        measures = task.group_measures(outputs, choices, np.where(usable, targets.T, 0).T)
        for by_name in measures.values():
            for name, values in by_name.items():
                by_name[name] = np.where(
                    usable if MEASURES[name].needs_labels else is_latest, values, np.nan
                )
        encoded, _ = predictor.encoder.encode(rows, strict=False)
        cases = numbered([each.id for each in logged])
        result.fairness = fairness([ScoredRows(model, measures, encoded, None, cases)], protected)
    sentences = summary_of_groups(result.fairness)
    absent = [name for name in protected if name not in brought]
    if absent and result.row_count:
        sentences.append(
            f"The groups of {listed(absent)} are not compared, because no row was sent with that "
            "column and an ID."
        )
    result.summary = " ".join([result.summary, *sentences])
