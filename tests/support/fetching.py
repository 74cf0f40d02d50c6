"""What a source of a table gives."""

import traceback

import pyarrow.parquet as pq
import pytest

import foldstack
from foldstack.sources.opening import opened


def fetched(data, **options):
    with opened(data, **options) as file:
        return pq.ParquetFile(file.content).read()


def refusal(data, **options):
    """The error as a traceback ends, with any error that it came from."""
    with pytest.raises(foldstack.FoldstackError) as raised:
        fetched(data, **options)
    return "".join(traceback.format_exception(raised.value, limit=0))
