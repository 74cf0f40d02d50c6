"""Add the history, the traffic counts, the prediction log and three columns of jobs."""

import json
import time
from datetime import datetime

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("request_digest", sa.Text))
    op.add_column("jobs", sa.Column("submitted_by", sa.Text))
    op.add_column("jobs", sa.Column("name", sa.Text))
    _name_the_jobs()
    op.create_table(
        "traffic",
        sa.Column("model_id", sa.Text, primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True, index=True),
        sa.Column("counts", sa.LargeBinary, nullable=False),
    )
    labelled = sa.text("label IS NOT NULL")
    op.create_table(
        "remembered",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("at", sa.Double, nullable=False, index=True),
        sa.Column("bytes_so_far", sa.BigInteger, nullable=False),
        sa.Column("label", sa.Text),
        sa.Column("outputs", sa.LargeBinary, nullable=False),
        sa.Column("cells", sa.LargeBinary, nullable=False),
        sa.Index("ix_remembered_order", "name", "bytes_so_far"),
        sa.Index(
            "ix_remembered_labelled", "name", "at", sqlite_where=labelled, postgresql_where=labelled
        ),
    )
    history = op.create_table(
        "history",
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, index=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("version", sa.Integer),
        sa.Column("alias", sa.Text),
        sa.Column("previous_version", sa.Integer),
        sa.Column("reason", sa.Text),
        sa.Column("by", sa.Text),
    )
    _begin(history)


def _name_the_jobs() -> None:
    connection, update = op.get_bind(), sa.text("UPDATE jobs SET name = :name WHERE id = :id")
    trainings = "SELECT id, request FROM jobs WHERE kind = 'train'"
    for id_, request in connection.exec_driver_sql(trainings).all():
        connection.execute(update, {"id": id_, "name": json.loads(request).get("name") or "model"})


def _begin(history: sa.Table) -> None:
    """Fill the history with the existing versions and aliases, so that aliases can roll back."""
    connection = op.get_bind()
    models = "SELECT name, version, document FROM models ORDER BY position"
    for name, version, document in connection.exec_driver_sql(models).all():
        at = datetime.fromisoformat(json.loads(document)["created_at"]).timestamp()
        connection.execute(
            history.insert().values(name=name, at=at, action="publish", version=version)
        )
    found = {
        "at": time.time(),
        "action": "move_alias",
        "reason": "It was here when the history began.",
    }
    for alias in connection.exec_driver_sql("SELECT name, alias, version FROM aliases").all():
        connection.execute(history.insert().values(found | alias._asdict()))
