import csv
import gzip
import io
import json
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.profiling import profile
from foldstack.data.columns.table_encoding import encode_table
from foldstack.errors import FoldstackError, InvalidInput
from tests.support.reading import reading_codes, values
from tests.support.samples import as_csv, as_rows, mixed, read

WORDS = st.text(st.sampled_from("abcXYZ éü,;|\t\"'\n"), max_size=8).map(lambda text: f"w{text}w")
RECORDS = st.lists(
    st.tuples(
        st.integers(-(10**7), 10**7).map(lambda cents: cents / 100),
        WORDS,
        st.none() | st.integers(0, 999),
        st.dates(date(1950, 1, 1), date(2050, 1, 1)),
    ),
    max_size=12,
)


@settings(max_examples=150)
@given(
    RECORDS,
    st.sampled_from(",;\t|"),
    st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0"), (".", "'")]),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.lists(st.booleans(), min_size=3, max_size=3),
)
def test_a_table_written_in_any_dialect_reads_back(
    records, delimiter, marks, date_format, line_end, quoting, encoding, flags
):
    titled, padded, packed = flags
    records = [(1234.5, "first", 7, date(2024, 3, 25)), *records]
    text = io.StringIO(newline="")
    writer = csv.writer(text, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    writer.writerows([["Export"], []] if titled else [])
    writer.writerow([f" {name} " if padded else name for name in ("sum", "note", "count", "day")])
    for amount, note, count, day in records:
        spelt = f"{amount:,.2f}".translate({ord("."): marks[0], ord(","): marks[1]})
        if "\n" in note:  # The csv module quotes only the line end that it writes itself.
            quoted = csv.writer(
                text, delimiter=delimiter, lineterminator=line_end, quoting=csv.QUOTE_ALL
            )
            quoted.writerow([spelt, note, count, day.strftime(date_format)])
        else:
            writer.writerow([spelt, note, count, day.strftime(date_format)])
    content = text.getvalue().encode(encoding)

    with read(gzip.compress(content) if packed else content) as table:
        assert table.names == ["sum", "note", "count", "day"]
        sums, notes, counts, days = map(table.cells, table.names)
    amount, note, count, day = zip(*records, strict=True)
    assert tuple(sums.numbers[sums.index]) == amount
    assert tuple(notes.keys[at] for at in notes.index) == note
    np.testing.assert_array_equal(counts.numbers[counts.index], np.array(count, float))
    assert days.days[days.index].tolist() == [(each - date(1970, 1, 1)).days for each in day]


@settings(max_examples=300)
@given(
    st.sampled_from(
        [b"", b"PK\x03\x04", b"PAR1\x15", b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"[{", b"@relation x\n"]
    ),
    st.binary(max_size=60) | st.text('ab1,.;"\n \x00/-', max_size=60).map(str.encode),
)
def test_any_bytes_give_a_table_or_a_clear_error(magic, rest):
    try:
        with read(magic + rest) as table:
            assert all(len(table.cells(name).index) == table.row_count for name in table.names)
    except FoldstackError as error:
        assert str(error)


def test_every_format_and_json_rows_encode_alike():
    frame = mixed(60).assign(flag=[True, False] * 30, day=pd.date_range("2024-01-01", periods=60))
    workbook = io.BytesIO()
    with pd.ExcelWriter(workbook) as writer:
        pd.DataFrame({"Notes": ["Read me"]}).to_excel(writer, sheet_name="About", index=False)
        frame.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
    rows = as_rows(frame.assign(day=frame.day.astype(str)))
    with read(as_csv(frame)) as table:
        encoder = Encoder(profile(name, table.cells(name)).column for name in table.names)
    (expected, _), _ = encoder.encode(rows, strict=True)
    for content in (
        as_csv(frame),
        workbook.getvalue(),
        frame.to_parquet(),
        json.dumps(rows, indent=1),
        json.dumps({"count": 60, "data": rows}),
        "\n".join(map(json.dumps, rows)),
    ):
        with read(content) as table:
            assert len(table.names) == frame.shape[1]
            np.testing.assert_array_equal(encode_table(encoder, table)[1].matrix, expected)


MONTHS = ["2025-11-01", "2025-12-01", "2026-01-01"]


@pytest.mark.parametrize(
    ("content", "options", "expected", "warnings"),
    [
        ('n,k\n"1,234",a\n"2,500",b\n', {}, [1234, 2500], {"ambiguous_number"}),
        ('n,k\n"1,234",a\n"2,500",b\n', {"decimal": ","}, [1.234, 2.5], set()),
        ('n,k\n"1,234",a\n"2,500",b\n', {"thousands": ","}, [1234, 2500], set()),
        ("n;k\n1,234;a\n2,500;b\n", {}, [1.234, 2.5], {"ambiguous_number"}),
        ("n;k\n1.234;a\n2.500;b\n", {}, [1.234, 2.5], {"ambiguous_number"}),
        ("n;k\n1.234;0,5\n2.500;1,5\n", {}, [1234, 2500], set()),
        ("n,k\n1.234,a\n2.500,b\n", {}, [1.234, 2.5], set()),
        ("n,k\n-999,a\n2,b\n", {"missing_values": ["-999"]}, [None, 2], set()),
        ("n,k\n03/04/2025,a\n", {}, ["2025-03-04"], {"ambiguous_date"}),
        ("n,k\n03/04/2025,a\n", {"date_order": "dmy"}, ["2025-04-03"], set()),
        ("n,k\n01/11/2025,a\n01/12/2025,a\n01/01/2026,a\n", {}, MONTHS, {"ambiguous_date"}),
        ("n;k\n11/1/25;a\n12/1/25;a\n1/1/26;a\n", {}, MONTHS, {"ambiguous_date"}),
        ("n,k\n01/11/2025,a\n01/12/2025,a\n", {}, ["2025-01-11", "2025-01-12"], {"ambiguous_date"}),
        ("n,k\n03/04/2025,13/04/2025\n", {}, ["2025-04-03"], set()),
        ("n,k\n01/01/2025,a\n", {}, ["01/01/2025"], set()),
        ('[{"n": "1.234,5"}, {"n": "1.406"}]', {}, [1234.5, 1406], set()),
        ('[{"n": "1,5"}, {"n": 1.406}]', {}, [1.5, 1.406], set()),
        ("n,m\n-,cm\n1,2\n3,4\n5,6\n", {}, [1, 3, 5], {"skipped_lines"}),
        ('n,k\n"$1,234.50",a\n-$2,b\n$-3.25,c\n', {}, [1234.5, -2, -3.25], set()),
        ("n;k\n1.234,50\u00a0€;a\n-2,00 €;b\n", {}, [1234.5, -2], set()),
        ('n,k\n"$1,234",a\n"$2,500",b\n', {}, [1234, 2500], {"ambiguous_number"}),
        ('n,k\n"($1,234.50)",a\n $(2.00),b\n(3),c\n4,d\n', {}, [-1234.5, -2, -3, 4], set()),
        ("n;k\n(1.234,50 €);a\n2,00 €;b\n", {}, [-1234.5, 2], set()),
        ("n;k\n(0,10);a\n(10,20);b\n", {"header_row": 1}, ["(0,10)", "(10,20)"], set()),
        ('n,k\n"(1,828)",a\n', {"thousands": ","}, [-1828], set()),
        ('n,k\n" $(1,828.18)",a\n $-   ,b\n $7.50 ,c\n', {}, [-1828.18, 0, 7.5], set()),
        ("n;k\n403 €;a\n1.348 €;b\n", {}, [403, 1348], {"ambiguous_number"}),
        ("n,k\n1.395 €,6.37\n809 €,2\n", {}, [1.395, 809], {"ambiguous_number"}),
        ("n,k\n1.395 €,6.37\n809 €,2\n", {"thousands": "."}, [1395, 809], set()),
        ("n,k\n$5,a\n£7,b\n", {}, [5, 7], {"mixed_currencies"}),
        ("n,k\n12.3%,a\n-7%,b\n", {}, [0.123, -0.07], {"percentages"}),
        ("n;k\n12,3 %;a\n7 %;b\n", {}, [0.123, 0.07], {"percentages"}),
        ("n,k\n$5%,a\n-$-5,b\n5% off,c\n", {}, ["$5%", "-$-5", "5% off"], set()),
        ("sep=;\nn;k\n1;a,b\n", {}, [1], set()),
        ("n,m\nkg,cm\n1,2\n3,4\n5,6\n", {}, [1, 3, 5], {"skipped_lines"}),
        ("k,n\na,1\nb,2\nTotal,3\n", {}, [1, 2], {"skipped_lines"}),
        ("k,n\na,1\nb,2\nTotal,3\n", {"header_row": 1}, [1, 2, 3], set()),
        ("0,1,2,n\n5,7,1,1\n4,4,2,0\n", {}, [1, 0], set()),
    ],
)
def test_a_guess_is_made_stated_and_overridable(content, options, expected, warnings):
    assert values(content, **options)["n"] == expected
    assert reading_codes(content, **options) == warnings


def test_a_formatted_amount_is_the_same_in_a_workbook_its_export_and_json():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [("fee", "share"), (19.9, 0.123), (-5, 0.5)]:
        book.active.append(row)
    book.save(file)
    with read(file.getvalue()) as table:
        encoder = Encoder(profile(name, table.cells(name)).column for name in table.names)
    rows = [{"fee": "$19.90", "share": "12.3%"}, {"fee": "-$5.00", "share": "50.0%"}]
    with read(as_csv(pd.DataFrame(rows))) as table:
        assert encode_table(encoder, table)[1].matrix.tolist() == [[19.9, 0.123], [-5, 0.5]]
    assert encoder.encode(rows, strict=True)[0].matrix.tolist() == [[19.9, 0.123], [-5, 0.5]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["basic", "BASIC", "plus"], {"lookalike_values"}),
        (["basic", "basic.", "plus"], {"lookalike_values"}),
        (["ab", "\uff41\uff42", "cd"], {"lookalike_values"}),
        ([f"{n % 20} kg" for n in range(60)], set()),
        ([f"{n}.5kg" for n in range(60)], set()),
        ([f"{n % 20} {('kg', 'lb')[n % 2]}" for n in range(60)], {"numbers_with_unit"}),
        ([f"{n % 10}{'ABC'[n % 3]}" for n in range(60)], set()),
    ],
)
def test_text_that_may_not_be_what_it_seems_draws_a_warning(cells, expected):
    with read(as_csv(pd.DataFrame({"x": cells, "n": 1})), header_row=1) as table:
        assert {warning.code for warning in profile("x", table.cells("x")).warnings} == expected


