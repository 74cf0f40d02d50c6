"""What one fit costs, in seconds on one ordinary core.

The figures need only be roughly right: the planner scales them by how the fits so far compared,
and a learner that stops early also stops when time is up.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    fixed: float
    per_round: float
    fewest_rounds: float
    """With fewer rounds than this, the member is not worth having."""
    usual_rounds: float

    @property
    def least(self) -> float:
        return self.fixed + self.fewest_rounds * self.per_round

    @property
    def usual(self) -> float:
        return self.fixed + self.usual_rounds * self.per_round


def rotation_seconds(rows: int, width: int, axes: int) -> float:
    """Estimate the time to find a matrix's principal axes and project it onto them."""
    return rows * width * axes * 1.5e-10 + axes**3 * 4e-10
