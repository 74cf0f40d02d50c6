"""What typed files declare, headers of several rows, and archives."""

import io
import json
import zipfile
from datetime import datetime, timedelta

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foldstack.data.columns.profiling import profile
from foldstack.errors import InvalidInput, TooLarge
from foldstack.settings import Settings
from tests.support.reading import reading_codes, values
from tests.support.samples import as_csv, kinds, mixed, read, train
from tests.support.tools import ROOT

ANSWERS = [[n, ("Yes", "No")[n % 2], 1 + n % 3, 3 - n % 3, "ab"[n % 5 > 1]] for n in range(40)]


def workbook(rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(file := io.BytesIO())
    return file.getvalue()


def as_text(rows):
    return pd.DataFrame(rows).to_csv(index=False, header=False)


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def test_a_frames_index_is_no_feature_and_its_categories_are_categories(tmp_path):
    frame = mixed(200).query("a > -1").astype({"whole": "category"})
    frame.to_parquet(tmp_path / "filtered.parquet")
    model = train(tmp_path / "filtered.parquet")
    assert (kinds(model)["__index_level_0__"], kinds(model)["whole"]) == ("ignored", "category")
    assert len(model.predict(frame.reset_index(drop=True))) == len(frame)


def test_raw_bytes_are_ignored_with_a_warning():
    table = pa.table({"n": [1, 2, 3], "photo": [b"\xff\xd8", b"\x89PNG", None]})
    pq.write_table(table, file := io.BytesIO())
    with read(file.getvalue()) as table:
        (warning,) = profile("photo", table.cells("photo")).warnings
    assert "raw bytes" in warning.message
    assert values(file.getvalue())["n"] == [1, 2, 3]


def test_a_merged_cell_fills_its_range_and_a_hidden_sheet_is_not_chosen():
    def change(sheet):
        for cells in ("A1:B1", "A3:A5", "A6:A7"):
            sheet.merge_cells(cells)
        hidden = sheet.parent.create_sheet("Lookups")
        hidden.sheet_state = "hidden"
        for row in [["code", "size"], *ANSWERS]:
            hidden.append(row[:2])

    rows = [["Sales"], ["region", "n"], ["north", 1], [None, 2], [None, 3], ["south", 4], [None, 5]]
    content = workbook(rows, change)
    assert values(content) == {"region": ["north"] * 3 + ["south"] * 2, "n": [1, 2, 3, 4, 5]}
    assert list(values(content, sheet="Lookups")) == ["code", "size"]


@pytest.mark.parametrize("save", [as_text, workbook])
@pytest.mark.parametrize(
    ("header", "names"),
    [
        (
            [
                ["id", "Q1", "Q2", "Q3", "y"],
                ["Number", "Do you cycle?", "Your rank?", "Your age?", "Would you return?"],
                [json.dumps({"ImportId": f"QID{n}"}) for n in range(5)],
            ],
            ["id", "Q1", "Q2", "Q3", "y"],
        ),
        (
            [["id", "Cycle?", "Rank", None, "y"], [None, "Response", "North", "South", "Response"]],
            ["id", "Cycle?", "Rank North", "Rank South", "y"],
        ),
    ],
)
def test_a_header_of_several_rows_is_no_data(save, header, names):
    content = save(header + ANSWERS)
    assert values(content) == dict(zip(names, map(list, zip(*ANSWERS, strict=True)), strict=True))
    assert reading_codes(content) == {"skipped_lines"}


def test_a_header_that_is_merged_across_and_down():
    def change(sheet):
        for cells in ("A1:A2", "B1:B2", "C1:D1", "E1:E2"):
            sheet.merge_cells(cells)

    header = [["id", "Cycle?", "Rank", None, "y"], [None, None, "North", "South", None]]
    columns = values(workbook(header + ANSWERS, change))
    assert list(columns) == ["id", "Cycle?", "Rank North", "Rank South", "y"]
    assert columns["id"] == list(range(len(ANSWERS)))


def test_a_header_one_name_short_has_row_names_before_it():
    content = '"mass"\t"y"\n"Fiat"\t1.5\t"a"\n"Ford"\t2\t"b"\n"Audi"\t3\t"a"\n'
    assert values(content)["mass"] == [1.5, 2, 3]
    with read(content) as table:
        assert profile(table.names[0], table.cells(table.names[0])).column.kind == "ignored"


def test_an_archive_of_one_table_is_read_within_the_limit():
    table = as_csv(mixed(30))
    extras = {"__MACOSX/._table.csv": b"\0\5", ".DS_Store": b"\0"}
    assert values(zipped({"table.csv": table} | extras)) == values(table)
    assert values(zipped({"a/b.xlsx": workbook([["n", "m"], [1, 2]])})) == {"n": [1], "m": [2]}
    with pytest.raises(InvalidInput, match=r"one\.csv.*two\.csv"):
        read(zipped({"one.csv": table, "two.csv": table}))
    with pytest.raises(TooLarge):
        read(zipped({"table.csv": table * 2000}), Settings(max_upload_mb=1))


def test_an_old_workbook_may_hold_an_archive():
    content = (ROOT / "tests/data/readers/small.xls").read_bytes()
    with_theme = content + zipped({"theme/theme1.xml": "<theme/>"})
    assert zipfile.is_zipfile(io.BytesIO(with_theme))
    assert values(with_theme) == {"n": [1.5, 2], "k": ["a", "b"]}


@pytest.mark.parametrize("serial", [-1e18, 1e18])
def test_an_impossible_date_is_missing_with_a_warning(serial):
    def change(sheet):
        sheet["A3"].number_format = "yyyy-mm-dd"

    day = datetime(2024, 1, 5)
    content = workbook(
        [["day", "n"], [day, 1], [serial, 2], *[[day + timedelta(n), n] for n in range(9)]], change
    )
    with read(content) as table:
        described = profile("day", table.cells("day"))
    assert (described.column.kind, described.column.missing) == ("datetime", 1)
    assert [warning.count for warning in table.warnings + described.warnings] == [1]


def test_a_table_in_an_archive_may_be_named_like_a_licence():
    with read(zipped({"licenses.csv": "a,b\n1,2\n", "LICENSE.txt": "Free"})) as table:
        assert table.names == ["a", "b"]


def test_stray_quotes_in_a_tsv_swallow_no_rows():
    lines = ["size\ty", '"big\t1', "small\t2", 'about 5"\t3', '"two\nlines"\t4']
    with read("\n".join(lines), delimiter="tab") as table:
        sizes = table.cells("size").distinct.to_pylist()
    assert sizes == ['"big', "small", 'about 5"', "two\nlines"]


def test_a_period_is_its_first_day():
    months = pd.PeriodIndex(["2023-01", None, "2023-06"], freq="M")
    with read(pd.DataFrame({"month": months, "y": 1}).to_parquet()) as table:
        days = table.cells("month").days[table.cells("month").index]
    assert pd.to_datetime(days, unit="D").to_period("M").equals(months)
