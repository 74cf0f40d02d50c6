"""A stored model's out-of-fold answers as CSV."""

from collections.abc import Iterator

from foldstack.operations.model_folder import read_out_of_fold
from foldstack.operations.serving import LoadedModel
from foldstack.predictor.out_of_fold import out_of_fold_batches
from foldstack.tables.writing import file_chunks


def out_of_fold_csv(loaded: LoadedModel) -> Iterator[bytes]:
    batches = out_of_fold_batches(loaded.predictor, read_out_of_fold(loaded.folder))
    return file_chunks(batches, "csv")
