"""Comparing a challenger with its champion, in a way that stays valid however often one looks."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from foldstack.arrays import Integers, Matrix, Targets, Vector
from foldstack.data.cells import Cells
from foldstack.evaluation.entries import Answers
from foldstack.evaluation.figures import figures
from foldstack.evaluation.monitoring.scores import DRAWS, numbered, scores_of
from foldstack.evaluation.paired import ALPHA
from foldstack.model.predictor import Predictor
from foldstack.schemas.reports import Score
from foldstack.tasks.metrics import TIE

_FEWEST_ROWS, _FEWEST_IDS, _FEWEST_OTHER_OUTCOMES = 100, 5, 10
_ROWS_OF_THE_PRIOR = 250
"""The paper's 1 / rho². It makes the sequence tightest at about 2,000 rows."""


@dataclass(frozen=True)
class Comparison:
    labelled_count: int
    """The rows whose label can be used."""
    loss: str
    """The spoken name of the loss that decides."""
    difference: Score | None
    """The champion's mean loss minus the challenger's. It has no ends until rows are enough."""
    winner: str | None
    scores: tuple[dict[str, Score], dict[str, Score]]
    summary: str


def compare(
    champion: Predictor,
    challenger: Predictor,
    outputs: tuple[Matrix, Matrix],
    labels: list[str],
    ids: list[str],
) -> Comparison:
    """Compare two versions by their outputs for the same rows. A class of either one counts."""
    models, metric = (champion, challenger), champion.spec.built_in_metric
    tasks = [model.spec.task() for model in models]
    shared = tasks[0].shared_with(tasks[1:])
    targets, usable, _ = shared.encode(champion.target.name, Cells.of(labels))
    first, second = (
        Answers(*task.widened(own[usable], task.target.choose(own[usable]), shared))
        for task, own in zip(tasks, outputs, strict=True)
    )
    cases = numbered(ids)[usable]
    truth = shared.truth(targets[usable], cases, None)
    resamples = truth.resampled(DRAWS)
    answered = first.against(truth, resamples), second.against(truth, resamples)
    (loss, own), (_, other) = (tasks[0].row_losses(metric, each) for each in answered)
    # A relative error has no value where the outcome is 0.
    if not (kept := np.isfinite(own) & np.isfinite(other)).any():
        summary = "No row that both versions have scored has a usable label yet."
        return Comparison(0, loss, None, None, ({}, {}), summary)

    own, other, winner = own[kept], other[kept], None
    differences = np.where(np.isclose(own, other, rtol=TIE, atol=0), 0, own - other)
    means = figures(own.mean(), other.mean())
    summary = (
        f"On {len(own):,} labelled rows the mean {loss} is {means[0]} for {champion.id} "
        f"and {means[1]} for {challenger.id}. "
    )
    if lack := why_too_early(truth.labels[kept], cases[kept]):
        difference = Score(value=differences.mean())
        summary += f"It takes at least {lack} to name a winner."
    else:
        difference = confidence_sequence(differences, cases[kept])
        if (difference.low or 0) > 0 or (difference.high or 0) < 0:
            winner = models[difference.value > 0].id
        verdict = f"The winner is {winner}: the gap is unlikely to be chance."
        summary += verdict if winner else "Neither is clearly better."
    scores = scores_of(truth.metrics, answered[0]), scores_of(truth.metrics, answered[1])
    return Comparison(len(own), loss, difference, winner, scores, summary)


def why_too_early(targets: Targets, cases: Integers) -> str | None:
    """Say what the rows lack. Until rare outcomes come, a model that ignores them looks best."""
    if len(targets) < _FEWEST_ROWS:
        return f"{_FEWEST_ROWS} rows"
    if np.count_nonzero(np.bincount(cases)) < _FEWEST_IDS:
        return f"{_FEWEST_IDS} different IDs"
    if len(targets) - _commonest_count(targets) < _FEWEST_OTHER_OUTCOMES:
        return f"{_FEWEST_OTHER_OUTCOMES} rows whose outcome is not the most common one"
    return None


def _commonest_count(targets: Targets) -> int:
    return np.unique(np.nan_to_num(targets, nan=-np.inf), axis=0, return_counts=True)[1].max()


def confidence_sequence(values: Vector, cases: Integers) -> Score:
    """Return the mean, with ends that hold the true mean at all looks together in 95% of runs.

    The boundary is the Gaussian mixture of Waudby-Smith and others, in "Time-uniform central limit
    theory and asymptotic confidence sequences". Its standard error is clustered, since the rows of
    one case are alike. It is only asymptotic, so Student's t allows for few cases, and the range
    term of Bernstein's inequality for a long tail.
    """
    mean, time = values.mean(), len(values) / _ROWS_OF_THE_PRIOR
    boundary = math.sqrt((1 + 1 / time) * math.log((1 + time) / ALPHA**2))
    count = np.count_nonzero(np.bincount(cases))
    totals = np.bincount(cases, values - mean)
    error = math.sqrt(totals @ totals * count / (count - 1))
    reach = -stdtrit(count - 1, ndtr(-boundary)) * error + boundary**2 / 3 * np.abs(totals).max()
    return Score(value=mean, low=mean - reach / len(values), high=mean + reach / len(values))
