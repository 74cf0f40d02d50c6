"""What a model keeps about its training rows, to explain itself and to judge its traffic by."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np

from foldstack.arrays import Encoded, Integers, Mask, Matrix, Targets, Vector
from foldstack.data.columns.base import InputKind
from foldstack.data.columns.encoder import Encoder
from foldstack.model import calendar, histograms
from foldstack.model.background import Background
from foldstack.schemas.base import Document
from foldstack.tasks.target import Part, Target

ANSWER, CONFIDENCE = -2, -1
"""The last two monitored features, after those of the columns. Each target has its own two."""

_MOST_COUNTED_CELLS, _FEWEST_COUNTED_ROWS = 2_000_000, 2000
_MOST_OUTPUTS, _FEWEST_SCORED_ROWS, _FEWEST_OF_A_TARGET = 40_000, 2000, 1000


class MonitoredFeatures:
    """What is watched of each row: one number for each column, the answer, and how sure it is."""

    def __init__(self, encoder: Encoder, target: Target, clock: str | None) -> None:
        self.target, self._clock = target, clock
        self._columns = [kind.column for kind in encoder.kinds]
        self._places = [
            first + (kind.inputs[:2] == ("text_length", "category"))
            for first, kind in zip(encoder.first_inputs, encoder.kinds, strict=True)
        ]
        self.kinds: list[InputKind] = [encoder.inputs[at] for at in self._places]
        self.parts = target.parts_or_whole
        for part in self.parts:
            self.kinds += ["category" if part.target.class_names else "number", "number"]

    def of(self, rows: Matrix, outputs: Matrix) -> Matrix:
        if not self.target.parts:
            return np.column_stack([rows[:, self._places], *self.target.monitored(outputs)])
        of_each = (part.target.monitored(part.outputs_of(outputs)) for part in self.parts)
        return np.column_stack([rows[:, self._places], *chain(*of_each)])

    def lines_of(self, part: Part) -> Integers:
        """Return the positions of the features that the view of one target has."""
        first = len(self._places) + 2 * self.target.names.index(part.name)
        return np.r_[: len(self._places), first, first + 1]

    def barely_known(self, rows: Matrix, chosen: Integers) -> Mask:
        """Mark, by column, the chosen rows whose category would be unseen but for that very row.

        Otherwise new rows of a column with many rare values would always seem to have drifted.
        """
        marks = np.zeros((len(self._places), len(chosen)), bool)
        lines = zip(marks, self._places, self._columns, self.kinds, strict=False)
        for own, at, column, kind in lines:
            if kind == "category":
                codes, sizes = np.unique(rows[rows[:, at] >= 0, at], return_counts=True)
                fewest = (column.reading and column.reading.fewest_rows) or 1
                own[:] = np.isin(rows[chosen, at], codes[sizes <= fewest])
        return marks

    def calendars(self, cuts: Matrix, counts: Integers) -> Mask:
        """Mark the columns that are the model's clock, or a part of a date."""
        lines = zip(self._columns, cuts, counts, strict=False)
        return np.array([own[0].name == self._clock or calendar.is_calendar(*own) for own in lines])


@dataclass(frozen=True)
class TrainingSample:
    background: Encoded
    """Invented rows that stand for the table."""
    cuts: Matrix
    counts: Integers
    """Both have a line for each monitored feature."""
    outputs: Matrix
    """The out-of-fold outputs of some rows."""
    targets: Targets
    weights: Vector | None = None
    """The background's weights. Without them it has real rows, as the earlier formats stored."""
    follows_time: Integers | None = None
    """1 for each column that had one value at a time. The earlier formats did not look."""
    of_known_groups: Integers | None = None
    """1 for each of `outputs` that is as for a known group, if the model tells those apart."""

    @classmethod
    def of(
        cls,
        monitored: MonitoredFeatures,
        rows: Matrix,
        outputs: Matrix,
        targets: Targets,
        background: Background,
        is_known: Mask | None = None,
    ) -> Self:
        """The outputs are out of fold, and NaN in the rows that have none."""
        random = np.random.default_rng(0)
        scored = random.permutation(np.flatnonzero(~np.isnan(outputs[:, 0])))
        most = max(_FEWEST_COUNTED_ROWS, _MOST_COUNTED_CELLS // rows.shape[1])
        counted = random.choice(len(rows), min(len(rows), most), replace=False)
        values, kinds = monitored.of(rows[counted], outputs[counted]), monitored.kinds
        is_scored = ~np.isnan(outputs[counted, 0])
        first = len(kinds) - 2 * len(monitored.parts)
        values[~is_scored, first:] = np.nan
        cuts = np.array([histograms.cuts_for(*each) for each in zip(values.T, kinds, strict=True)])
        kept = scored[: max(_FEWEST_SCORED_ROWS, _MOST_OUTPUTS // outputs.shape[1])]
        for line, part in zip(range(first, len(kinds), 2), monitored.parts, strict=True):
            answers, confidences = part.target.monitored(part.outputs_of(outputs)[scored])
            cuts[line + 1] = histograms.confidence_cuts(
                answers[: len(kept)], confidences[: len(kept)]
            )
            if kinds[line] == "number":
                # In finer bins, the fits of the folds would differ from the model that is served.
                cuts[line] = histograms.cuts_for(answers.mean(keepdims=True), "number", False)
        bins = histograms.bins_of(values, cuts, kinds)
        bins[:first][monitored.barely_known(rows, counted)] = histograms.UNSEEN
        counts = histograms.counted(bins)
        counts[first:] = histograms.counted(bins[first:, is_scored])
        timed = calendar.following(monitored.calendars(cuts, counts), values[:, :first])
        for part in monitored.target.parts:  # A target that few rows have needs rows of its own.
            kept = np.union1d(
                kept, scored[part.targets_of(targets[scored])[1][:_FEWEST_OF_A_TARGET]]
            )
        scores, weights = (outputs[kept], targets[kept]), background.weights
        known = None if is_known is None else is_known[kept].astype(np.int64)
        return cls(background.rows, cuts, counts, *scores, weights, timed.astype(np.int64), known)

    def of_part(self, part: Part, lines: Integers) -> Self:
        targets, known = part.targets_of(self.targets)
        groups = None if self.of_known_groups is None else self.of_known_groups[known]
        return replace(
            self,
            cuts=self.cuts[lines],
            counts=self.counts[lines],
            outputs=part.outputs_of(self.outputs)[known],
            targets=targets,
            of_known_groups=groups,
        )

    def plain(self) -> Document:
        """Return the sample as files hold it."""
        matrix, texts = self.background
        return vars(self) | {"background": matrix, "texts": [text.hex() for text in texts]}

    @classmethod
    def from_plain(cls, background: Matrix, texts: list[str], **arrays: Any) -> Self:
        return cls(Encoded(background, list(map(bytes.fromhex, texts))), **arrays)
