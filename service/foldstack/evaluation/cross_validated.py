"""The report on recipes and baselines that were fitted and scored on the same folds."""

from dataclasses import replace

import numpy as np

from foldstack.arrays import Vector
from foldstack.contracts.reports import HEADLINE_METRICS, Comparison, Interval
from foldstack.evaluation import paired
from foldstack.evaluation.entries import Contestant, make_entry, undefined_warnings
from foldstack.evaluation.report import Findings
from foldstack.evaluation.summary import summarise
from foldstack.metrics import METRICS, defined, measure
from foldstack.metrics.base import Metric, Truth

FoldResult = tuple[Truth, list[Contestant]]


def judge_folds(repeats: list[list[FoldResult]], held_per_fitted: float, metric: str) -> Findings:
    """Metrics are means over all folds. Tables and curves pool the folds of the first repeat."""
    folds = [fold for repeat in repeats for fold in repeat]
    pooled_truth = replace(folds[0][0], labels=np.concatenate([t.labels for t, _ in repeats[0]]))
    entries = []
    scores: dict[str, dict[str, Vector]] = {}
    for at, first in enumerate(folds[0][1]):
        pooled = replace(
            first,
            probabilities=np.concatenate([each[at].probabilities for _, each in repeats[0]]),
            choices=np.concatenate([each[at].choices for _, each in repeats[0]]),
        )
        entry = make_entry(pooled, pooled.answered(pooled_truth))
        scores[entry.id] = _fold_scores([(truth, each[at]) for truth, each in folds])
        for name, values in scores[entry.id].items():
            entry.fold_scores[name] = [defined(value) for value in values]
            known = values[np.isfinite(values)]
            entry.metrics[name] = float(known.mean()) if len(known) else None
            if len(known) and (
                interval := paired.corrected_t(known, held_per_fitted).get("interval")
            ):
                entry.intervals[name] = _within_range(METRICS[name], interval)
        entries.append(entry)

    comparisons = []
    for contestant in folds[0][1]:
        for rival in contestant.rivals:
            for tested in dict.fromkeys([*HEADLINE_METRICS, metric]):
                differences = scores[contestant.id][tested] - scores[rival][tested]
                if len(known := differences[np.isfinite(differences)]):
                    outcome = paired.corrected_t(known, held_per_fitted)
                    comparisons.append(
                        Comparison(a=contestant.id, b=rival, metric=tested, **outcome)
                    )
    paired.adjust(comparisons)
    summary = summarise(entries, comparisons, metric, len(pooled_truth.labels))
    return Findings(entries, comparisons, summary, undefined_warnings(pooled_truth, entries))


def _fold_scores(results: list[tuple[Truth, Contestant]]) -> dict[str, Vector]:
    measured = [measure(each.answered(truth)) for truth, each in results]
    return {name: np.array([fold[name][0] for fold in measured]) for name in measured[0]}


def _within_range(metric: Metric, interval: Interval) -> Interval:
    return Interval(low=max(interval.low, metric.lowest), high=min(interval.high, metric.highest))
