"""A stored model's out-of-fold answers as CSV."""

from collections.abc import Iterator

from foldstack.data.writing import file_chunks
from foldstack.model.out_of_fold import out_of_fold_batches
from foldstack.server.serving.model_cache import LoadedModel
from foldstack.server.store.model_folder import read_out_of_fold


def out_of_fold_csv(loaded: LoadedModel) -> Iterator[bytes]:
    batches = out_of_fold_batches(loaded.predictor, read_out_of_fold(loaded.folder))
    return file_chunks(batches, "csv")
