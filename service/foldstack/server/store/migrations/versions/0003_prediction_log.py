"""Rename the prediction log's table. This also stops releases that cannot read format 3."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_INDEXES = {"at": ["at"], "order": ["name", "bytes_so_far"], "labelled": ["name", "at"]}


def upgrade() -> None:
    op.rename_table("remembered", "prediction_log")
    for name, columns in _INDEXES.items():
        only = sa.text("label IS NOT NULL") if name == "labelled" else None
        op.drop_index(f"ix_remembered_{name}")
        op.create_index(
            f"ix_prediction_log_{name}",
            "prediction_log",
            columns,
            sqlite_where=only,
            postgresql_where=only,
        )
