"""Rebuild the prediction log around event times, and add challengers, erasures and events."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from foldstack.schemas.monitoring import as_id

revision = "0003"
down_revision = "0002"

_LONG = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_PARTIAL_INDEXES = {
    "labelled": (["name", "at"], "label IS NOT NULL"),
    "unlabelled": (["name", "position"], "label IS NULL"),
    "challenged": (["name", "challenger", "version"], "challenger IS NOT NULL"),
    "awaiting": (["name", "position"], "challenger IS NOT NULL AND challenger_outputs IS NULL"),
}
# A label went to every version that had its ID, so the labelled rows of an ID are one case.
_FILL = """
    INSERT INTO prediction_log
        (name, id, at, version, case_at, arrived, size, label, outputs, cells)
    SELECT name, id, at, version,
        CASE WHEN label IS NULL THEN at
            ELSE min(at) OVER (PARTITION BY name, id, label IS NULL) END,
        at, 150 + 2 * length(id) + length(outputs) + length(cells), label, outputs, cells
    FROM remembered ORDER BY bytes_so_far;
    INSERT INTO log_sizes (name, labelled, unlabelled)
    SELECT name, sum(CASE WHEN label IS NULL THEN 0 ELSE size END),
        sum(CASE WHEN label IS NULL THEN size ELSE 0 END)
    FROM prediction_log GROUP BY name;
    UPDATE traffic SET written = start;
    INSERT INTO health (model_id, changed, assessed_change)
    SELECT model_id, max(start), 0 FROM traffic GROUP BY model_id
"""


def upgrade() -> None:
    for table in ("aliases", "history"):
        op.add_column(table, sa.Column("challenger", sa.Integer))
        op.add_column(table, sa.Column("share", sa.Double))
    op.add_column("aliases", sa.Column("won_at", sa.Double))
    op.drop_index("ix_traffic_start")
    op.add_column("traffic", sa.Column("written", sa.Double, index=True))
    _create_the_log()
    _create_the_rest()
    _respell_ids()
    for statement in _FILL.split(";"):
        op.execute(statement)
    op.drop_table("remembered")


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, type_, nullable=False) for name, type_ in types.items()]


def _create_the_log() -> None:
    op.create_table(
        "prediction_log",
        sa.Column("position", _LONG, primary_key=True),
        *_required(name=sa.Text, id=sa.Text, at=sa.Double, version=sa.Integer),
        *_required(case_at=sa.Double, arrived=sa.Double, size=sa.Integer),
        sa.Column("checksum", sa.BigInteger),
        sa.Column("label", sa.Text),
        sa.Column("challenger", sa.Integer),
        sa.Column("challenger_outputs", sa.LargeBinary),
        *_required(outputs=sa.LargeBinary, cells=sa.LargeBinary),
        sa.Index("ix_prediction_log_key", "name", "id", "at", "version", unique=True),
        sa.Index("ix_prediction_log_arrived", "arrived"),
        *(
            sa.Index(
                f"ix_prediction_log_{name}",
                *columns,
                sqlite_where=sa.text(only),
                postgresql_where=sa.text(only),
            )
            for name, (columns, only) in _PARTIAL_INDEXES.items()
        ),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "log_sizes",
        sa.Column("name", sa.Text, primary_key=True),
        *_required(labelled=sa.BigInteger, unlabelled=sa.BigInteger),
    )
    op.create_table(
        "waiting_labels",
        sa.Column("position", _LONG, primary_key=True),
        *_required(name=sa.Text, id=sa.Text),
        sa.Column("at", sa.Double),
        *_required(label=sa.Text, arrived=sa.Double),
        sa.Index("ix_waiting_labels_id", "name", "id"),
        sa.Index("ix_waiting_labels_arrived", "arrived"),
    )


def _create_the_rest() -> None:
    op.create_table(
        "erasures", *_required(name=sa.Text, at=sa.Double), sa.Column("hashes", sa.LargeBinary)
    )
    op.create_table(
        "health",
        sa.Column("model_id", sa.Text, primary_key=True),
        *_required(changed=sa.Double, assessed_change=sa.Double),
        sa.Column("status", sa.Text),
        sa.Column("drifted", sa.Text),
        sa.Column("gauges", sa.Text),
    )
    op.create_table("receivers", sa.Column("receiver", sa.Text, primary_key=True))
    op.create_table(
        "outbox",
        sa.Column("position", _LONG, primary_key=True),
        *_required(id=sa.Text, receiver=sa.Text, payload=sa.Text, created_at=sa.Double),
        *_required(attempts=sa.Integer, due=sa.Double),
    )


def _respell_ids() -> None:
    """Turn `7.0` into `7`. Where a version has both, the labelled or else the later row stays."""
    connection, columns = op.get_bind(), ("name", "id", "version", "at", "label")
    log = sa.table("remembered", *map(sa.column, columns))
    maybe = log.select().where(sa.or_(log.c.id.like("%.%0"), sa.func.lower(log.c.id).like("%e%")))
    for row in (row for row in connection.execute(maybe).all() if as_id(row.id) != row.id):
        own = log.c.name == row.name, log.c.version == row.version
        twins = connection.execute(log.select().where(*own, log.c.id.in_([row.id, as_id(row.id)])))
        *others, kept = sorted(twins, key=lambda each: (each.label is not None, each.at))
        connection.execute(log.delete().where(*own, log.c.id.in_([each.id for each in others])))
        connection.execute(log.update().where(*own, log.c.id == kept.id).values(id=as_id(row.id)))
