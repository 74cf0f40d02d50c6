"""The quick ways through a large table give what the cell-by-cell ways give."""

import csv
import io
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foldstack.data import storage
from foldstack.data import table as table_module
from foldstack.data.arrow_types import TEXT
from foldstack.data.parsing import dates
from foldstack.data.parsing.notation import NumberNotation
from foldstack.data.parsing.unique_values import UniqueValues
from foldstack.data.parsing.values import NUMBER_PATTERN, parse_number
from foldstack.data.readers import delimited
from foldstack.data.readers.bulk import parse_regular
from foldstack.data.writing import file_chunks
from foldstack.errors import InvalidInput, TooLarge
from foldstack.schemas.datasets import ReadOptions, Upload
from foldstack.server.operations.datasets import create_dataset, describe
from foldstack.server.store import Store
from foldstack.settings import Settings
from tests.support.samples import as_csv, mixed, read

PIECES = ["a", "7", "é", " ", '"', '""', ",", ";", "\t", "\n", "\r\n", "\r", "\0", "\ufeff", "\\"]


def outcome(content, **options):
    try:
        with read(content, **options) as table:
            cells = pa.Table.from_batches(table.raw_batches()).to_pydict()
            dataset = describe(table).model_dump(exclude={"id", "created_at"})
            return cells, dataset, table.metadata
    except InvalidInput as error:
        return str(error)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with closing(Store(Settings(store=tmp_path_factory.mktemp("store")))) as opened:
        yield opened


def uploaded(store, content, **options):
    dataset = create_dataset(store, Upload(io.BytesIO(content), ReadOptions(**options)))
    return dataset.model_dump(exclude={"id", "created_at"})


@pytest.mark.parametrize("delimiter", ",\t|")
def test_what_is_parsed_in_bulk_is_what_the_csv_module_reads(delimiter):
    random, accepted = np.random.default_rng(0), 0
    for _ in range(3000):
        cells = ["".join(random.choice(PIECES, random.integers(0, 3))) for _ in range(4)]
        cells = [f'"{cell}"' if random.random() < 0.3 else cell for cell in cells]
        text = "{1}{0}{2}\n{3}{0}{4}\n".format(delimiter, *cells)
        if (batch := parse_regular(text, delimiter, 2)) is not None:
            options = {"delimiter": delimiter, "skipinitialspace": True, "strict": True}
            expected = list(filter(None, csv.reader(io.StringIO(text, newline=""), **options)))
            assert [list(row.values()) for row in batch.to_pylist()] == expected, text
            accepted += 1
    assert accepted > 500


ODD_LINES = [
    *("", ",,", "  ", "id,size,note", "A title,,\nid,size,note", "1,2,x,", "1,2", "Total,5,7"),
    *('1,2,"two\nlines, and ""quotes"""', '1,2,5" disk', '1, 2, "spaced"', '1,2,"open', " 1, 2, x"),
    *('1,2,"a"b', '1,2,"' + "long\n" * 200 + '"'),
]


@pytest.mark.parametrize("seed", range(40))
def test_odd_lines_anywhere_are_treated_as_they_are_line_by_line(seed, monkeypatch):
    random = np.random.default_rng(seed)
    lines = ["id,size,note", *(f"{n},{n % 7},n{n % 3}" for n in range(300))]
    for odd in random.choice(ODD_LINES, 3):
        lines.insert(random.choice([len(lines), random.integers(90, len(lines))]), odd)
    text = "\n".join(lines) + "\n" * (seed % 2)
    text = text.replace("\n", random.choice(["\n", "\r\n", "\r"]))
    text = text.replace(",", random.choice([",", ";", "\t"]))
    with monkeypatch.context() as patched:
        patched.setattr(delimited, "_STRETCH_CHARACTERS", int(random.integers(5, 400)))
        patched.setattr(delimited, "_LONGEST_WAIT_FOR_A_QUOTE", 100)
        quickly = outcome(text)
    monkeypatch.setattr(delimited, "parse_regular", lambda *_: None)
    assert quickly == outcome(text)


@pytest.mark.parametrize(
    ("usual", "late"),
    [
        ("1,234", "5,5"),
        ("1.234", "1.234,5"),
        ("7", "2,500"),
        ("03/04/2025", "25/04/2025"),
        ("03/03/2025", "03/04/2025"),
        ("$5", "€6"),
        ("", '{"a": 1}'),
        ("4", "four"),
        ("5-Jan-24", "6-Jan-24"),
    ],
)
def test_a_late_odd_cell_counts_as_much_in_pieces_and_threads(usual, late, store, monkeypatch):
    content = as_csv(mixed(500).assign(own=[usual] * 499 + [late]))
    at_once = outcome(content)
    monkeypatch.setattr(delimited, "_STRETCH_CHARACTERS", 1000)
    monkeypatch.setattr(storage, "_ROW_GROUP_BYTES", 0)
    monkeypatch.setattr(storage, "_ROW_GROUP_BYTES_PER_COLUMN", 0)
    monkeypatch.setattr(table_module, "_ROWS_IN_A_PIECE", 70)
    monkeypatch.setattr(table_module, "_CELLS_TO_KEEP", 100)
    monkeypatch.setattr(table_module, "columns_in_a_block", lambda rows: 2)
    assert outcome(content) == at_once
    assert uploaded(store, content) == at_once[1]
    assert at_once[1:] != outcome(as_csv(mixed(500).assign(own=usual)))[1:]


