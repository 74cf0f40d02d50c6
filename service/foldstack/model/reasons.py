"""The reasons for a prediction: the columns that speak for it, in words for a letter."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from foldstack.arrays import Encoded, Matrix, Vector, concatenated
from foldstack.data.columns.datetime import Datetime
from foldstack.data.columns.duration import Duration
from foldstack.data.columns.number import Number
from foldstack.data.columns.text import words_in
from foldstack.model.explanations import Explainer
from foldstack.model.predictor import Predictor

Support = Callable[[Encoded], Vector]
"""It gives how much less each of some changed rows speaks for the answer than the row does."""

_COMPARISONS = {
    Number.name: ("lower", "higher"),
    Datetime.name: ("earlier", "later"),
    Duration.name: ("shorter", "longer"),
}
_MOST_WORDS, _LEAST_SHARE_OF_THE_FIRST_WORD, _LONGEST_VALUE = 3, 0.35, 80
_DIGITS, _NOISE = 4, 1e-10
_LONG_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]{7,}")
_BETWEEN_WORDS = re.compile(r"[_\s]+|(?<=[a-z])(?=[A-Z][a-z])")


class Reason(NamedTuple):
    """Its fields are in the order of the columns of a scored table."""

    column: str = ""
    contribution: float | None = None
    value: str = ""
    """The row's cell or, of a text, the words that counted."""
    text: str = ""


class Reasoner:
    def __init__(self, predictor: Predictor, threads: Executor | None, is_trusted: bool) -> None:
        self._predictor, self._encoder = predictor, predictor.encoder
        self._usual = self._encoder.encode([predictor.spec.example_row], strict=False)[0].matrix[0]
        self._explainer = Explainer(predictor, threads, is_trusted)

    def reasons(
        self, row: Encoded, outputs: Matrix, cells: Sequence[str], count: int
    ) -> Iterator[Reason]:
        """Yield `count` reasons for one row. They are empty once no more columns support it."""
        row = concatenated([row], self._encoder.text_inputs)  # Without the other rows' texts.
        explained, target = self._explainer.explain(row), self._predictor.target
        contributions, output = explained.contributions[0], target.explained(outputs, None)[0][0]
        leaning = target.leanings(outputs, explained.bases)[0]

        def support(changed: Encoded) -> Vector:
            scores = self._predictor.score(changed)
            return leaning * (outputs[0, output] - scores.outputs[:, output])

        for at in np.argsort(-leaning * contributions, kind="stable")[:count].tolist():
            if leaning * contributions[at] <= 0:
                yield Reason()
                continue
            if words := self._telling_words(row, at, support):
                as_written = sorted(words, key=words.__getitem__)
                value, claim = ", ".join(words), f"contains {_in_quotes(as_written)}"
            else:
                claim = self._claim(row, at, value := cells[at].strip(), support)
            name = self._encoder.names[at]
            yield Reason(name, contributions[at], value, f"{_as_a_subject(name)} {claim}.")

    def _claim(self, row: Encoded, at: int, cell: str, support: Support) -> str:
        kind, span = self._encoder.kinds[at], self._encoder.spans[at]
        number, usual = row.matrix[0, span.start], self._usual[span.start]
        shown = cell if len(cell) <= _LONGEST_VALUE else f"{cell[: _LONGEST_VALUE - 1]}…"
        if np.isnan(number):
            return (
                f"is {_in_quotes([shown])}, which counts as not given" if cell else "is not given"
            )
        if kind.name not in _COMPARISONS or kind.reading.is_flag:
            return f"is {_in_quotes([shown])}"
        if _LONG_DECIMAL.fullmatch(cell):
            digits = max(_DIGITS, len(str(int(number))) + 2)
            shown = np.format_float_positional(number, digits, fractional=False, trim="-")
        as_usual = row.matrix.copy()
        as_usual[0, span] = self._usual[span]
        # A value can count beside the average row, though the usual value would count more.
        if np.isnan(usual) or support(Encoded(as_usual, row.texts))[0] <= _NOISE:
            return f"is {shown}"
        return f"is {shown}, which is {_COMPARISONS[kind.name][int(number > usual)]} than usual"

    def _telling_words(self, row: Encoded, at: int, support: Support) -> dict[str, int]:
        """Give the words without which the model would be least sure, each with its position."""
        place = self._encoder.spans[at].stop - 1
        if place not in self._encoder.text_inputs or np.isnan(position := row.matrix[0, place]):
            return {}
        tokens = words_in(row.texts[int(position)].decode(errors="ignore"))
        words = [each for each in dict.fromkeys(map(str.strip, tokens)) if _is_a_word(each)]
        if len(words) < 2:
            return {}
        shorter = ("".join(t for t in tokens if t.strip() != word).strip() for word in words)
        matrix = np.repeat(row.matrix, len(words), axis=0)
        matrix[:, place] = len(row.texts) + np.arange(len(words))
        sizes = support(Encoded(matrix, [*row.texts, *map(str.encode, shorter)]))
        least = max(_LEAST_SHARE_OF_THE_FIRST_WORD * sizes.max(), _NOISE)
        leading = np.argsort(-sizes, kind="stable")[:_MOST_WORDS]
        return {words[each]: int(each) for each in leading if sizes[each] > least}


def _is_a_word(token: str) -> bool:
    """Emoji count, and punctuation and bare numbers do not."""
    return any(each.isalpha() or unicodedata.category(each) == "So" for each in token)


def _as_a_subject(name: str) -> str:
    """Write `monthly_fee` or `monthlyFee` as "Monthly fee", and leave `DTI` as it is."""
    first, *rest = _BETWEEN_WORDS.split(name.strip("_ ") or name)
    words = [first[:1].upper() + first[1:], *(w.lower() if w.istitle() else w for w in rest)]
    return " ".join(words)


def _in_quotes(texts: list[str]) -> str:
    *others, last = (
        f"\N{LEFT DOUBLE QUOTATION MARK}{t}\N{RIGHT DOUBLE QUOTATION MARK}" for t in texts
    )
    return f"{', '.join(others)} and {last}" if others else last
