"""What members cost on this table and this machine, going by the estimates and the fits so far."""

import math
from collections.abc import Sequence
from dataclasses import replace

from foldstack.training.preprocessing.generation import seconds_to_search
from foldstack.training.preprocessing.size import FoldSize
from foldstack.training.search.budget import estimate
from foldstack.training.stacking.cross_fit import FittedMember
from foldstack.training.stacking.fold_fit import MemberSpec

_ROUNDS_RUN_PER_ROUND_KEPT = 1.25
_SHORTEST_TELLING_FIT = 0.05
_LEAST_SLOWNESS, _MOST_SLOWNESS = 0.5, 20
_DISTANCE_TO_SPARE = 2


class Pace:
    def __init__(self, size: FoldSize) -> None:
        self.size = size
        self.slowness = 1.0
        """How many times as long as their estimates the fits take."""
        self.seconds_per_fit: dict[str, float] = {}
        self._seconds_to_generate: float | None = None
        self._farthest = 0.0

    def generate_if_under(self, seconds: float) -> None:
        """Stop charging members for the search that they share, if a fold's is this quick."""
        if seconds_to_search(self.size.rows, self.size.quantities) * self.slowness < seconds:
            self.size = replace(self.size, has_generated=True)

    def record(self, members: Sequence[FittedMember], took: float) -> None:
        """Learn from members that were fitted side by side, and took so long for each fold."""
        expected = max((self._expected(each.spec) for each in members), default=0)
        searched = any(each.spec.generates and not each.spec.max_rows for each in members)
        if searched and self._seconds_to_generate is None:
            self._seconds_to_generate = max(0, took - expected * self.slowness)
            self.size = replace(self.size, has_generated=True)
            took -= self._seconds_to_generate
        if expected > _SHORTEST_TELLING_FIT:
            slowness = math.sqrt(self.slowness * took / expected)
            self.slowness = min(max(slowness, _LEAST_SLOWNESS), _MOST_SLOWNESS)
        for member in members:
            self.seconds_per_fit[(spec := member.spec).name] = took
            if spec.rounds and not (member.ran_out_of_time or spec.max_rows):
                self._farthest = max(self._farthest, spec.learner.distance(max(spec.rounds)))
        self.size = replace(self.size, distance=_DISTANCE_TO_SPARE * self._farthest or math.inf)

    def seconds_to_fit_again(self, specs: Sequence[MemberSpec], threads: int) -> float:
        """Estimate the time for one more fold of each of these members."""
        busy = [0.0] * threads
        for spec in specs:
            busy[busy.index(min(busy))] += self.seconds_per_fit[spec.name]
        return max(busy) + any(spec.generates for spec in specs) * (self._seconds_to_generate or 0)

    def _expected(self, spec: MemberSpec) -> float:
        cost = estimate(spec, self.size)
        rounds = _ROUNDS_RUN_PER_ROUND_KEPT * max(spec.rounds or [0]) + cost.fewest_rounds / 2
        return cost.fixed + rounds * cost.per_round