def test_an_upload_counts_a_column_in_the_notation_that_a_later_column_proves(store):
    content = b"doubtful;plain;proof\n" + b"1.000;7;1,5\n1;-9;2,25\n2.000;8;3,5\n" * 10
    columns = uploaded(store, content, missing_values=["-9"])["columns"]
    assert [(each["missing"], each["distinct"]) for each in columns] == [(0, 3), (10, 2), (0, 3)]


def test_a_large_upload_is_counted_as_pandas_counts_it(server):
    frame = mixed(40_000)
    assert len(as_csv(frame)) > 1 << 20
    columns = server.upload(frame)["columns"]
    assert [each["distinct"] for each in columns] == frame.nunique().tolist()
    assert [each["missing"] for each in columns] == frame.isna().sum().tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_late_letter_settles_the_encoding(encoding):
    content = "n,town\n" + "1,Paris\n" * 300_000 + "2,Orléans\n"
    with read(content.encode(encoding)) as table:
        assert table.cells("town").distinct.to_pylist() == ["Paris", "Orléans"]


def test_many_texts_are_read_as_each_is_alone():
    random = np.random.default_rng(0)
    forms = ["#", "-#.##", "0#", "#e#", "$##.#", "## €", "$-#", "#%", "(#)", "#,###.#", "x#", ""]
    forms += ["20##-0#-1#", "19##-11-2#T1#:3#", "20##-03-1# 0#:1#:2#.###", "##/1#/20##"]
    forms += ["20##-05-1#T0#:00:00Z", "20##-12-2# 10:0#+0#:30", "1900-01-01", "9999-12-31"]
    texts = [
        re.sub("#", lambda _: str(random.integers(10)), form) for form in random.choice(forms, 4000)
    ]
    for chosen in texts, [text for text in texts if "-00-" not in text]:
        spellings = UniqueValues(pa.array(chosen, TEXT))
        np.testing.assert_equal(spellings.numbers, np.array(list(map(parse_number, chosen)), float))
        days = [
            None if re.match(dates.NO_DATE, t) else dates.parse_exported_days(t) for t in chosen
        ]
        np.testing.assert_equal(spellings.days, np.array(days, float))
        for pattern in (
            NUMBER_PATTERN,
            NumberNotation(".", ",").pattern,
            "^0[0-9]",
            "[2-5]{2}",
            "1$",
            r"^[^1]\.?7{1,2}|[^2-9]%",
            r"\$[05-8]|[+-3]$",
            dates.EXPORTED_DATE,
            dates.NO_DATE,
            dates.SPAN,
        ):
            expected = [bool(re.search(pattern, text)) for text in chosen]
            assert spellings.matching(pattern).tolist() == expected


def test_numbers_count_against_the_limit_at_their_size_in_the_parquet_file():
    numbers = np.random.default_rng(0).normal(size=100_000)
    limits = Settings(max_upload_mb=1.2)
    with read(pd.DataFrame({"x": numbers}).to_parquet(), limits) as table:
        assert (table.cells("x").numbers == numbers).all()
    with pytest.raises(TooLarge):
        read(pd.DataFrame({"x": ["a long and repeated text"] * 100_000}).to_parquet(), limits)


def test_answers_are_written_as_the_libraries_read_them():
    random = np.random.default_rng(0)
    pieces = [piece for piece in PIECES if piece not in "\t\r\n"] + ["a\r\n", "a\r"]
    texts = ["".join(random.choice(pieces, random.integers(0, 4))) for _ in range(500)]
    table = pa.table({'a "name", too': texts, "n": range(500), "x": random.normal(size=500)})

    def written(format_):
        return io.BytesIO(b"".join(file_chunks(iter(table.to_batches(99)), format_)))

    csv.writer(expected := io.StringIO()).writerows(
        [table.column_names, *(row.values() for row in table.to_pylist())]
    )
    assert written("csv").read().decode() == expected.getvalue()
    assert pq.read_table(written("parquet")) == table
    assert pa.ipc.open_file(written("arrow")).read_all() == table


def test_a_thread_that_opens_a_file_does_not_disturb_one_that_reads_it():
    class Dawdling(io.BytesIO):
        def seek(self, *place):
            position = super().seek(*place)
            time.sleep(0.001)  # So that another thread gets its turn before the read.
            return position

    columns = {f"c{at}": [f"{at} {row}" for row in range(50)] for at in range(16)}
    batch = [pa.array(cells, TEXT) for cells in columns.values()]
    storage.write_parquet(file := Dawdling(), list(columns), [batch])
    opened = storage.ParquetColumns(file)
    with ThreadPoolExecutor(len(columns)) as threads:
        read = threads.map(lambda at: opened.columns([at])[0].to_pylist(), range(len(columns)))
    assert list(read) == list(columns.values())
