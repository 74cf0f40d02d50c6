"""Wrapping findings as a report."""

from datetime import UTC, datetime
from typing import Literal

from foldstack.contracts.base import Notice
from foldstack.contracts.reports import Report
from foldstack.evaluation.report import Findings
from foldstack.operations.study import ColumnRoles
from foldstack.store.database import new_id


def as_report(
    kind: Literal["training", "evaluation", "comparison"],
    roles: ColumnRoles,
    row_count: int,
    findings: Findings,
    warnings: list[Notice],
) -> Report:
    return Report(
        id=new_id(),
        kind=kind,
        created_at=datetime.now(UTC),
        target=roles.target,
        classes=roles.classes,
        positive_class=roles.positive_class,
        row_count=row_count,
        summary=findings.summary,
        entries=findings.entries,
        comparisons=findings.comparisons,
        warnings=without_repeats(warnings + findings.warnings),
    )


def without_repeats(warnings: list[Notice]) -> list[Notice]:
    return list({warning.message: warning for warning in warnings}.values())
