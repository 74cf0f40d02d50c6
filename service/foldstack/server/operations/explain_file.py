"""Reading an uploaded file whose rows are to be explained."""

from foldstack.arrays import Encoded
from foldstack.model.predictor import Predictor
from foldstack.model.table_scoring import rows_to_explain
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import Upload
from foldstack.server.operations.datasets import open_upload
from foldstack.server.store import Store


def read(store: Store, predictor: Predictor, upload: Upload) -> tuple[Encoded, list[Notice]]:
    with open_upload(store, upload) as table:
        return rows_to_explain(predictor, predictor.table_with_features(table), store.settings)