def test_a_model_does_not_read_a_column_that_could_mean_two_things():
    with read("n,k\n1.5,a\n2,b\n") as table:
        encoder = Encoder([profile("n", table.cells("n")).column])
    with read('n,k\n"1,234",a\n') as table, pytest.raises(InvalidInput, match="Set `decimal`"):
        encode_table(encoder, table)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 has 3 fields where 2"),
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "Line 4 has 2 fields where 3"),
        ('a,b\n1,"open\n2,x\n', "begins on line 2"),
        ("1.5,red\n2.5,blue\n3.1,red\n", "Set `header_row` to 0"),
        ("red,yes\nblue,no\nred,yes\nred,no\nblue,yes\n", "no header row"),
        ('[{"a": 1},]', "not valid JSON"),
        ('{"a": 1}\n{"a": \n', "Line 2 is not valid JSON"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0)[:-4], "cut short"),
    ],
)
def test_what_cannot_be_read_safely_is_refused_with_the_cause(content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(content)


def test_windows_text_and_dirty_cells():
    lines = [f"Zürich Süd,{n}.5" for n in range(40)] + ["Genève,1.99.", "Genève,#NAME?", "Köln,?"]
    with read("\r\n".join(["Städte,Größe °C", *lines]).encode("cp1252")) as table:
        described = profile("Größe °C", table.cells("Größe °C"))
    assert (described.column.kind, described.warnings[0].count) == ("number", 3)


@pytest.mark.parametrize(
    ("encoding", "sign", "cities"),
    [
        ("cp1252", " €", ["München", "Köln"]),
        ("cp1252", "£", ["Leeds", "York"]),
        ("cp1252", " €", ["A Coruña", "Genève"]),
        ("cp1251", "", ["Москва", "Казань"]),
        ("cp932", "", ["名古屋", "大阪"]),
    ],
)
def test_a_windows_export_is_not_taken_for_another_alphabet(encoding, sign, cities):
    lines = [f"{7 * n},{n % 90 + 10}{sign};{cities[n % 2]}" for n in range(300)]
    columns = values("\r\n".join(["Price;City", *lines]).encode(encoding))
    assert (columns["Price"][:2], columns["City"][:2]) == ([0.1, 7.11], cities)


def test_a_code_page_is_named_as_a_guess():
    content = ("n,city\n" + "1,Łódź\n2,Gdańsk\n3,Poznań\n" * 20).encode("cp1250")
    assert (reading_codes(content), reading_codes(content, encoding="cp1250")) == (
        {"guessed_encoding"},
        set(),
    )
    assert values(content, encoding="cp1250")["city"][0] == "Łódź"


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("$2,500.00", 2500),
        ("1.234.567,5 €", 1234567.5),
        ("(1,200.50)", -1200.5),
        ("2,500", np.nan),
        ("1,234,5", np.nan),
        ("12,34.5", np.nan),
    ],
)
def test_json_takes_a_grouped_number_that_reads_one_way_only(cell, expected):
    with read("n,k\n1.5,a\n2,b\n") as table:
        encoder = Encoder([profile("n", table.cells("n")).column])
    (matrix, _), warnings = encoder.encode([{"n": cell}], strict=False)
    np.testing.assert_equal((matrix[0, 0], bool(warnings)), (expected, np.isnan(expected)))


