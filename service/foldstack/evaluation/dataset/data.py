"""The labelled rows that one level of a stack learns from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import (
    Encoded,
    Integers,
    Matrix,
    Targets,
    Texts,
    Vector,
    concatenated,
    row_hashes,
)
from foldstack.data.columns.base import InputKind
from foldstack.schemas.reports import Direction
from foldstack.tasks.metrics import Truth
from foldstack.tasks.target import Part
from foldstack.tasks.task import Task
from foldstack.threads import unlocked_cached_property

_BY_ROW = (
    "matrix",
    "targets",
    "groups",
    "entities",
    "copies",
    "times",
    "periods",
    "weights",
    "positions",
)
_TOO_MANY_TO_SHUFFLE = 1_000_000
_PARTS, _DAMPING = 6, 0.7


@dataclass(frozen=True)
class TrainingData:
    matrix: Matrix
    kinds: list[InputKind]
    targets: Targets
    task: Task
    groups: Integers | None = None
    """Rows with the same number stay on one side of every split."""
    times: Vector | None = None
    weights: Vector | None = None
    """The sample weights, which are all above 0."""
    positions: Integers | None = None
    """The position of each row in its table."""
    texts: Texts = ()
    has_copies: bool = False
    """Whether enough rows are duplicates to matter. Duplicates share their `groups`."""
    entities: Integers | None = None
    """Each row's value in the group column. `groups` merges these with `copies`."""
    copies: Integers | None = None
    periods: Integers | None = None
    """In time order, rows share a number if one fold scored them about as far ahead."""
    key: int | None = None
    clock: int | None = None
    """Where the matrix has the group column and the time column, if they are features."""
    is_seasonal: bool = False
    """Whether the clock is a date, and the target repeats its course from year to year."""
    monotone: Mapping[int, Direction] = field(default_factory=dict)
    """How a member's last output must move as each of these columns rises."""

    def __len__(self) -> int:
        return len(self.targets)

    @unlocked_cached_property
    def strata(self) -> Integers:
        return self.task.strata(self.targets)

    @property
    def varies(self) -> bool:
        """Whether the rows differ in some target."""
        return bool((np.fmax.reduce(self.targets) > np.fmin.reduce(self.targets)).any())

    @property
    def target_hashes(self) -> NDArray[np.uint64]:
        return row_hashes(self.targets) if self.targets.ndim > 1 else self.targets.view(np.uint64)

    def of_part(self, task: Task, part: Part) -> tuple["TrainingData", Integers]:
        """Return the rows that have one of the targets or heads, and their positions."""
        if task is self.task:
            return self, np.arange(len(self))
        targets, known = part.targets_of(self.targets)
        rows = self if len(known) == len(self) else self.take(known)
        return replace(rows, targets=targets, task=task), known

    @property
    def truth(self) -> Truth:
        truth = self.task.truth(self.targets, self.groups, self.weights)
        return replace(truth, custom=self.task.custom)

    @property
    def is_shifted(self) -> bool:
        """Whether the rows that a fold holds out are of other periods or groups than its own."""
        return self.times is not None or self.entities is not None

    @property
    def held_out_truth(self) -> Truth:
        """The truth of rows that were scored out of fold, and so stand for the rows to come."""
        truth = replace(self.truth, foretells=True)
        if self.times is not None:
            periods = periods_of(self.times, _PARTS) if self.periods is None else self.periods
            return replace(truth, periods=periods)
        if self.entities is not None:
            return replace(truth, cohorts=np.unique(self.entities, return_inverse=True)[1] % _PARTS)
        return truth

    def design_effect(self, gradients: Matrix) -> float:
        """Return how much more to shrink an estimate, since a period's or group's rows err alike.

        It is less than Kish's design effect, as the usual shrinkage is strong already.
        """
        units = self.entities if self.times is None else self.held_out_truth.periods
        if units is None:
            return 1
        centred, unit_of = (
            gradients - gradients.mean(axis=0),
            np.unique(units, return_inverse=True)[1],
        )
        sums = np.array([np.bincount(unit_of, each) for each in centred.T])
        return max(1.0, float((sums**2).sum() / ((centred**2).sum() + 1e-300)) ** _DAMPING)

    def with_kinds(self, changed: Mapping[int, InputKind]) -> "TrainingData":
        return replace(self, kinds=[changed.get(at, kind) for at, kind in enumerate(self.kinds)])

    def without_key(self) -> "TrainingData":
        """Hide the group column, which tells nothing about a new group."""
        return (
            self if self.key is None else replace(self.with_kinds({self.key: "unused"}), key=None)
        )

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
        return replace(self, matrix=self.matrix[:, :0], kinds=[], key=None, clock=None, monotone={})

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


def periods_of(times: Vector, count: int) -> Integers:
    """Number up to `count` periods with about as many rows each. Equal times share a period."""
    starts = np.unique(np.quantile(times, np.arange(1, count) / count, method="higher"))
    return np.searchsorted(starts[starts > times.min()], times, side="right")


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
