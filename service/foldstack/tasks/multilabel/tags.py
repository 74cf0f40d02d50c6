"""Reading a target column as tags, and telling tags from classes whose names hold a separator."""

import re
from collections import Counter, defaultdict
from collections.abc import Set
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foldstack.arrays import Mask, Matrix
from foldstack.data.cells import Cells
from foldstack.data.columns.category import folded
from foldstack.data.columns.item_list import BRACKETED, SEPARATORS, items_in
from foldstack.data.parsing.values import is_missing_marker
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.schemas.base import Notice
from foldstack.tasks.metrics import FEWEST_ROWS_OF_A_CLASS
from foldstack.tasks.multilabel.predicting import TagsTarget, are_whole_numbers

_SAMPLE, _FEWEST_ROWS, _ROWS_FOR_EACH_MORE = 5000, 4, 50
_SELDOM_IN_A_NAME = ";|"
_EMPTY_LIST = r"^(?:\[\s*\]|\{\s*\}|set\(\))$"
_FEWEST_NUMBERED_TAGS = 3


class Reading(NamedTuple):
    separator: str
    are_tags: bool
    is_certain: bool
    are_amounts: bool = False


def reading_of(cells: Cells) -> Reading | None:
    """Return how the cells split into items, or None if nothing suggests that they are tags."""
    cells = cells.as_written()
    texts, in_brackets = cells.sample(_SAMPLE), cells.counts[cells.matching(BRACKETED)].sum()
    plain = [text for text in texts if not re.match(BRACKETED, text)]
    held = [each for each in SEPARATORS if any(each in text for text in plain)]
    held += [" "] * all(word[0] == "#" for text in plain for word in text.split())
    found = filter(None, (_split_by(separator, plain) for separator in held))
    reading = max(found, key=lambda each: each.are_tags, default=None)
    if 2 * in_brackets > cells.counts[cells.filled].sum():
        separator = reading.separator if reading else ","
        are_tags = not _are_records([items_in(text, separator) for text in texts])
        return Reading(separator, are_tags, are_tags)
    return reading


def reading_of_numbers(cells: Cells) -> Reading | None:
    """Tell whether numbers such as `1,3` could be tags. They are, beside cells such as `1,3,4`."""
    if not cells.metadata.column_format.notation:
        return None
    lists = [text.split(",") for text in cells.as_written().sample(_SAMPLE)]
    first, later = {items[0] for items in lists}, {item for items in lists for item in items[1:]}
    if (
        not are_whole_numbers([*first, *later])
        or len(first & later) < max(_FEWEST_NUMBERED_TAGS, len(later) / 2)
        or any(len(set(items)) < len(items) for items in lists)
        or any(item[0] == "0" and item[1:] for item in later)
    ):
        return None
    are_tags = np.isnan(cells.numbers[cells.filled]).sum() > 1
    return Reading(",", bool(are_tags), False, not are_tags)


def _split_by(separator: str, texts: list[str]) -> Reading | None:
    lists = [list(map(folded, items_in(text, separator))) for text in texts]
    counts, places = Counter[str](), defaultdict(set)
    for items in lists:
        counts.update(items)
        for place, item in enumerate(items):
            places[item].add(place)
    if not any(counts[item] > 1 for items in lists if items[1:] for item in items):
        return None
    # In `Lyon, France` or `Home/Garden` each part keeps its place, and a tag does not.
    later = [item for items in lists for item in items[1:]]
    moves = 2 * sum(len(places[item]) > 1 for item in later) >= len(later)
    are_tags = moves or (separator in _SELDOM_IN_A_NAME and not _are_nested(lists))
    return Reading(separator, are_tags and not _are_records(lists), False)


def _are_nested(lists: list[list[str]]) -> bool:
    """Tell whether each part fixes the one before it, or else each the one after it."""
    pairs = {pair for items in lists for pair in pairwise(items)}
    return any(len({pair[side] for pair in pairs}) == len(pairs) > 2 for side in (0, 1))


def _are_records(lists: list[list[str]]) -> bool:
    """Tell whether a number's place is its meaning, as in `[0, 1, 0]`, `[1, 5]` or `3/4/2020`."""
    has_words = any(re.search(r"[^\W\d]", item) for items in lists for item in items)
    return len(set(map(len, lists))) == 1 and len(lists[0]) > 1 and not has_words


def how_it_was_read(name: str, reading: Reading) -> list[Notice]:
    """Say how cells were read that could be one class or several tags. No cell is quoted."""
    subject, separator = f"Cells of the target {quoted(name)}", quoted(reading.separator)
    if reading.are_tags:
        message = (
            f"{subject} are read as tags with {separator} between them, and an empty cell as a row "
            "without tags. If each cell is one class, set `task` to `classification`."
        )
    else:
        how = "a number" if reading.are_amounts else "one class, since its parts keep their places"
        message = (
            f"{subject} hold {separator}, but each is read as {how}. If they are tags, set `task` "
            "to `multilabel`."
        )
    return (
        [] if reading.is_certain else [Notice(code="tags_or_classes", message=message, column=name)]
    )


