"""Tests of whether two entries really differ, on the same rows or the same folds."""

from typing import Any

import numpy as np
from scipy.special import bdtr, stdtr, stdtrit

from foldstack.arrays import Mask, Vector
from foldstack.schemas.reports import Comparison, Interval
from foldstack.tasks.metrics import TIE

ALPHA = 0.05
_FEWEST_BLOCKS = 10
_BEYOND_CHANCE = 1.25

Outcome = dict[str, Any]
"""The fields of a comparison that a test fills in."""


def mcnemar(a_right: Mask, b_right: Mask) -> Outcome:
    """Run McNemar's exact test, which takes the rows where the two differ as fair coin tosses."""
    only_a, only_b = int((a_right & ~b_right).sum()), int((b_right & ~a_right).sum())
    fewer, both = min(only_a, only_b), only_a + only_b
    p_value = min(1.0, 2 * float(bdtr(fewer, both, 0.5))) if both else 1.0
    return {"test": "mcnemar", "statistic": fewer, "p_value": p_value}


def paired_bootstrap(
    differences: Vector, blocks: float, by_period: Vector | None = None
) -> Outcome:
    """Test a difference by its bootstrap standard error. The observed difference comes first.

    Counting resamples that cross zero could give no p-value below one in their number, which
    Holm's adjustment would then lift past any threshold. If the difference varies more between
    periods than the bootstrap allows, the periods decide.
    """
    if round(blocks) < _FEWEST_BLOCKS:
        note = f"The test needs at least {_FEWEST_BLOCKS} rows or groups of similar weight."
        return {"test": "paired_bootstrap", "difference": float(differences[0]), "note": note}
    drawn = differences[1:][np.isfinite(differences[1:])]
    error = drawn.std(ddof=1) * np.sqrt(blocks / (blocks - 1)) if len(drawn) > 1 else 0.0
    periods = np.empty(0) if by_period is None else by_period[np.isfinite(by_period)]
    if (
        len(periods) > 2
        and (between := periods.std(ddof=1) / np.sqrt(len(periods))) > _BEYOND_CHANCE * error
    ):
        error, blocks = between, len(periods)
    return {"test": "paired_bootstrap", **_t_test(differences[0], error, blocks - 1, "resample")}


def corrected_t(differences: Vector, held_per_fitted: float) -> Outcome:
    """Run Nadeau and Bengio's t-test, which allows for the training rows that folds share."""
    folds = len(differences)
    variance = differences.var(ddof=1) if folds > 1 else 0.0
    plain = _t_test(differences.mean(), np.sqrt(variance / folds), folds - 1, "fold")
    error = np.sqrt(variance * (1 / folds + held_per_fitted))
    return {
        "test": "corrected_t",
        "uncorrected_statistic": plain.get("statistic"),
        "uncorrected_p_value": plain.get("p_value"),
        **_t_test(differences.mean(), error, folds - 1, "fold"),
    }


def _t_test(difference: float, error: float, freedom: float, unit: str) -> Outcome:
    outcome: Outcome = {"difference": float(difference) if abs(difference) > TIE else 0.0}
    if error > TIE:
        statistic, reach = difference / error, stdtrit(freedom, 1 - ALPHA / 2) * error
        return outcome | {
            "statistic": float(statistic),
            "p_value": float(2 * stdtr(freedom, -abs(statistic))),
            "interval": Interval(low=difference - reach, high=difference + reach),
        }
    if abs(difference) <= TIE:
        return outcome | {"p_value": 1.0, "note": f"The two score the same in every {unit}."}
    note = f"The difference is the same in every {unit}, so there is no variance to test it by."
    return outcome | {"note": note}


def adjust(comparisons: list[Comparison]) -> None:
    """Apply Holm's method, so that the chance of any false positive in a report stays at ALPHA."""
    tested = sorted((c for c in comparisons if c.p_value is not None), key=lambda c: c.p_value or 0)
    highest = 0.0
    for rank, comparison in enumerate(tested):
        highest = max(highest, min(1.0, (len(tested) - rank) * (comparison.p_value or 0)))
        comparison.p_adjusted, comparison.significant = highest, highest < ALPHA
