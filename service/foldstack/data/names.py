"""Matching the column names that someone wrote to the ones that a table or model has."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from foldstack.data.parsing.values import tidy
from foldstack.errors import InvalidInput, listed, quoted, suggest

_BETWEEN_WORDS = re.compile(r"(?<![0-9])[-_.\s]|[-_.\s](?![0-9])")


def match_names(
    wanted: Collection[str], offered: Iterable[str], loose: Collection[str] = ()
) -> dict[str, str]:
    """Map each wanted name to the offered name that matches it, if there is one.

    An exact name wins. Failing that, surrounding space is ignored, and then letter case. The
    `loose` names also match `Monthly Fee` to `monthly_fee`, where only one fits each way.
    """
    spare = dict.fromkeys(offered)
    matches = {name: name for name in wanted if name in spare}
    for simplify in (tidy, lambda name: tidy(name).casefold()):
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
                        f"The column name {quoted(name)} matches several columns: "
                        f"{listed(spellings)}. Spell it exactly as one of them."
                    )
                matches[name] = spellings[0]
    if len(matches) < len(spare) and (left := [name for name in loose if name not in matches]):
        taken = set(matches.values())
        keyed = [(as_words(name), name) for name in spare if name not in taken]
        theirs, ours = Counter(key for key, _ in keyed), Counter(map(as_words, left))
        only = {key: name for key, name in keyed if theirs[key] == ours[key] == 1}
        matches |= {name: only[key] for name in left if (key := as_words(name)) in only}
    return matches


def as_words(name: str) -> str:
    return _BETWEEN_WORDS.sub("", unicodedata.normalize("NFKC", name).casefold())


def words_of(name: str) -> str:
    """Return a name such as `orderDate` or `order_date` as "order date"."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()


def find_column(name: str, offered: Collection[str], field: str) -> str:
    """Return the column that a request's `field` names, or refuse the request."""
    if not (match := match_names([name], offered)):
        message = f"The table has no column {quoted(name)}. {suggest(name, offered)}"
        raise InvalidInput.at(f"/{field}", f"{message} Check `{field}`.")
    return match[name]
