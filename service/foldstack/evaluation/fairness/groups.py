"""Comparing the groups of protected columns: in training, in an evaluation or in monitoring."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldstack.anonymity import CROWD
from foldstack.arrays import Encoded, Integers, Vector
from foldstack.data.cells import Cells
from foldstack.data.columns.category import look_of
from foldstack.data.columns.encoder import Encoder
from foldstack.data.names import match_names
from foldstack.data.table import Table
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.entries import Answers
from foldstack.evaluation.fairness.measures import GroupMeans
from foldstack.evaluation.fairness.proxies import proxies
from foldstack.evaluation.fairness.wording import disparity
from foldstack.evaluation.paired import ALPHA
from foldstack.evaluation.segments import Segmenting, segmented
from foldstack.model.specification import Specification
from foldstack.schemas.reports import Fairness, Group, Interval
from foldstack.tasks.task import GroupMeasures

Values = NDArray[Any]
"""Each row's cell in a protected column, or None where the row came without that column."""

_GROUPING = Segmenting(most_values=200, most_numbers=20)
_PRIVATE_GROUPING = _GROUPING._replace(fewest_rows=CROWD, rounds=True)
_FEWEST_ROWS = 30


@dataclass
class ScoredRows:
    model: Specification
    measures: GroupMeasures
    encoded: Encoded
    weights: Vector | None = None
    cases: Integers | None = None
    """Rows share a number if they are of one customer."""

    @classmethod
    def of(cls, model: Specification, rows: TrainingData, answers: Answers) -> "ScoredRows":
        measures = rows.task.group_measures(answers.outputs, answers.choices, rows.targets)
        return cls(model, measures, Encoded(rows.matrix, rows.texts), rows.weights, rows.groups)


def values_in(table: Table, name: str) -> Values:
    if not (match := match_names([name], table.names, [name])):
        return np.full(table.row_count, None)
    cells = table.cells(match[name])
    return np.array(cells.keys, object)[cells.index]


def fairness(
    scored: Sequence[ScoredRows], protected: Mapping[str, Values], is_private: bool = True
) -> list[Fairness]:
    """Compare the groups. All the tests together name a false disparity at most once in 20.

    A private comparison, such as one for a model's file, tells nothing of a few single rows.
    """
    grouping = _PRIVATE_GROUPING if is_private else _GROUPING
    found = [
        each
        for column in protected.items()
        for own in scored
        for each in _of(own, *column, grouping)
    ]
    # The answers' own measure has half of the level, so that labels which come later leave it be.
    tests = Counter[bool]()
    for own in (each for _, means, _ in found for each in means.values()):
        tests[own.measure.needs_labels] += own.test_count
    for item, means, classes in found:
        for name, own in means.items():
            if pair := own.clearest_pair(ALPHA / 2 / max(1, tests[own.measure.needs_labels])):
                item.disparities.append(disparity(item, name, *pair, classes))
    return [item for item, _, _ in found]


def _of(
    scored: ScoredRows, column: str, values: Values, grouping: Segmenting
) -> Iterator[tuple[Fairness, dict[str, GroupMeans], list[str]]]:
    if not len(kept := np.flatnonzero([each is not None for each in values])):
        return
    cells, model = Cells.of(_spelt_alike(values[kept].tolist())), scored.model
    names, groups = segmented(cells, cells.index.astype(np.int64), grouping)
    present, groups = np.unique(groups, return_inverse=True)
    names = [names[at] for at in present]
    cases = kept if scored.cases is None else np.unique(scored.cases[kept], return_inverse=True)[1]
    cells_of_a_case = np.unique(cases * len(names) + groups, return_inverse=True)[1]
    weights = np.ones(len(kept)) if scored.weights is None else scored.weights[kept]
    weights = weights / weights.mean() * (np.bincount(groups) >= grouping.fewest_rows)[groups]
    rows = Encoded(scored.encoded.matrix[kept], scored.encoded.texts)
    stand_ins = proxies(Encoder(model.columns), model.importance, rows, cases, names, groups)
    for label, measures in scored.measures.items():
        means = {
            name: GroupMeans.of(name, own[kept], weights, groups, cells_of_a_case)
            for name, own in measures.items()
        }
        # The first measure is that of the answers alone, and the second that of the labels alone.
        rows_of, labelled = (
            np.bincount(groups, ~np.isnan(own[kept])) for own in list(measures.values())[:2]
        )
        counts = next(iter(means.values())).counts
        item = Fairness(
            column=column,
            model_id=model.id,
            label=label,
            reference=names[rows_of.argmax()],
            groups=[
                Group(value=name, row_count=size, labelled_count=known, small=count < _FEWEST_ROWS)
                for name, size, known, count in zip(names, rows_of, labelled, counts, strict=True)
            ],
            ratios={},
            disparities=[],
            proxies=stand_ins,
        )
        for name, own in means.items():
            _fill_in(item, name, own, int(rows_of.argmax()))
        yield item, means, model.target.class_names


def _spelt_alike(values: list[str]) -> list[str]:
    """Give "Male" and "male" the commoner spelling, since a split group would hide a disparity."""
    counts, usual = Counter(values), dict[str, str]()
    spelling = {each: usual.setdefault(look_of(each), each) for each, _ in counts.most_common()}
    return [spelling[each] for each in values]


def _fill_in(item: Fairness, name: str, means: GroupMeans, reference: int) -> None:
    for group, mean, low, high in zip(item.groups, means.means, *means.ends(), strict=True):
        setattr(group, name, None if np.isnan(mean) else float(mean))
        if np.isfinite([low, high]).all():
            group.intervals[name] = Interval(low=low, high=high)
    # An amount that can be negative has no ratio.
    if means.measure.wide_gap and (name == "bias" or (means.means <= 0).any()):
        return
    for group, ratio in zip(item.groups, means.ratios_to(reference), strict=True):
        group.ratios |= {name: ratio} if ratio else {}
    if overall := means.lowest_over_highest():
        item.ratios[name] = overall
