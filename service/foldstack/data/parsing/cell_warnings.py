"""Warnings about a column whose cells may not mean what they are taken to mean."""

import unicodedata
from collections import Counter

from foldstack.errors import listed, quoted
from foldstack.schemas.base import Notice


def lookalike_warnings(name: str, keys: list[str]) -> list[Notice]:
    def folded(key: str) -> str:
        return unicodedata.normalize("NFKC", key).casefold().removesuffix(".")

    spellings = Counter(map(folded, keys))
    twins = sorted((key for key in keys if spellings[folded(key)] > 1), key=folded)
    if not twins:
        return []
    message = (
        f"The column {quoted(name)} has values that differ only in letter case, width or a final "
        f"full stop, and are kept apart: {listed(twins, 6)}."
    )
    return [Notice(code="lookalike_values", message=message, column=name, count=len(twins))]


def sign_warnings(name: str, examples: dict[str, str]) -> list[Notice]:
    """Say where a currency or percent sign changes a number, or is all that tells two apart.

    `examples` has a number for each sign that the column's numbers have.
    """
    warnings = []
    if percentage := examples.pop("%", None):
        message = (
            f"The column {quoted(name)} has percentages such as {quoted(percentage)}. They are "
            "read as a spreadsheet holds them, so that 12% is 0.12."
        )
        warnings.append(Notice(code="percentages", message=message, column=name))
    if len(examples) > 1:
        message = (
            f"The column {quoted(name)} mixes currencies: {listed(examples.values())}. The amounts "
            "are read as they stand, and not converted."
        )
        warnings.append(Notice(code="mixed_currencies", message=message, column=name))
    return warnings