def describe_target(name: str, cells: Cells, most: int) -> TagsTarget:
    cells = cells.as_written()
    separator, texts = _separator_of(cells), cells.distinct.to_pylist()
    found = {key for text in texts for key in _tags_in(text, separator)}
    # Some rows may have been written with another separator.
    whole = {
        key
        for key in found
        if not any(other in key and _tags_in(key, other).keys() <= found for other in ";|,")
    }
    counts, spellings = Counter[str](), defaultdict[str, Counter[str]](Counter)
    for text, count in zip(texts, cells.counts.tolist(), strict=True):
        for key, tag in _known_tags_in(text, separator, whole).items():
            counts[key] += count
            spellings[key][tag] += count
    rows = len(cells.index)
    fewest = min(FEWEST_ROWS_OF_A_CLASS, 1 + rows // _ROWS_FOR_EACH_MORE)
    tags = [spellings[key].most_common(1)[0][0] for key in sorted(counts) if counts[key] >= fewest]
    if rows < _FEWEST_ROWS:
        problem = f"has only {rows} rows. Training needs at least {_FEWEST_ROWS}"
    elif not any(fewest <= count < rows for count in counts.values()):
        problem = f"has no tag that at least {fewest} rows have and others lack"
    elif len(tags) > most:
        problem = f"has {len(tags)} tags, and the limit is {most}. Raise `FOLDSTACK_MAX_CLASSES`"
    else:
        are_numbers = are_whole_numbers(tags) and not cells.matching("[\"']|(^|\\D)0\\d").any()
        tags = sorted(tags, key=int) if are_numbers else tags
        has_empty_lists = bool(cells.matching(_EMPTY_LIST).any()) and _are_lists(cells)
        return TagsTarget(name, tags, [0.5] * len(tags), separator, has_empty_lists, are_numbers)
    raise InvalidInput.at("/target", f"The target {quoted(name)} {problem}.")


def _separator_of(cells: Cells) -> str:
    if reading := reading_of(cells):
        return reading.separator
    texts = cells.sample(_SAMPLE)
    held = [each for each in SEPARATORS if any(each in text for text in texts)]
    by_spaces = _split_by(" ", texts)
    return held[0] if held else " " if by_spaces and by_spaces.are_tags else SEPARATORS[0]


def _known_tags_in(text: str | None, separator: str, known: Set[str]) -> dict[str, str]:
    """Split a cell by the usual separator, unless only another one gives known tags."""
    readings = (_tags_in(text, each) for each in (separator, *SEPARATORS))
    usual = _tags_in(text, separator)
    return next((each for each in readings if each.keys() <= known), usual)


def _tags_in(text: str | None, separator: str) -> dict[str, str]:
    """Return a cell's tags by their folded form. A cell such as "none" has none."""
    if not text or is_missing_marker(text) or re.match(_EMPTY_LIST, text):
        return {}
    return {folded(tag): tag for tag in items_in(text, separator)}


def _are_lists(cells: Cells) -> bool:
    return bool((cells.matching(BRACKETED) | cells.matching(_EMPTY_LIST))[cells.filled].all())


def encode_tags(target: TagsTarget, cells: Cells) -> tuple[Matrix, Mask, list[Notice]]:
    """Return a column of 0 and 1 for each tag, and which rows are labelled."""
    cells, places = cells.as_written(), {folded(tag): at for at, tag in enumerate(target.tags)}
    texts, unknown = cells.distinct.to_pylist(), Counter[str]()
    marks = np.zeros((len(texts), len(places)))
    for line, text, count in zip(marks, texts, cells.counts.tolist(), strict=True):
        own = _known_tags_in(text, target.separator, places.keys())
        line[[places[key] for key in own.keys() & places.keys()]] = 1
        unknown.update({tag: count for key, tag in own.items() if key not in places})
    is_blank = ~cells.filled & (target.blank_is_unlabelled and _are_lists(cells))
    labelled = ~(is_blank | np.array([text == target.unlabelled for text in texts], bool))[
        cells.index
    ]
    warnings, name = [], target.name
    if count := int((~labelled).sum()):
        message = (
            f"{count} of the rows have no list in {quoted(name)} and are left out. A row without "
            "tags needs an empty list."
        )
        warnings.append(Notice(code="unlabelled_rows", message=message, column=name, count=count))
    if unknown:
        message = (
            f"These tags of {quoted(name)} are ignored, because too few training rows have them: "
            f"{listed([tag for tag, _ in unknown.most_common()], 5)}. Their rows are still used."
        )
        warnings.append(Notice(code="rare_tags", message=message, column=name, count=len(unknown)))
    return marks[cells.index], labelled, warnings
