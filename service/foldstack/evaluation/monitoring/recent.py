"""Which rows a status goes by, and how sure it must be.

A look tests the latest 50 rows and ever longer stretches. It raises an alarm, gives the all-clear,
or is in doubt and leaves the status as the look before it had it. So a status that lies near a
threshold does not flap, though nothing is stored between calls.
"""

from typing import Any

import numpy as np

from foldstack.arrays import Integers

FEWEST_ROWS, ENOUGH_ROWS = 50, 2000
DOUBTFUL_CHANCE, DOUBTFUL_SIZE = 0.01, 0.7
"""What is this unlikely, and has this share of the size of an alarm, is no all-clear."""
FADING, ENDED = 2, 11
"""With this evidence of a return a stretch raises no alarm, and with that it is past."""
_FALSE_ALARM_RATE, _LEAST_RATE = 1e-3, 1e-7
_GROWTH = 2.52


def stretches(sizes: Integers, enough: int) -> list[int]:
    """Return the first period of each stretch that ends with the last one, shortest first."""
    totals, found = np.cumsum(sizes[::-1]), set[int]()
    wanted: float = FEWEST_ROWS
    while totals[-1] >= FEWEST_ROWS:
        at = min(int(totals.searchsorted(wanted)), len(totals) - 1)
        found.add(at)
        # A large period would drown the rows that have come since.
        if at and totals[at] > _GROWTH * totals[at - 1] and totals[at - 1] >= FEWEST_ROWS:
            found.add(at - 1)
        if totals[at] >= min(enough, totals[-1]):
            break
        wanted = min(enough, wanted * _GROWTH)
    return [len(sizes) - 1 - at for at in sorted(found)]


def evidence_of_a_return(share: Any, later: Any, whole: Any, error: Any) -> Any:
    """Return the log-likelihood ratio of a stretch's last `share`: as in training, or as the rest.

    `later` and `whole` are mean gaps from training, and `error` is the latter's standard error.
    """
    earlier = (whole - share * later) / (1 - share)
    return earlier * (earlier - 2 * later) * share * (1 - share) / (2 * error**2 + 1e-30)


def allowed_chance(rows: float, all_rows: float) -> float:
    """Return a stretch's false alarm rate. A short one among many rows is one of many looks."""
    return max(_FALSE_ALARM_RATE * (rows / all_rows) ** 2, _LEAST_RATE)
