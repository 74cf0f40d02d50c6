"""A model reads new rows as it read its table, or warns."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.profiling import profile
from foldstack.data.columns.table_encoding import encode_table
from foldstack.errors import InvalidInput
from foldstack.schemas.models import ColumnReading
from tests.support.samples import (
    QUICK,
    as_csv,
    as_rows,
    mixed,
    read,
    restack,
    reviews,
    train,
    warned,
)
from tests.support.server import as_file, codes

NAN = np.nan
DAYS = [f"2023-{month:02}-15" for month in range(1, 13)]
JUNE_15 = (pd.Timestamp("2023-06-15") - pd.Timestamp(0)).days
BORN = [f"15-Oct-{year % 100:02}" for year in range(1940, 2001)]


def column_of(cells, name="n"):
    return as_csv(pd.DataFrame({name: cells, "other": "a"}))


def encoder_of(content, **options):
    with read(content, **{"header_row": 1} | options) as table:
        return Encoder([profile(table.names[0], table.cells(table.names[0])).column])


def from_file(encoder, content):
    with read(content, header_row=1) as table:
        table, (matrix, _), warnings = encode_table(encoder, table)
    return matrix[:, 0], {warning.code for warning in [*table.warnings, *warnings]}


def from_rows(encoder, cells, name="n"):
    (matrix, _), warnings = encoder.encode([{name: cell} for cell in cells], strict=False)
    return matrix[:, 0], {warning.code for warning in warnings}


@pytest.mark.parametrize(
    ("training", "options", "cells", "expected", "warnings"),
    [
        ([1, 2, -999], {"missing_values": ["-999"]}, [-999, "-999", 2], [NAN, NAN, 2], set()),
        ([1.5, -999.0], {"missing_values": ["-999"]}, [-999.0, "-999.0", 2], [NAN, NAN, 2], set()),
        ([1, 2], {"missing_values": ["-999.0"]}, [-999, -9990], [NAN, -9990], set()),
        (["a", "b", "n/k"], {"missing_values": ["n/k"]}, ["n/k", "b"], [NAN, 1], set()),
        (["45.000,00", "1.200,50"], {}, ["45.000"], [45_000], {"read_as_in_training"}),
        (["45.000,00", "1.200,50"], {}, ["2,500", "7"], [2.5, 7], set()),
        (["45,000.00", "1,200.50"], {}, ["2,500"], [2500], set()),
        (["25/12/2023", "13/06/2023"], {}, ["01/06/2023"], [JUNE_15 - 14], set()),
        (["12/25/2023", "06/13/2023"], {}, ["06/01/2023"], [JUNE_15 - 14], set()),
        (BORN, {}, ["1955-10-15", "15-Oct-55"], [-5192, -5192], set()),
        ([0, 1, 1], {}, [True, False, "TRUE", "no"], [1, 0, 1, 0], set()),
        ([True, False], {}, [1, 0, "yes"], [1, 0, 1], set()),
        ([0, 1, 2], {}, [True], [NAN], {"not_a_number"}),
        (DAYS, {}, [JUNE_15 * 86_400_000, JUNE_15 * 86_400], [JUNE_15] * 2, set()),
        (DAYS, {}, [45_092, 20_230_615], [JUNE_15] * 2, set()),
        (DAYS, {}, [7], [NAN], {"not_a_datetime"}),
        (["basic", "plus"], {}, ["PLUS", "\uff42\uff41\uff53\uff49\uff43"], [1, 0], set()),
        (["basic", "Basic", "plus"], {}, ["BASIC"], [-1], {"unseen_category"}),
        (["02134", "10001"], {}, [2134, 10001], [0, 1], {"leading_zeros"}),
        (["02134", "002134"], {}, [2134], [-1], {"unseen_category"}),
        ([f"{n} kg" for n in range(9)], {}, ["12 kg", "3KG", 4], [12, 3, 4], set()),
        ([f"{n} kg" for n in range(9)], {}, ["12 lb"], [NAN], {"not_a_number"}),
        ([f"{n} kg" for n in range(9)], {}, ["$12"], [NAN], {"not_a_number"}),
        (["$5", "$7"], {}, ["$6", 8], [6, 8], set()),
        (["$5", "$7"], {}, ["¥600"], [NAN], {"not_a_number"}),
        (["26:30:00", "1:00:10"], {}, ["01:30"], [90], {"short_clock"}),
        (["26:30", "45:10"], {}, ["01:30"], [90], set()),
        (DAYS, {}, ["2023:06:15 00:00:00", "2023-06-15-00.00.00.000000"], [JUNE_15] * 2, set()),
        ([f"{n} min" for n in range(9)], {}, ["2 h", "5 min"], [NAN, 5], {"not_a_number"}),
    ],
)
def test_rows_and_files_are_read_as_in_training(training, options, cells, expected, warnings):
    encoder = encoder_of(column_of(training * 2), **options)
    as_written = pd.Series(cells, dtype=object)
    for values, said in (from_rows(encoder, cells), from_file(encoder, column_of(as_written))):
        np.testing.assert_array_equal(values, expected)
        assert said == warnings


def test_years_of_two_digits_are_announced_with_their_century():
    with read(column_of(BORN), header_row=1) as table:
        (warning,) = profile("n", table.cells("n")).warnings
    assert "1940 to 2000" in warning.message


def test_a_typed_duration_means_the_same_in_any_unit():
    def parquet(unit):
        took = pa.array([90, 3600, 5], pa.duration("s")).cast(pa.duration(unit))
        pq.write_table(pa.table({"took": took}), file := io.BytesIO())
        return file.getvalue()

    encoder = encoder_of(parquet("ns"))
    for unit in ("ns", "us", "ms", "s"):
        assert from_file(encoder, parquet(unit))[0].tolist() == [90, 3600, 5]
    assert from_rows(encoder, ["PT1M30S", "0 days 01:00:00"], "took")[0].tolist() == [90, 3600]


def test_a_retyped_header_is_matched_where_only_one_fits():
    encoder = encoder_of(column_of([1, 2], "monthly_fee"))
    for name in ("Monthly Fee", "MonthlyFee", "monthly-fee"):
        assert from_file(encoder, column_of([5], name))[0] == [5]
        assert from_rows(encoder, [5], name)[0] == [5]
    with pytest.raises(InvalidInput, match="lacks"):
        from_file(encoder, "Monthly Fee,monthly-fee\n1,2\n")


def test_a_column_that_was_always_filled_is_not_empty_in_silence():
    empty = column_of([None, None])
    assert from_file(encoder_of(column_of([1, 2])), empty)[1] == {"empty_column"}
    assert from_file(encoder_of(column_of([1, 2, None])), empty)[1] == set()


@pytest.mark.parametrize(
    ("training", "cell"), [([0, 1], True), (DAYS, 45_092), (DAYS, "15Jun2023"), (["a", "b"], "B")]
)
def test_a_column_of_format_1_reads_no_more_than_it_did(training, cell):
    (kind,) = encoder_of(column_of(training)).kinds
    old = Encoder([kind.column.model_copy(update={"reading": ColumnReading(exact=True)})])
    for values, said in (from_rows(old, [cell]), from_file(old, column_of([cell]))):
        assert said and not values[0] >= 0


def test_every_route_remembers(server):
    frame = mixed(200)[["a", "gappy", "y"]]
    marked = frame.fillna(-999)
    dataset = server.upload(marked, missing_values="-999")
    request = {"dataset_id": dataset["id"], "target": "y", "name": "marked", "recipe": QUICK}
    server.model_of(server.post("/train", json=request))
    server.import_model(server.export_model("marked"), name="marked-copy")
    expected = server.probabilities("marked", as_rows(frame))

    assert server.probabilities("marked", as_rows(marked)) == expected
    assert server.probabilities("marked-copy", as_rows(marked)) == expected
    reply = server.post("/predict/file", files=as_file(marked), data={"model": "marked"})
    scored = pd.read_csv(io.BytesIO(reply.content)).filter(like="probability_")
    np.testing.assert_allclose(scored, expected, atol=1e-6)
    tensors = [
        {"name": name, "datatype": "FP64", "shape": [len(marked)], "data": marked[name].tolist()}
        for name in ("a", "gappy")
    ]
    outputs = server.post("/v2/models/marked/infer", json={"inputs": tensors}).json()["outputs"]
    (chances,) = (each["data"] for each in outputs if each["name"] == "predict_proba")
    np.testing.assert_allclose(chances, np.ravel(expected), atol=1e-6)
    reports = [server.evaluate(table, "marked") for table in (frame, marked)]
    assert reports[0]["entries"][0]["metrics"] == reports[1]["entries"][0]["metrics"]


def test_an_object_is_columns_in_files_and_in_rows(server):
    ages = np.random.default_rng(0).integers(18, 80, 200).tolist()
    rows = [{"customer": {"age": n, "home": {"town": "ab"[n % 2]}}, "y": n > 50} for n in ages]
    model = server.train(json.dumps(rows).encode(), name="nested", recipe=QUICK)
    assert list(model["example_row"]) == ["customer.age", "customer.home.town"]
    flat = [{"customer.age": n, "customer.home.town": "ab"[n % 2]} for n in ages]
    reply = server.predict("nested", rows, strict=True)
    assert reply == server.predict("nested", flat)
    assert [each["label"] for each in reply["predictions"]] == [str(n > 50).lower() for n in ages]

    retyped = server.predict("nested", [{"customer": {"Age": ages[0], "home": {"town": "a"}}}])
    as_text = server.predict(
        "nested", [{"customer": json.dumps({"age": ages[0], "home.town": "a"})}]
    )
    assert retyped == as_text == server.predict("nested", [flat[0] | {"customer.home.town": "a"}])
    assert codes(server.predict("nested", [{"customer": "{broken", "customer.age": 1}])) == {
        "absent_key",
        "outside_range",
    }


def test_a_refit_reads_the_added_rows_as_the_model_does():
    def table(count, seed):
        random, frame = np.random.default_rng(seed), mixed(count, seed=seed)
        return frame[["a", "colour", "y"]].assign(
            zip=random.choice(["02134", "10001"], count),
            member=random.integers(0, 2, count),
            day=pd.to_datetime(random.choice(DAYS, count)),
            mass=[f"{n} kg" for n in random.integers(1, 90, count)],
            score=random.choice([-999, 1.5, 2.5], count),
        )

    model, added = train(table(150, 0), missing_values=["-999"]), table(300, 1)
    clean = added.assign(score=added.score.replace(-999, NAN), mass=None)
    retyped = added.assign(
        colour=added.colour.str.upper(),
        zip=added.zip.astype(int),
        member=added.member == 1,
        day=(added.day - pd.Timestamp(0)).dt.total_seconds(),
        mass=added.mass.str.replace("kg", "lb"),
    )
    expected, got = (restack(model, each, refit=True) for each in (clean, retyped))
    assert got.info.columns == expected.info.columns
    assert got.predict(clean).equals(expected.predict(clean))
    assert "'kg'" in warned(got)["not_a_number"].message


def test_a_text_is_needed_like_any_column(server):
    frame = reviews(200)
    server.train(frame, name="textless", recipe=QUICK)
    reply = server.post("/predict/file", files=as_file(frame[["x"]]), data={"model": "textless"})
    assert reply.status_code == 422 and "lacks columns that the model needs: 'review'" in reply.text
    request = {"model": "textless", "rows": [{"x": 1}]}
    assert codes(server.post("/predict", json=request).json()) == {"absent_key"}
    assert server.post("/predict", json=request | {"strict": True}).status_code == 422
