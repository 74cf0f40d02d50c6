"""The current tables. New databases are created from them, and others need a migration."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

REVISION = "0003"

metadata = MetaData()


def _stored(name: str, *extra: Column[int] | Column[str] | UniqueConstraint) -> Table:
    """Define a table whose rows each have a JSON document and a folder of files."""
    return Table(
        name,
        metadata,
        Column("position", Integer, primary_key=True),
        Column("id", Text, nullable=False, unique=True),
        Column("document", Text, nullable=False),
        Column("folder", Text, nullable=False),
        Column("checksums", Text, nullable=False),
        *extra,
    )


datasets = _stored("datasets")
reports = _stored("reports")
models = _stored(
    "models",
    Column("name", Text, nullable=False),
    Column("version", Integer, nullable=False),
    UniqueConstraint("name", "version"),
)

WITH_FILES = (datasets, models, reports)

# Outlives the versions, so that no number is ever given out twice.
model_names = Table(
    "model_names",
    metadata,
    Column("name", Text, primary_key=True),
    Column("last_version", Integer, nullable=False),
)

aliases = Table(
    "aliases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("alias", Text, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("challenger", Integer),
    Column("share", Double),
    # When the challenger's win was announced.
    Column("won_at", Double),
)

# One row, which counts the changes that could alter what a model reference means.
registry_changes = Table("registry_changes", metadata, Column("count", Integer, nullable=False))

jobs = Table(
    "jobs",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("request", Text, nullable=False),
    Column("idempotency_key", Text, unique=True),
    Column("dataset_id", Text, nullable=False),
    Column("uses", Text, nullable=False),
    Column("hard_limit", Double),
    Column("progress", Double, nullable=False),
    Column("stage", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("lease", Text),
    Column("lease_expires", Double),
    Column("reserved_version", Integer),
    Column("model_id", Text),
    Column("report_id", Text),
    Column("error", Text),
    Column("warnings", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    # The digest of the request that came with the idempotency key. If null, any request matches.
    Column("request_digest", Text),
    Column("submitted_by", Text),
    Column("name", Text),
)

history = Table(
    "history",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("name", Text, nullable=False, index=True),
    Column("at", Double, nullable=False),
    Column("action", Text, nullable=False),
    Column("version", Integer),
    Column("alias", Text),
    Column("previous_version", Integer),
    Column("reason", Text),
    Column("by", Text),
    Column("challenger", Integer),
    Column("share", Double),
)

traffic = Table(
    "traffic",
    metadata,
    Column("model_id", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("counts", LargeBinary, nullable=False),
    # Counts expire by when they were last added to, so that a replay of old rows stays.
    Column("written", Double, index=True),
)

# A row for each version with traffic. It is assessed again when `changed` is not `assessed_change`.
health = Table(
    "health",
    metadata,
    Column("model_id", Text, primary_key=True),
    Column("changed", Double, nullable=False),
    Column("assessed_change", Double, nullable=False),
    Column("status", Text),
    # The columns that have been announced as drifted since the last all-clear, as JSON.
    Column("drifted", Text),
    Column("gauges", Text),
)

_LONG = BigInteger().with_variant(Integer, "sqlite")

prediction_log = Table(
    "prediction_log",
    metadata,
    Column("position", _LONG, primary_key=True),
    Column("name", Text, nullable=False),
    Column("id", Text, nullable=False),
    # The event time. It is `arrived` unless the request named one.
    Column("at", Double, nullable=False),
    Column("version", Integer, nullable=False),
    # The earliest `at` among the predictions of several versions that share one outcome.
    Column("case_at", Double, nullable=False),
    Column("arrived", Double, nullable=False, index=True),
    Column("size", Integer, nullable=False),
    Column("checksum", BigInteger),
    Column("label", Text),
    Column("challenger", Integer),
    # Null until the challenger has scored the row, and empty if it could not.
    Column("challenger_outputs", LargeBinary),
    Column("outputs", LargeBinary, nullable=False),
    Column("cells", LargeBinary, nullable=False),
    Index("ix_prediction_log_key", "name", "id", "at", "version", unique=True),
    sqlite_autoincrement=True,  # No position is used twice.
)
_logged = prediction_log.c
IS_LABELLED, IS_UNLABELLED = _logged.label.is_not(None), _logged.label.is_(None)
IS_CHALLENGED = _logged.challenger.is_not(None)
AWAITS_CHALLENGER = IS_CHALLENGED & _logged.challenger_outputs.is_(None)
for _name, _only, _columns in (
    ("labelled", IS_LABELLED, (_logged.name, _logged.at)),
    ("unlabelled", IS_UNLABELLED, (_logged.name, _logged.position)),
    ("challenged", IS_CHALLENGED, (_logged.name, _logged.challenger, _logged.version)),
    ("awaiting", AWAITS_CHALLENGER, (_logged.name, _logged.position)),
):
    Index(f"ix_prediction_log_{_name}", *_columns, sqlite_where=_only, postgresql_where=_only)

# The bytes of each name's logged rows.
log_sizes = Table(
    "log_sizes",
    metadata,
    Column("name", Text, primary_key=True),
    Column("labelled", BigInteger, nullable=False),
    Column("unlabelled", BigInteger, nullable=False),
)

# Labels that came before their rows.
waiting_labels = Table(
    "waiting_labels",
    metadata,
    Column("position", _LONG, primary_key=True),
    Column("name", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("at", Double),
    Column("label", Text, nullable=False),
    Column("arrived", Double, nullable=False, index=True),
    Index("ix_waiting_labels_id", "name", "id"),
)

# The hashes of the webhook addresses. Any process adds events for them, whatever its settings.
receivers = Table("receivers", metadata, Column("receiver", Text, primary_key=True))

outbox = Table(
    "outbox",
    metadata,
    Column("position", _LONG, primary_key=True),
    Column("id", Text, nullable=False),
    Column("receiver", Text, nullable=False),
    Column("payload", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due", Double, nullable=False),
)

# What was erased lately, so that rows which were still on their way are not written afterwards.
erasures = Table(
    "erasures",
    metadata,
    Column("name", Text, nullable=False),
    Column("at", Double, nullable=False),
    # The hashes of the IDs, or null for all rows.
    Column("hashes", LargeBinary),
)

# Folders that no row points to: still being written, or waiting to be removed.
loose_folders = Table(
    "loose_folders",
    metadata,
    Column("folder", Text, primary_key=True),
    Column("lease", Text),
    Column("expires", Double, nullable=False),
)
