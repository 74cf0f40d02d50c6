"""The sample model: Fisher's irises, from the copy that scikit-learn ships."""

import logging
import time

from foldstack.errors import TrainingFailed
from foldstack.schemas.jobs import TrainRequest
from foldstack.schemas.recipes import Recipe
from foldstack.server import operations
from foldstack.server.store import Store

logger = logging.getLogger(__name__)

_NAME = "demo"
_COLUMNS = ("sepal_length", "sepal_width", "petal_length", "petal_width")


def train_demo(store: Store) -> None:
    """Train the demo model unless it exists, and wait until a worker has finished it."""
    if store.registry.page(_NAME, 1, None).items:
        return
    logger.info("Training the demo model. The first start also compiles the kernels.")
    from sklearn.datasets import load_iris  # Only the first start needs it.

    iris = load_iris()
    rows = [
        dict(zip(_COLUMNS, measures, strict=True), species=str(iris.target_names[label]))
        for measures, label in zip(iris.data.tolist(), iris.target, strict=True)
    ]
    request = TrainRequest(name=_NAME, target="species", rows=rows, recipe=Recipe(preset="fast"))
    job = operations.submit.submit_training(store, request, None, None)
    while not job.ended:
        time.sleep(0.1)
        job = store.jobs.get(job.id)
    if job.error:
        raise TrainingFailed(f"The demo model could not be trained: {job.error.detail}")
