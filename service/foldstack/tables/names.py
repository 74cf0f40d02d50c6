"""Matching the column names that someone wrote to the ones that a table or model has."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from foldstack.errors import InvalidInput, listed, quoted, suggest
from foldstack.tables.values import tidy


def match_names(wanted: Collection[str], offered: Iterable[str]) -> dict[str, str]:
    """Map each wanted name that is on offer to its spelling there.

    An exact name wins. Failing that, surrounding space is ignored, and then letter case.
    """
    spare = dict.fromkeys(offered)
    matches = {name: name for name in wanted if name in spare}
    for simplify in (tidy, caseless):
        if len(matches) == len(wanted):
            break
        taken = set(matches.values())
        alike = defaultdict(list)
        for name in spare:
            if name not in taken:
                alike[simplify(name)].append(name)
        for name in wanted:
            if name not in matches and (spellings := alike.pop(simplify(name), None)):
                if len(spellings) > 1:
                    raise InvalidInput(
                        f"The column {quoted(name)} could be any of {listed(spellings)}. "
                        "Spell one of them exactly."
                    )
                matches[name] = spellings[0]
    return matches


def find_column(name: str, offered: Collection[str], field: str) -> str:
    """The column that a request's `field` names."""
    if not (match := match_names([name], offered)):
        raise InvalidInput.at(
            f"/{field}",
            f"`{field}` names the column {quoted(name)}, which the table lacks. "
            + suggest(name, offered),
        )
    return match[name]


def caseless(name: str) -> str:
    return tidy(name).casefold()
