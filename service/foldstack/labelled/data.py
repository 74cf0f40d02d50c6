"""The labelled rows that one level of a stack learns from."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from foldstack.arrays import Integers, Matrix

InputKind = Literal["number", "category", "datetime", "probability"]


@dataclass(frozen=True)
class TrainingData:
    matrix: Matrix
    kinds: list[InputKind]
    labels: Integers
    classes: int
    groups: Integers | None = None
    times: Matrix | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, chosen: Integers) -> "TrainingData":
        return replace(
            self,
            matrix=self.matrix[chosen],
            labels=self.labels[chosen],
            groups=None if self.groups is None else self.groups[chosen],
            times=None if self.times is None else self.times[chosen],
        )

    def followed_by(self, other: "TrainingData") -> "TrainingData":
        parts = {
            name: np.concatenate([own, getattr(other, name)])
            for name in ("matrix", "labels", "groups", "times")
            if (own := getattr(self, name)) is not None
        }
        return replace(self, **parts)  # type: ignore[arg-type]

    def columns_of(self, *kinds: InputKind) -> list[int]:
        return [at for at, kind in enumerate(self.kinds) if kind in kinds]

    def with_present_classes(self) -> tuple["TrainingData", Integers]:
        """The rows with their classes renumbered from 0, and the old number of each."""
        present, labels = np.unique(self.labels, return_inverse=True)
        return replace(self, labels=labels, classes=len(present)), present


def sample(labels: Integers, most: int | None, seed: int) -> Integers:
    """The positions of about `most` rows, with the classes in proportion and none lost."""
    if most is None or most >= len(labels):
        return np.arange(len(labels))
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    counts = np.bincount(labels)
    rank = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    depth = rank / np.repeat(counts, counts)
    return np.sort(by_class[np.argsort(depth, kind="stable")[: max(most, (counts > 0).sum())]])
