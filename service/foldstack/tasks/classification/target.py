"""The target column: its classes, their names and order, and which one is positive."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
from pydantic_core import from_json

from foldstack.arrays import Integers
from foldstack.data.cells import Cells
from foldstack.data.columns.category import lookalike_warnings
from foldstack.data.columns.duration import Duration
from foldstack.data.parsing.values import canonical, is_missing_marker, parse_number, tidy
from foldstack.errors import InvalidInput, listed, quoted, suggest
from foldstack.schemas.base import Notice
from foldstack.tasks.classification.predicting import ClassTarget
from foldstack.tasks.metrics import FEWEST_ROWS_OF_A_CLASS

UNLABELLED = -1
UNSEEN = -2
_FEWEST_ROWS = 4
_TRUE_LIKE = ("1", "true", "yes", "y", "t", "positive", "pos", "+")
_TRUTHS = {"1": "true", "yes": "true", "0": "false", "no": "false"}
_DENIAL = re.compile(
    r"^(0|-)$|(^|[\W_])(false|no|not|non|none|negative|neg)($|[\W_])", re.IGNORECASE
)


def describe_target(
    name: str, cells: Cells, positive: str | None, max_classes: int
) -> tuple[ClassTarget, list[Notice]]:
    _refuse_unless_classes(name, cells, max_classes)
    tally = cells.tally()
    numeric = all(parse_number(key) is not None for key in tally)
    keys = sorted(tally, key=lambda key: (parse_number(key) if numeric else 0, key))
    # A class is spelt as most of its rows spell it, so the commonest spelling comes last.
    place = {cells.keys[at]: at for at in np.argsort(-cells.counts, kind="stable")[::-1].tolist()}
    spelling = {key: tidy(cells.distinct[at].as_py()) for key, at in place.items()}
    positive_key = _positive_key(keys, tally, positive)
    found = ClassTarget(
        name,
        [spelling[key] for key in keys],
        spelling[positive_key] if positive_key else None,
        _originals(cells, [place[key] for key in keys]),
    )
    return found, [*lookalike_warnings(name, keys), *_class_warnings(name, tally)]


def _originals(cells: Cells, places: list[int]) -> list[Any] | None:
    """Return the classes in the column's own type. For a text file, that is what pandas reads."""
    originals = cells.values.take(places).to_pylist()
    if cells.metadata.is_untyped:
        with suppress(ValueError):
            originals = [from_json(cells.keys[at], allow_inf_nan=False) for at in places]
    types = set(map(type, originals))
    are_numbers = types <= {int, float} and np.isfinite(cells.numbers[places]).all()
    are_texts = types == {str} and not cells.metadata.is_untyped
    return originals if are_numbers or are_texts or types == {bool} else None


def encode_labels(name: str, cells: Cells, classes: list[str]) -> tuple[Integers, list[Notice]]:
    """Return each row's position in `classes`, or UNLABELLED or UNSEEN with a warning."""
    codes = {canonical(label): code for code, label in enumerate(classes)} | {"": UNLABELLED}
    loose = Counter(map(_meaning, classes))
    alike = {_meaning(label): at for at, label in enumerate(classes) if loose[_meaning(label)] == 1}
    found = [codes[key] if key in codes else alike.get(_meaning(key), UNSEEN) for key in cells.keys]
    labels = np.array(found, np.int64)[cells.index]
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
    return labels, warnings


def _meaning(label: str) -> str:
    """Return what a label shares with its other spellings, as `True` does with `1` and `YES`."""
    key = canonical(label).casefold()
    return _TRUTHS.get(key, key)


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
    # A class has few variants, so far more distinct values than the limit need no closer look.
    distinct = int(cells.filled.sum())
    count = distinct if distinct > 20 * max_classes else len(cells.tally())
    if count > max_classes:
        problem = f"has {count} classes, and the limit is {max_classes}"
        problem += (
            ". To predict it as a number, set `task` to `regression`. To allow more classes, raise "
            "`FOLDSTACK_MAX_CLASSES`"
        )
    elif count < 2:
        found = f"only one class, {listed(cells.tally())}" if count else "no labels"
        problem = f"has {found}. A classifier needs at least two classes"
    elif rows < _FEWEST_ROWS:
        problem = f"has only {rows} labelled rows. Training needs at least {_FEWEST_ROWS}"
    elif count == rows:
        problem = "has a different label in every row, so there are no classes to learn"
    else:
        return
    raise InvalidInput.at("/target", f"The target {quoted(name)} {problem}.")


def _positive_key(keys: list[str], tally: Counter[str], asked: str | None) -> str | None:
    if asked is None:
        true_like = [key for key in keys if key.lower() in _TRUE_LIKE]
        true_like = true_like or [key for key in keys if not _DENIAL.search(key)]
        return min(reversed(true_like or keys), key=tally.__getitem__) if len(keys) == 2 else None
    if len(keys) > 2:
        message = (
            f"A positive class is only for two classes, and the target has {len(keys)}. Leave "
            "`positive_class` unset."
        )
    elif canonical(asked) not in keys:
        message = (
            f"{quoted(asked)} is not a class of the target. {suggest(asked, keys)} Check "
            "`positive_class`."
        )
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
            f"In the target {quoted(name)}, {listed(markers)} is treated as a class. If it means "
            "that the label is missing, add it to `missing_values`."
        )
        warnings.append(Notice(code="marker_as_class", message=message, column=name))
    return warnings
