"""Matching the column names that someone wrote to the ones that a table or model has."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from foldstack.data.parsing.values import tidy
from foldstack.errors import InvalidInput, listed, quoted, suggest

_BETWEEN_WORDS = re.compile(r"(?<![0-9])[-_.\s]|[-_.\s](?![0-9])")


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


def match_retyped(
    wanted: Collection[str], offered: Collection[str], matches: dict[str, str]
) -> dict[str, str]:
    """Further matches, such as `Monthly Fee` for `monthly_fee`, where only one fits each way."""
    if len(matches) >= len(offered) or not (left := [n for n in wanted if n not in matches]):
        return {}
    taken = set(matches.values())
    spare = [(as_words(name), name) for name in offered if name not in taken]
    theirs, ours = Counter(key for key, _ in spare), Counter(map(as_words, left))
    only = {key: name for key, name in spare if theirs[key] == ours[key] == 1}
    return {name: only[key] for name in left if (key := as_words(name)) in only}


def as_words(name: str) -> str:
    return _BETWEEN_WORDS.sub("", unicodedata.normalize("NFKC", name).casefold())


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
