"""Finding a value among a column's categories, of which a model file may hold only hashes."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property

from foldstack.anonymity import crowd_among
from foldstack.schemas.base import Document
from foldstack.schemas.models import ModelColumn, is_hashed

Form = Callable[[str], str | None]
"""Gives what the spellings of a value have in common, or None if it does not apply."""
_HASH_BYTES = 8


class KnownValues:
    def __init__(self, column: ModelColumn, *forms: Form) -> None:
        self._categories, self._forms = column.categories or [], forms
        self._salt = column.reading.salt if column.reading else None
        self._codes: dict[Form, dict[str | None, int]] = {}

    @cached_property
    def shown(self) -> list[str]:
        return [each for each in self._categories if not is_hashed(each)]

    def find(self, text: str, form: Form) -> int | None:
        """Return the position of the only category that has the same form as the text."""
        if form not in self._codes:
            keys = [self._key_of(category, form) for category in self._categories]
            counts = Counter(keys)
            self._codes[form] = {key: at for at, key in enumerate(keys) if counts[key] == 1}
        key = form(text)
        return None if key is None else self._codes[form].get(_hash(key, self._salt))

    def hashed(self, category: str, salt: str) -> str:
        """Return what stands for a category in a file: a space, and a hash of each form."""
        return " " + " ".join(_hash(form(category), salt) or "" for form in self._forms)

    def _key_of(self, category: str, form: Form) -> str | None:
        if is_hashed(category):
            return dict(zip(self._forms, category[1:].split(" "), strict=False)).get(form)
        return _hash(form(category), self._salt)


def common_values(tally: Mapping[str, int], rows: int, most: int) -> Document:
    """Return the `categories` that a crowd of the rows has, and that crowd as `fewest_rows`."""
    crowd = crowd_among(rows)
    common = [value for value, count in tally.items() if count >= crowd]
    common.sort(key=lambda value: (-tally[value], value))
    return {"categories": sorted(common[:most]), "fewest_rows": crowd}


def _hash(key: str | None, salt: str | None) -> str | None:
    if key is None or not salt:
        return key
    content = key.encode(errors="replace")
    return hashlib.blake2b(content, digest_size=_HASH_BYTES, key=salt.encode()).hexdigest()
