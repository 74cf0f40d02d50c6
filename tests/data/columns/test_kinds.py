import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldstack.data.arrow_types import TEXT
from foldstack.data.cells import Cells
from foldstack.data.columns import KINDS
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.profiling import profile
from foldstack.data.columns.table_encoding import encode_batch

TRAINED_ON = [
    ("number", ["1.5", "-2"]),
    ("number", ["5%", "40%"]),
    ("datetime", ["2024-01-05", "5 Jan 2023"]),
    ("category", ["a", "1", "true", "é", "-", "1.5"]),
    ("number", ["0", "1"]),
    ("number", ["12 kg", "1,5 kg"]),
    ("category", ["015", "yes", "A"]),
    ("time_of_day", ["08:15", "9 PM"]),
    ("duration", ["1:30:00", "90 min"]),
    ("list", ["a;12", "12;é;Jan"]),
    ("number", ["$5", "$1.2K"]),
    ("datetime", ["2024-01-05T10:00:00+01:00"]),
    ("vector", ["[1, 2]", "9/5"]),
    ("text", ["a 12", "Jan", "Jan", "Jan"]),
]
PIECES = [*"0159.,-+eE%$€()/:T \t\u00a0\u2212\uff11\x1fa", "12", "000", "2024", "Jan", "TRUE"]
PIECES += ["e\u0301", "1e400", "nan", "inf", "2024-01-05", "1,234.5", " 08:15", "PM", "Z"]
PIECES += [" kg", " min", ";", "[", "]", "yes", " UTC", "K", "+01:00", "-09:15"]
DIRTY_CELLS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


def cells_of(texts):
    return next(Cells.of_each([pa.array(texts, TEXT)], len(texts)))


def test_every_kind_is_tried():
    assert {kind for kind, _ in TRAINED_ON} == set(KINDS)


@pytest.mark.parametrize(("kind", "training"), TRAINED_ON)
@settings(max_examples=100)
@given(st.lists(DIRTY_CELLS, min_size=1, max_size=30))
def test_a_cell_is_encoded_alike_in_a_row_and_in_a_column(kind, training, texts):
    encoder = Encoder([profile("x", cells_of(training * 2), kind).column])
    by_row, warnings = encoder.encode([{"x": text} for text in texts], strict=False)
    by_column, faults = encode_batch(encoder, [pa.array(texts, TEXT)])
    np.testing.assert_array_equal(by_column.matrix, by_row.matrix)
    assert by_column.texts == by_row.texts
    assert {each.issue.code: each.warning() for each in faults} == {w.code: w for w in warnings}
