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
)

traffic = Table(
    "traffic",
    metadata,
    Column("model_id", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True, index=True),
    Column("counts", LargeBinary, nullable=False),
)

prediction_log = Table(
    "prediction_log",
    metadata,
    Column("name", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("at", Double, nullable=False, index=True),
    # The running total of bytes logged under the name, by which the oldest rows are evicted.
    Column("bytes_so_far", BigInteger, nullable=False),
    Column("label", Text),
    Column("outputs", LargeBinary, nullable=False),
    Column("cells", LargeBinary, nullable=False),
    Index("ix_prediction_log_order", "name", "bytes_so_far"),
)
IS_LABELLED = prediction_log.c.label.is_not(None)
Index(
    "ix_prediction_log_labelled",
    prediction_log.c.name,
    prediction_log.c.at,
    sqlite_where=IS_LABELLED,
    postgresql_where=IS_LABELLED,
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
