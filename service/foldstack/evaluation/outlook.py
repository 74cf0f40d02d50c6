"""The summary that ends a training: what to expect, what the model leans on, and what to check."""

from foldstack.errors import quoted
from foldstack.evaluation.by_target import summary_of_targets
from foldstack.evaluation.fairness.wording import summary_of_groups
from foldstack.evaluation.figures import figures, with_interval
from foldstack.evaluation.summary import joined, summarise, weighting_note
from foldstack.model.specification import Specification
from foldstack.schemas.reports import Expectation, Report
from foldstack.schemas.warnings import SERIOUS, having
from foldstack.tasks.metrics import Metric, MetricTable

ROWS_SPOKEN = {
    "later": "later rows",
    "new_groups": "new groups",
    "known_groups": "known groups",
    "similar": "rows like the training data",
}
_MOST_COLUMNS, _LEAST_IMPORTANCE = 3, 0.05


def summarise_training(report: Report, model: Specification) -> None:
    """Write the summary from the rest of the report, so that a renamed model gets it anew."""
    for name, own in (report.targets or {}).items():
        summarise_training(own, model.of_target(name))
    metrics, metric = model.metrics, model.metric
    first = report.expected[0].rows if report.expected else "similar"
    outlook = [
        *summary_of_targets(report),
        *_expected(report, metrics[metric]),
        *monotone_cost(report, metrics),
        *summary_of_groups(report.fairness),
        *_leaning(report),
    ]
    where = "" if first == "similar" else f" on {ROWS_SPOKEN[first]}"
    summary = summarise(
        report.entries, report.comparisons, metrics, metric, report.row_count, (), outlook, where
    )
    report.summary = summary + weighting_note(report.weight_column)


def _expected(report: Report, metric: Metric) -> list[str]:
    def clause(expected: Expectation) -> str:
        score, rows = expected.metrics[metric.name], ROWS_SPOKEN[expected.rows]
        if expected.rows == "similar" and len(report.expected) > 1:
            rows = "rows dated within the training period"
        return f"{with_interval(score.value, score.low, score.high)} on {rows}"

    clauses = [clause(each) for each in report.expected if metric.name in each.metrics]
    sentences = [f"Expect its {metric.spoken} to be {joined(clauses, 'and')}."] if clauses else []
    return [*sentences, report.validation.reason] if report.validation else sentences


def monotone_cost(report: Report, metrics: MetricTable) -> list[str]:
    if not (cost := report.monotone_cost):
        return []
    metric = metrics[cost.metric]
    own, free = figures(cost.constrained, cost.unconstrained)
    verdict = "cost nothing"
    if metric.merit(cost.constrained) < metric.merit(cost.unconstrained):
        verdict = "have a cost" if cost.significant else "cost no more than chance could explain"
    on = (
        ""
        if report.positive_class is None
        else f" on the probability of {quoted(report.positive_class)}"
    )
    scores = f"the {metric.spoken} is {own} with them, and {free} without"
    doubt = ["The data may go against one of the directions."] * (verdict == "have a cost")
    return [f"The monotone constraints{on} {verdict}: {scores}.", *doubt]


def _leaning(report: Report) -> list[str]:
    """No warning is quoted, since a model file keeps the summary and drops some warnings."""
    leading = [name for name, share in report.importance.items() if share >= _LEAST_IMPORTANCE]
    leading = (leading or [name for name, share in report.importance.items() if share])[
        :_MOST_COLUMNS
    ]
    sentences = []
    if leading:
        shares = [f"{quoted(name)} ({report.importance[name]:.0%})" for name in leading]
        sentences += [
            f"The model leans most on {joined(shares, 'and')}.",
            f"Check that {'this is' if len(leading) == 1 else 'these are'} known at the time when "
            "you need the prediction, and leave out any column that is not.",
        ]
    if serious := having(SERIOUS, report.warnings):
        which = "warning" if len(serious) == 1 else f"{len(serious)} warnings"
        sentences.append(f"Read the first {which} before you rely on these scores.")
    return sentences