def test_a_bare_twelve_is_not_taken_for_1200_percent():
    with read("off,k\n5%,a\n40%,b\n") as table:
        encoder = Encoder([profile("off", table.cells("off")).column])
    cells = ["12%", 0.12, "120%", 12]
    with read(as_csv(pd.DataFrame({"off": cells, "k": "a"})), header_row=1) as table:
        from_file = encode_table(encoder, table)[1:]
    for (matrix, _), warnings in (
        from_file,
        encoder.encode([{"off": cell} for cell in cells], False),
    ):
        np.testing.assert_array_equal(matrix[:, 0], [0.12, 0.12, 1.2, np.nan])
        assert [(each.code, each.count) for each in warnings] == [("not_a_percentage", 1)]


def test_an_error_cell_in_a_workbook_is_missing_with_a_warning():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [("n", "k"), (1.5, "a"), ("#DIV/0!", "b"), (2.5, "c")]:
        book.active.append(row)
    book.save(file)
    assert values(file.getvalue())["n"] == [1.5, None, 2.5]
    assert reading_codes(file.getvalue()) == {"error_cells"}


def test_real_messy_files_give_the_rows_and_classes_of_their_manifest(data_dir):
    entries = json.loads((data_dir / "messy" / "manifest.json").read_text())
    assert entries
    for entry in entries:
        content, options = (data_dir / "messy" / entry["file"]).read_bytes(), {}
        if "no_header" in entry["name"]:
            with pytest.raises(InvalidInput, match="no header row"):
                read(content)
            options, entry["target"] = {"header_row": 0}, f"column_{entry['columns']}"
        with read(content, **options) as table:
            assert (table.row_count, len(table.names)) == (entry["rows"], entry["columns"])
            assert table.cells(entry["target"]).tally() == entry["class_counts"]
