"""Telling whether a text is in the language of a model's training texts."""

import re
from collections import Counter

from foldstack.anonymity import crowd_among
from foldstack.schemas.base import Document
from foldstack.schemas.models import ColumnReading

_CHARACTERS_TO_JUDGE = 300
_WORD = re.compile(r"[^\W\d_]+")
_MOST_WORDS, _FEWEST_WORDS, _FEWEST_LETTERS = 300, 4, 3
_MOST_FALSE_ALARMS = 0.002
_LATIN = "abcdefghijklmnopqrstuvwxyz"


def language_of(texts: list[str]) -> Document:
    """Return the `letters` and `words` of a reading, each if it fits nearly all of these texts."""
    cut, crowd = (
        [_WORD.findall(text[:_CHARACTERS_TO_JUDGE]) for text in texts],
        crowd_among(len(texts)),
    )
    words = Counter(word for own in cut for word in dict.fromkeys(own))
    letters = Counter(letter for own in cut for letter in set("".join(own)))
    common = {letter for letter, count in letters.items() if count >= crowd}
    found: Document = {
        # Codes and names may happen to lack a few letters of their alphabet.
        "letters": "".join(sorted(common.union(_LATIN if common & set(_LATIN) else ""))),
        "words": sorted(word for word, count in words.most_common(_MOST_WORDS) if count >= crowd),
    }

    def fits(part: Document) -> bool:
        false_alarms = sum(map(Language(ColumnReading(**part)).is_foreign, texts))
        return false_alarms <= _MOST_FALSE_ALARMS * len(texts)

    is_prose = 2 * sum(len(own) >= _FEWEST_WORDS for own in cut) > len(cut)
    return {k: v for k, v in found.items() if (is_prose or k == "letters") and fits({k: v})}


class Language:
    def __init__(self, reading: ColumnReading) -> None:
        self._words = frozenset(reading.words)
        self._without_known = dict.fromkeys(map(ord, reading.letters or ""))

    def is_foreign(self, text: str) -> bool:
        """Tell whether a folded text has mostly unknown letters, or none of the commonest words."""
        text = text[:_CHARACTERS_TO_JUDGE]
        if self._words and not self._words.isdisjoint(text.split()) and text.isascii():
            return False
        words = _WORD.findall(text)
        if self._words and len(words) >= _FEWEST_WORDS and self._words.isdisjoint(words):
            return True
        letters = "".join(words) if self._without_known else ""
        unknown = len(letters.translate(self._without_known))
        return unknown >= _FEWEST_LETTERS and unknown > 0.9 * len(letters)
