"""The target column: its classes, their spelling and order, and which one is positive."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Integers
from foldstack.data.cells import Cells
from foldstack.data.columns.duration import Duration
from foldstack.data.parsing.cell_warnings import lookalike_warnings
from foldstack.data.parsing.values import canonical, is_missing_marker, parse_number, tidy
from foldstack.errors import InvalidInput, listed, quoted, suggest
from foldstack.schemas.base import Notice
from foldstack.tasks.metrics.base import FEWEST_ROWS_OF_A_CLASS

UNLABELLED = -1
UNSEEN = -2
_FEWEST_ROWS = 4
_TRUE_LIKE = ("1", "true", "yes", "y", "t")


@dataclass
class Target:
    classes: list[str]
    positive_class: str | None
    warnings: list[Notice]


def describe_target(name: str, cells: Cells, positive: str | None, max_classes: int) -> Target:
    _refuse_unless_classes(name, cells, max_classes)
    tally = cells.tally()
    numeric = all(parse_number(key) is not None for key in tally)
    keys = sorted(tally, key=lambda key: (parse_number(key) if numeric else 0, key))
    spellings: Counter[str] = Counter()
    for text, count in zip(cells.distinct.to_pylist(), cells.counts.tolist(), strict=True):
        spellings[tidy(text)] += count
    commonest = {canonical(text): text for text, _ in reversed(spellings.most_common())}
    positive_key = _positive_key(keys, tally, positive)
    return Target(
        [commonest[key] for key in keys],
        commonest[positive_key] if positive_key else None,
        [*lookalike_warnings(name, keys), *_class_warnings(name, tally)],
    )


def encode_labels(cells: Cells, classes: list[str]) -> Integers:
    """Each row's position in `classes`, or UNLABELLED, or UNSEEN."""
    codes = cells.codes({canonical(label): code for code, label in enumerate(classes)}, UNSEEN)
    return np.nan_to_num(codes, nan=UNLABELLED).astype(np.int64)[cells.index]


def unlabelled_warnings(name: str, cells: Cells, labels: Integers) -> list[Notice]:
    """Account for the rows that cannot be learned from or scored."""
    warnings = []
    if count := int((labels == UNLABELLED).sum()):
        message = f"{count} of the rows have no label in {quoted(name)} and are left out."
        warnings.append(Notice(code="unlabelled_rows", message=message, column=name, count=count))
    if count := int((labels == UNSEEN).sum()):
        unseen = cells.distinct.take(np.unique(cells.index[labels == UNSEEN])[:6]).to_pylist()
        message = (
            f"{count} of the rows have a label that the model has never seen ({listed(unseen, 5)}) "
            "and are left out."
        )
        warnings.append(Notice(code="unseen_label", message=message, column=name, count=count))
    return warnings


def looks_continuous(cells: Cells, max_classes: int) -> bool:
    rows = int(cells.counts[cells.filled].sum())
    is_typed = cells.metadata.declared_kind == Duration.name
    numbers = Duration.parsed(cells) if is_typed else cells.numbers
    numbers = np.unique(numbers[~np.isnan(numbers)])
    fractional = (numbers % 1 != 0).any()
    most = min(12, max(2, rows / 2)) if fractional else max(20, min(rows / 4, max_classes))
    return bool(len(numbers) > max(most, 0.8 * cells.filled.sum()))


def _refuse_unless_classes(name: str, cells: Cells, max_classes: int) -> None:
    rows = int(cells.counts[cells.filled].sum())
    # A class has few spellings, so far more spellings than the limit need no closer look.
    spellings = int(cells.filled.sum())
    count = spellings if spellings > 20 * max_classes else len(cells.tally())
    if count > max_classes:
        problem = f"has {count} classes, and the limit is {max_classes} (FOLDSTACK_MAX_CLASSES)"
        problem += ". If it is an amount, set `task` to `regression`"
    elif count < 2:
        found = f"only one class, {listed(cells.tally())}" if count else "no labels"
        problem = f"has {found}. A classifier needs at least two classes"
    elif rows < _FEWEST_ROWS:
        problem = f"has only {rows} labelled rows. Training needs at least {_FEWEST_ROWS}"
    elif count == rows:
        problem = "has another label in every row, so there are no classes to learn"
    else:
        return
    raise InvalidInput.at("/target", f"The target {quoted(name)} {problem}.")


def _positive_key(keys: list[str], tally: Counter[str], asked: str | None) -> str | None:
    if asked is None:
        true_like = [key for key in keys if key.lower() in _TRUE_LIKE]
        return min(reversed(true_like or keys), key=tally.__getitem__) if len(keys) == 2 else None
    if len(keys) > 2:
        message = f"`positive_class` is for two classes, and the target has {len(keys)}."
    elif canonical(asked) not in keys:
        message = f"`positive_class` {quoted(asked)} is not a class. {suggest(asked, keys)}"
    else:
        return canonical(asked)
    raise InvalidInput.at("/positive_class", message)


def _class_warnings(name: str, tally: Counter[str]) -> list[Notice]:
    warnings = []
    if rare := sorted(key for key, count in tally.items() if count < FEWEST_ROWS_OF_A_CLASS):
        message = (
            f"These classes have fewer than {FEWEST_ROWS_OF_A_CLASS} rows, so the model will "
            f"hardly learn them: {listed(rare)}."
        )
        warnings.append(Notice(code="rare_class", message=message, column=name, count=len(rare)))
    if markers := [key for key in tally if is_missing_marker(key)]:
        message = (
            f"{listed(markers)} counts as a class. If it means that the label is missing, name it "
            "in `missing_values`."
        )
        warnings.append(Notice(code="marker_as_class", message=message, column=name))
    return warnings
