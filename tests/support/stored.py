"""Putting models and jobs straight into a store."""

from datetime import UTC, datetime

from foldstack.model.specification import Specification
from foldstack.schemas.base import new_id
from foldstack.schemas.datasets import Dataset, ReadAs
from foldstack.server.store.history import Cause
from foldstack.server.store.jobs import Submission
from foldstack.tasks.classification.predicting import ClassTarget


def queue(store):
    fields = {"row_count": 1, "columns": [], "read_as": ReadAs(format="csv"), "warnings": []}
    dataset = Dataset(id=new_id(), created_at=datetime.now(UTC), **fields)
    with store.datasets.adding(
        dataset, {"table.parquet": lambda file: file.write(dataset.id.encode())}
    ) as connection:
        return store.jobs.submit(
            connection, Submission("train", "{}", dataset.id, [dataset.id], None, None)
        )


def publish(store, lease):
    version = store.registry.reserve_version("m", lease)
    model = Specification(
        **{"name": "m", "version": version, "created_at": datetime.now(UTC), "row_count": 1},
        **{"metric": "", "report_id": "", "seed": 0, "example_row": {}, "recipe": {}},
        **{"columns": [], "leaderboard": [], "warnings": [], "validation": {}, "expected": []},
        target=ClassTarget("naïve\x00", []),
    )
    with store.files.draft(f"models/m/{version}-{lease.token}", lease.token) as folder:
        folder.write_text("model", model.id)
        with store.database.writing() as connection:
            store.leases.succeed(connection, lease, "", model.id, [])
            store.registry.publish(connection, model, folder, Cause())
    return model.id
