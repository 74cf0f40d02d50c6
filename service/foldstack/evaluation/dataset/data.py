"""The labelled rows that one level of a stack learns from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldstack.arrays import Encoded, Integers, Matrix, Targets, Texts, Vector, concatenated
from foldstack.data.columns.base import InputKind
from foldstack.tasks.metrics import Truth
from foldstack.tasks.task import Task
from foldstack.threads import unlocked_cached_property

_BY_ROW = ("matrix", "targets", "groups", "times", "weights", "positions")
_TOO_MANY_TO_SHUFFLE = 1_000_000


@dataclass(frozen=True)
class TrainingData:
    matrix: Matrix
    kinds: list[InputKind]
    targets: Targets
    task: Task
    groups: Integers | None = None
    times: Vector | None = None
    weights: Vector | None = None
    """The sample weights, which are all above 0."""
    positions: Integers | None = None
    """The position of each row in its table."""
    texts: Texts = ()
    has_copies: bool = False
    """Whether enough rows are duplicates to matter. Duplicates share their `groups`."""

    def __len__(self) -> int:
        return len(self.targets)

    @unlocked_cached_property
    def strata(self) -> Integers:
        return self.task.strata(self.targets)

    @property
    def truth(self) -> Truth:
        return self.task.truth(self.targets, self.groups, self.weights)

    def take(self, chosen: Integers) -> "TrainingData":
        return replace(self, **{name: own[chosen] for name, own in self._arrays().items()})

    def drawn(self, chosen: Integers) -> "TrainingData":
        """Take rows with replacement, and group the duplicates so that no fold splits them."""
        return replace(
            self.take(chosen), groups=chosen if self.groups is None else self.groups[chosen]
        )

    def followed_by(self, *others: "TrainingData") -> "TrainingData":
        joined: dict[str, Any] = {
            name: np.concatenate([own, *(getattr(other, name) for other in others)])
            for name, own in self._arrays().items()
            if name != "matrix"
        }
        parts = [Encoded(each.matrix, each.texts) for each in (self, *others)]
        matrix, texts = concatenated(parts, self.columns_of("text"), self.texts)
        return replace(self, matrix=matrix, texts=texts, **joined)

    def without_columns(self) -> "TrainingData":
        return replace(self, matrix=self.matrix[:, :0], kinds=[])

    def columns_of(self, *kinds: InputKind) -> list[int]:
        return [at for at, kind in enumerate(self.kinds) if kind in kinds]

    def text_columns(self) -> dict[int, int]:
        """Map the column of each text's length to that of the text."""
        return dict(zip(self.columns_of("text_length"), self.columns_of("text"), strict=True))

    def encoded(self, matrix: Matrix) -> Encoded:
        """Return some rows of the matrix with only the texts that they use."""
        return concatenated([Encoded(matrix, self.texts)], self.columns_of("text"))

    def narrowed(self) -> tuple["TrainingData", Integers]:
        """Return the rows with the task they can teach, and its outputs' places in the full one."""
        task, targets, places = self.task.narrowed(self.targets)
        return replace(self, targets=targets, task=task), places

    def loss_of(self, outputs: Matrix) -> float:
        return self.task.loss_of(outputs, self.targets, self.weights)

    def _arrays(self) -> dict[str, Any]:
        return {name: own for name in _BY_ROW if (own := getattr(self, name)) is not None}


def sample(strata: Integers, most: int | None, seed: int) -> Integers:
    """Return the positions of a stratified sample of about `most` rows that loses no stratum."""
    if most is None or most >= len(strata):
        return np.arange(len(strata))
    random, counts = np.random.default_rng(seed), np.bincount(strata)
    if len(strata) > max(_TOO_MANY_TO_SHUFFLE, 2 * most):
        # NumPy sorts small integers in linear time.
        order = np.argsort(strata.astype(np.min_scalar_type(len(counts))), kind="stable")
        drawn = (
            random.choice(own, -(-len(own) * most // len(strata)), replace=False, shuffle=False)
            for own in np.split(order, np.cumsum(counts)[:-1])
        )
        return np.sort(np.concatenate(list(drawn)))
    shuffled = random.permutation(len(strata))
    by_stratum = shuffled[np.argsort(strata[shuffled], kind="stable")]
    rank = np.arange(len(strata)) - np.repeat(np.cumsum(counts) - counts, counts)
    depth = rank / np.repeat(counts, counts)
    return np.sort(by_stratum[np.argsort(depth, kind="stable")[: max(most, (counts > 0).sum())]])
