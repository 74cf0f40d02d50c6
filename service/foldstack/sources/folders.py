"""A folder of Parquet files as one table, with its hive partitions as columns."""

import re
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow.fs import FileType

from foldstack.data.readers.source import rows_per_batch
from foldstack.errors import UnreadableFile, quoted
from foldstack.sources import SizeCheck
from foldstack.sources.parquet import write_batches

_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_WHOLE_NUMBER = re.compile("0|-?[1-9][0-9]{0,17}")


def copy_folder(folder: str, storage: Any, file: IO[bytes], check_size: SizeCheck) -> None:
    """`storage` is an fsspec file system, or None for this machine's."""
    # Arrow only lists the files. It would take the columns from the first file alone.
    dataset = ds.dataset(folder, pa.schema([]), "parquet", storage)
    files = dataset.filesystem
    for log, format_ in _LOGS.items():
        if files.get_file_info(f"{folder}/{log}").type != FileType.NotFound:
            raise UnreadableFile(
                f"{quoted(folder)} is a {format_} table, which cannot be read as a folder of "
                "Parquet files because they also hold deleted rows. Read it with a library for "
                "that format, and pass the DataFrame."
            )
    # Spark and S3 consoles leave markers of folders.
    paths = [each for each in dataset.files if not each.endswith(("/", "_$folder$"))]
    if not paths:
        raise UnreadableFile(f"The folder {quoted(folder)} holds no Parquet files.")
    paths.sort(key=_in_counting_order)
    partitions = _partitions([path[len(folder) :] for path in paths])
    batches = (
        b for path, keys in zip(paths, partitions, strict=True) for b in _read(files, path, keys)
    )
    write_batches(batches, file, check_size)


def _in_counting_order(path: str) -> list[Any]:
    """Sort part-2 before part-10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split("([0-9]+)", path))]


def _partitions(paths: list[str]) -> list[dict[str, Any]]:
    """Return each file's keys. They are numbers only if that loses nothing, unlike with 007."""
    found = [
        {
            unquote(name): None if value == _NO_VALUE else unquote(value)
            for name, value in re.findall("([^/=]+)=([^/]*)(?=/)", path)
        }
        for path in paths
    ]
    texts = {k for keys in found for k, v in keys.items() if v and not _WHOLE_NUMBER.fullmatch(v)}
    return [
        {k: v if k in texts else int(v) if v else None for k, v in keys.items()} for keys in found
    ]


def _read(files: Any, path: str, keys: dict[str, Any]) -> Iterator[pa.RecordBatch]:
    with files.open_input_file(path) as content:
        try:
            # Spark's old timestamps would overflow in nanoseconds.
            parquet = pq.ParquetFile(content, pre_buffer=False, coerce_int96_timestamp_unit="us")
            names = parquet.schema_arrow.names
            for batch in parquet.iter_batches(rows_per_batch(len(names)), use_threads=False):
                for name in (name for name in keys if name not in names):
                    batch = batch.append_column(name, pa.repeat(keys[name], len(batch)))
                yield batch
        except (pa.ArrowException, OSError) as error:
            raise UnreadableFile(
                f"A folder must hold only Parquet files, and {quoted(path, 300)} cannot be read as "
                f"one: {error}"
            ) from None
