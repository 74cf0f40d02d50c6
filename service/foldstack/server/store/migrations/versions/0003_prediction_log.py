"""Rename the prediction log, write its whole numbers as IDs in one way, and add the erasures."""

import sqlalchemy as sa
from alembic import op

from foldstack.schemas.monitoring import as_id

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
    _respell_ids()
    op.create_table(
        "erasures",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("hashes", sa.LargeBinary),
    )


def _respell_ids() -> None:
    """Turn `7.0` into `7`. Where a version has both, the labelled or else the later row stays."""
    connection, columns = op.get_bind(), ("name", "id", "version", "at", "label")
    log = sa.table("prediction_log", *map(sa.column, columns))
    maybe = log.select().where(sa.or_(log.c.id.like("%.%0"), sa.func.lower(log.c.id).like("%e%")))
    for row in (row for row in connection.execute(maybe).all() if as_id(row.id) != row.id):
        own = log.c.name == row.name, log.c.version == row.version
        twins = connection.execute(log.select().where(*own, log.c.id.in_([row.id, as_id(row.id)])))
        *others, kept = sorted(twins, key=lambda each: (each.label is not None, each.at))
        connection.execute(log.delete().where(*own, log.c.id.in_([each.id for each in others])))
        connection.execute(log.update().where(*own, log.c.id == kept.id).values(id=as_id(row.id)))
