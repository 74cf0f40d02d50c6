"""The report on recipes and baselines that were fitted and scored on the same folds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldstack.arrays import Vector
from foldstack.evaluation import paired
from foldstack.evaluation.entries import Candidate, make_entry, score_warnings
from foldstack.evaluation.report import EvaluationResult
from foldstack.evaluation.summary import deciding_metric, summarise
from foldstack.schemas.reports import Comparison, Interval
from foldstack.tasks.metrics import Metric, Truth, defined

FoldResult = tuple[Truth, list[Candidate]]


def evaluate_folds(
    repeats: list[list[FoldResult]], held_per_fitted: float, metric: str
) -> EvaluationResult:
    """Average the metrics over all folds. Tables and curves pool the first repeat's folds."""
    folds = [fold for repeat in repeats for fold in repeat]
    truths = [truth for truth, _ in repeats[0]]
    pooled_truth = replace(truths[0], groups=None, **_joined(truths, "labels", "weights"))
    folds = [(truth.as_part_of(pooled_truth), each) for truth, each in folds]
    entries = []
    scores: dict[str, dict[str, Vector]] = {}
    for at, first in enumerate(folds[0][1]):
        parts = [each[at].answers for _, each in repeats[0]]
        pooled = replace(first.answers, **_joined(parts, "outputs", "choices"))
        if pooled.threshold is not None:
            pooled.threshold = float(np.median([part.threshold or 0 for part in parts]))
        pooled.class_weights = None  # Each fold has its own.
        entry = make_entry(replace(first, answers=pooled), pooled.against(pooled_truth))
        scores[entry.id] = _fold_scores([(truth, each[at]) for truth, each in folds])
        for name, values in scores[entry.id].items():
            entry.fold_scores[name] = [defined(value) for value in values]
            known = values[np.isfinite(values)]
            entry.metrics[name] = float(known.mean()) if len(known) else None
            outcome = paired.corrected_t(known, held_per_fitted) if len(known) else {}
            if interval := outcome.get("interval"):
                entry.intervals[name] = _within_range(pooled_truth.metrics[name], interval)
        entries.append(entry)

    comparisons, means = [], {entry.id: entry.metrics for entry in entries}
    for candidate in folds[0][1]:
        for rival in candidate.rivals:
            for tested in pooled_truth.metrics.tested_with(metric):
                own, other = (
                    pooled_truth.metrics[tested].compared(scores[id_][tested], means[id_][tested])
                    for id_ in (candidate.id, rival)
                )
                differences = own - other
                if len(known := differences[np.isfinite(differences)]):
                    outcome = paired.corrected_t(known, held_per_fitted)
                    comparisons.append(
                        Comparison(a=candidate.id, b=rival, metric=tested, **outcome)
                    )
    paired.adjust(comparisons)
    metric = deciding_metric(comparisons, pooled_truth.metrics, metric)
    summary = summarise(
        entries, comparisons, pooled_truth.metrics, metric, len(pooled_truth.labels)
    )
    warnings = score_warnings(pooled_truth, entries)
    return EvaluationResult(entries, comparisons, metric, summary, warnings)


def _joined(parts: Sequence[object], *names: str) -> dict[str, Any]:
    return {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in names
        if getattr(parts[0], name) is not None
    }


def _fold_scores(results: list[tuple[Truth, Candidate]]) -> dict[str, Vector]:
    measured = [truth.metrics.measure(each.answers.against(truth)) for truth, each in results]
    return {name: np.array([fold[name][0] for fold in measured]) for name in measured[0]}


def _within_range(metric: Metric, interval: Interval) -> Interval:
    return Interval(low=max(interval.low, metric.lowest), high=min(interval.high, metric.highest))
