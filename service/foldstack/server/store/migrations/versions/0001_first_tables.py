"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _listed(name: str, *columns: Any) -> None:
    position = sa.Column("position", sa.Integer, primary_key=True)
    op.create_table(name, position, sa.Column("id", sa.Text, nullable=False, unique=True), *columns)


def upgrade() -> None:
    stored = ("document", "folder", "checksums")
    _listed("datasets", *_required(sa.Text, *stored))
    _listed("reports", *_required(sa.Text, *stored))
    _listed(
        "models",
        *_required(sa.Text, *stored, "name"),
        *_required(sa.Integer, "version"),
        sa.UniqueConstraint("name", "version"),
    )
    _listed(
        "jobs",
        *_required(sa.Text, "kind", "status", "request", "dataset_id", "uses", "stage", "warnings"),
        *_required(sa.Double, "progress", "created_at"),
        *_required(sa.Integer, "attempts"),
        *_optional(sa.Text, "lease", "model_id", "report_id", "error"),
        *_optional(sa.Double, "hard_limit", "lease_expires", "started_at", "finished_at"),
        *_optional(sa.Integer, "reserved_version"),
        sa.Column("idempotency_key", sa.Text, unique=True),
    )
    op.create_index("ix_jobs_status", "jobs", ["status"])
    op.create_table(
        "model_names",
        sa.Column("name", sa.Text, primary_key=True),
        *_required(sa.Integer, "last_version"),
    )
    op.create_table(
        "aliases",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("alias", sa.Text, primary_key=True),
        *_required(sa.Integer, "version"),
    )
    op.create_table(
        "loose_folders",
        sa.Column("folder", sa.Text, primary_key=True),
        *_optional(sa.Text, "lease"),
        *_required(sa.Double, "expires"),
    )
    changes = op.create_table("registry_changes", *_required(sa.Integer, "count"))
    op.bulk_insert(changes, [{"count": 0}])
