"""Columns that are easy to misread or to drop, from the table to the answers."""

import io
from datetime import datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import r2_score

from foldstack.data.columns.profiling import profile
from foldstack.errors import UnreadableFile
from foldstack.sklearn import FoldstackClassifier, FoldstackRegressor
from tests.support.reading import values
from tests.support.samples import as_csv, as_rows, kinds, member, read, restack, train

TREES = {"members": [member("lightgbm", n_estimators=60, min_child_samples=5)], "folds": 2}
LINE = {"members": [member("ridge")], "folds": 2}
WORDS = {"members": [member("tuned_logistic")], "folds": 2}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def kind_in(content, name="x"):
    with read(content) as table:
        return profile(name, table.cells(name)).column


def parquet(table, **options):
    pq.write_table(pa.table(table), file := io.BytesIO(), **options)
    return file.getvalue()


def encoded(model, cells, name="x"):
    """The first input of each cell as a JSON row, and the warnings' codes."""
    (matrix, _), warnings = model._predictor.encoder.encode([{name: c} for c in cells], False)
    return matrix[:, 0], {warning.code for warning in warnings}


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York"])
@pytest.mark.parametrize("as_text", [False, True])
def test_the_hour_is_the_one_that_is_written_with_a_zone_or_without(zone, as_text, random):
    naive = pd.Series(pd.Timestamp("2024-04-01") + pd.to_timedelta(random.random(400) * 90, "D"))
    naive = naive.dt.round("s")
    zoned, y = naive.dt.tz_localize(zone), np.sin(naive.dt.hour / 24 * 2 * np.pi)
    forms = [naive.astype(str), zoned.astype(str)] if as_text else [naive, zoned]
    for learnt, asked in (forms, forms[::-1]):
        model = train(pd.DataFrame({"x": learnt, "y": y}), recipe=TREES, validation="random")
        answers = model.predict(pd.DataFrame({"x": asked}))
        assert r2_score(y, answers.value) > 0.95 and not answers.warnings.any()
        assert answers.equals(model.predict(pd.DataFrame({"x": learnt})))
    assert encoded(model, ["2024-05-01T10:00:00Z"])[1] == {"utc_time"}


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("timestamp", lambda at: int(at.timestamp())),
        ("createdAt", lambda at: int(at.timestamp() * 1e3)),
        ("event_time", lambda at: at.value),
        ("paid_at", lambda at: (at - pd.Timestamp("1899-12-30")).days),
        ("order_date", lambda at: int(at.strftime("%Y%m%d"))),
    ],
)
def test_numbers_that_are_named_and_sized_like_dates_are_dates(name, written):
    days = pd.date_range("2023-01-01", periods=200)
    frame = pd.DataFrame({name: [*map(written, days[:-1]), 0], "y": days.day_of_week > 4})
    model = train(frame, recipe=TREES, validation="random")
    assert kinds(model) == {name: "datetime"}
    weekend = [written(pd.Timestamp("2023-03-04")), "2023-03-04"]
    assert encoded(model, weekend, name)[0].tolist() == [19420, 19420]
    assert kind_in(as_csv(frame.rename(columns={name: "revenue"})), "revenue").kind == "number"


@pytest.mark.parametrize("form", ["{shop} {n} {d}/03", "{shop}*{n}", "https://{shop}.example/{n}"])
def test_codes_that_tell_something_are_text_and_others_are_ignored(form, random):
    shops = random.choice(["GROCO", "FUELX", "CINEM", "PHARM"], 500)
    cells = [form.format(shop=s, n=random.integers(1e6), d=random.integers(1, 29)) for s in shops]
    tokens = [random.bytes(8).hex() for _ in shops]
    frame = pd.DataFrame({"x": cells, "token": tokens, "z": random.random(500), "y": shops < "G"})
    model = train(frame[:400], recipe=WORDS)
    assert kinds(model) == {"x": "text", "token": "ignored", "z": "number"}
    assert (model.predict(frame[400:]).label == frame.y[400:]).all()
    assert [each.column for each in model.info.warnings if each.code == "ignored_column"] == [
        "token"
    ]


@pytest.mark.parametrize("name", ["day", "x", "order_id"])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_column_that_counts_up_is_kept_if_it_tells_something(name, is_shuffled, random):
    frame = pd.DataFrame({name: range(200), "z": random.random(200)})
    frame["y"] = 2 * frame[name] + random.normal(0, 8, 200)
    frame = frame.sample(frac=1, random_state=0) if is_shuffled else frame
    assert r2_score(frame.y, train(frame, recipe=LINE).predict(frame).value) > 0.98


@pytest.mark.parametrize("name", ["Id", "specimen", "Unnamed: 0"])
def test_a_row_number_that_tells_only_how_the_file_is_sorted_is_ignored(name, random):
    frame = pd.DataFrame({name: range(1, 151), "y": np.repeat(["b", "c", "a"], 50)})
    frame["code"], frame["z"] = [f"S-{n:04}" for n in range(150)], random.random(150)
    model = train(frame, recipe=WORDS)
    assert kinds(model) == {name: "ignored", "code": "ignored", "z": "number"}


@pytest.mark.parametrize(
    "written", [list, np.float32, str, lambda v: str(v.tolist()), lambda v: ";".join(map(str, v))]
)
def test_equally_many_numbers_in_each_cell_are_so_many_features(written, random):
    vectors = random.normal(size=(200, 8)).round(3)
    frame = pd.DataFrame({"x": list(map(written, vectors)), "y": vectors @ np.arange(8)})
    model = train(frame, recipe=LINE)
    assert kinds(model) == {"x": "vector"}
    assert r2_score(frame.y, model.predict(frame).value) > 0.98
    (matrix, _), warnings = model._predictor.encoder.encode(
        [{"x": vectors[0].tolist()}, {"x": [1, 2]}], False
    )
    assert matrix[0].tolist() == vectors[0].tolist() and np.isnan(matrix[1]).all()
    assert [warning.code for warning in warnings] == ["not_a_vector"]


def test_a_blood_pressure_is_two_numbers_and_a_telephone_number_is_none(random):
    pairs = random.integers(100, 999, (100, 2))
    frame = pd.DataFrame({"x": [f"{a}/{b}" for a, b in pairs]})
    frame["phone"] = [f"+41 {a} {b}" for a, b in pairs]
    assert kind_in(as_csv(frame)).reading.size == 2
    assert kind_in(as_csv(frame), "phone").kind != "vector"


@pytest.mark.parametrize(
    "head",
    [
        "<html><head><style>" + "p.note { margin: 0; color: red; }\n" * 120 + "</style></head>",
        "<!-- " + "generated " * 400 + "--><script>if (a < b) {}</script>",
        '<img src="data:image/png;base64,' + "AAAA" * 1000 + '">',
    ],
    ids=["style", "comment", "picture"],
)
def test_the_words_of_a_page_are_read(head, random):
    moods, others = random.choice(["fine", "awful"], 200), random.choice(list("abcdefgh"), (200, 5))
    cells = [
        f"{head}<p>It&nbsp;was <b>{m}</b> {' '.join(o)}</p>"
        for m, o in zip(moods, others, strict=True)
    ]
    frame = pd.DataFrame({"x": cells, "y": moods})
    answers = train(frame[:150], recipe=WORDS).predict(frame[150:])
    assert (answers.label == frame.y[150:]).all() and not answers.warnings.any()


def test_a_text_in_another_language_draws_a_warning(random):
    words = ["the", "food", "was", "good", "bad", "service", "very", "slow", "and", "we", "left"]
    cells = [" ".join(random.choice(words, 8)) for _ in range(200)]
    model = train(pd.DataFrame({"x": cells, "y": ["good" in c for c in cells]}), recipe=WORDS)
    asked = ["Очень вкусно", "服务很好", "Das Essen ist sehr lecker", "The café was superb", "ok"]
    warned = model.predict(pd.DataFrame({"x": asked})).warnings != ""
    assert warned.tolist() == [True, True, True, False, False]


SPANS = ["2024-01-22/2024-01-28", "2024-01-05 20:00-24:00", "2024-01-05 09:00-11:00"]
SPANS += ["2024-01-05T09:00-17:00", "2024-01-05 - 2024-01-09", "25/01/2024 09:00-11:00"]
SPANS += ["Jan 5, 2024 9:00 AM - 5:00 PM"]


@pytest.mark.parametrize("span", SPANS)
def test_a_span_is_no_date(span):
    days = pd.date_range("2024-01-13", periods=100).strftime("%d/%m/%Y")
    with read(as_csv(pd.DataFrame({"x": [*days, span]}))) as table:
        cells = table.cells("x")
        assert np.isnan(cells.days[cells.index]).tolist() == [False] * 100 + [True]


def test_a_span_is_no_time_of_day_and_an_offset_is_none_of_it():
    frame = pd.DataFrame({"x": [f"{hour:02}:00-{hour + 8}:00" for hour in range(4, 12)]})
    assert kind_in(as_csv(frame)).kind == "category"
    frame = pd.DataFrame({"x": [f"{hour:02}:00:00-05:00" for hour in range(4, 12)]})
    assert kind_in(as_csv(frame)).kind == "time_of_day"


@pytest.mark.parametrize("frequency", ["W", "Q-MAR", "Y-JUN", "h"])
def test_a_period_is_its_start_in_a_frame_and_in_its_parquet_file(frequency, tmp_path):
    periods = pd.period_range("1990-01-01", periods=60, freq=frequency)
    frame = pd.DataFrame({"x": periods, "y": np.arange(60) * 1.5})
    frame.to_parquet(tmp_path / "periods.parquet")
    model = train(frame, recipe=TREES)
    expected = model.predict(frame.assign(x=periods.start_time))
    assert model.predict(frame).equals(expected) and expected.value.nunique() > 1
    assert model.predict(tmp_path / "periods.parquet").equals(expected)


def test_the_timestamps_of_spark_do_not_overflow():
    moments = [
        datetime(2024, 1, 2),
        datetime(9999, 12, 31),
        datetime(1, 1, 1),
        datetime(1500, 1, 1),
    ]
    for is_old in (True, False):
        with read(parquet({"x": moments}, use_deprecated_int96_timestamps=is_old)) as table:
            days = table.cells("x").days[table.cells("x").index]
        np.testing.assert_array_equal(days, [19724, np.nan, np.nan, -171664])


def test_typed_numbers_are_not_read_in_the_notation_of_training(tmp_path):
    lines = [f"{1 + n % 9}.{n:03},5;{n % 9}.5" for n in range(100)]
    (tmp_path / "german.csv").write_text("\n".join(["x;y", *lines]))
    model = train(tmp_path / "german.csv", recipe=LINE)
    expected = model.predict(pd.DataFrame({"x": [1.25]})).value[0]
    for type_ in (pa.decimal128(10, 3), pa.decimal256(40, 3), pa.float32()):
        (tmp_path / "new").write_bytes(parquet({"x": pa.array([Decimal("1.250")]).cast(type_)}))
        assert model.predict(tmp_path / "new").value[0] == expected


def test_a_map_has_fields_as_an_object_has():
    type_ = pa.map_(pa.string(), pa.int64())
    maps = pa.array([[("a", 1), ("b", 2)], [("a", 3)], None], type_)
    found = values(parquet({"x": maps, "s": pa.StructArray.from_arrays([maps], ["m"])}))
    assert found["x.a"] == found["s.m.a"] == [1, 3, None] and found["x.b"] == [2, None, None]


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (pa.array([b"caf\xe9", b"tea"]).view(pa.string()), "UTF8"),
        (pa.array([b"caf\xe9", b"tea"]).view(pa.string()).dictionary_encode(), "UTF8"),
        (pa.array([0, 1], pa.timestamp("ms", "Mars/Olympus")), "Mars/Olympus"),
    ],
)
def test_a_parquet_column_that_cannot_be_read_is_refused_with_the_cause(column, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read(parquet({"x": column}))


def test_the_widest_integers_of_polars_are_numbers():
    frame = pl.DataFrame({"x": np.arange(60) % 9, "y": np.arange(60) % 9 * 1.5})
    wide = frame.cast({"x": pl.Int128})
    model = train(wide, recipe=LINE, task="regression")
    assert kinds(model) == {"x": "number"} and model.predict(wide).equals(model.predict(frame))


def workbook(cells, number_format):
    book = openpyxl.Workbook()
    book.active.append(["x", "y"])
    for number, cell in enumerate(cells, 2):
        book.active.append([cell, number])
        book.active.cell(number, 1).number_format = number_format
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("number_format", ["yyyy-mm-dd", "dd/mm/yyyy hh:mm"])
@pytest.mark.parametrize("every", [10, 2])
def test_the_zero_dates_of_a_workbook_are_missing(number_format, every):
    column = kind_in(workbook([45000 + n if n % every else 0 for n in range(100)], number_format))
    assert (column.kind, column.missing) == ("datetime", 100 / every)


@pytest.mark.parametrize("number_format", ["hh:mm", "h:mm:ss AM/PM"])
def test_the_times_of_a_workbook_go_on_past_midnight(number_format, tmp_path):
    hours = 20 + np.arange(100) / 12
    (tmp_path / "shifts.xlsx").write_bytes(workbook(hours / 24, number_format))
    model = train(tmp_path / "shifts.xlsx", recipe=TREES, validation="random")
    assert kinds(model) == {"x": "time_of_day"} and not model.info.columns[0].missing
    shown = [(datetime.min + timedelta(minutes=round(60 * hour))).time() for hour in hours]
    assert shown[-1] == time(4, 15)
    expected = model.predict(pd.DataFrame({"x": list(map(str, shown))}))
    assert model.predict(tmp_path / "shifts.xlsx").equals(expected)


@pytest.mark.parametrize("as_file", [True, False])
def test_dates_that_are_plainly_in_another_order_are_read_so(as_file, tmp_path):
    days = pd.date_range("2023-01-01", periods=360)
    model = train(
        pd.DataFrame({"x": days.strftime("%d/%m/%Y"), "y": days.month * 1.5}), recipe=TREES
    )
    asked = pd.DataFrame({"x": days.strftime("%m/%d/%Y"), "z": 1})
    asked.to_csv(tmp_path / "new.csv", index=False)
    answers = model.predict(tmp_path / "new.csv" if as_file else asked)
    assert answers.equals(model.predict(pd.DataFrame({"x": days})))
    assert encoded(model, asked.x)[1] == {"other_date_order"}
    # Here only another column, or only a late row, shows the order.
    first = days[1:12]
    answers = model.predict(pd.DataFrame({"x": first.strftime("%m/%d/%Y"), "z": "12/25/2023"}))
    assert answers.equals(model.predict(pd.DataFrame({"x": first})))
    minutes = pd.date_range("2023-02-01", "2023-02-14", freq="2min")
    answers = model.predict(pd.DataFrame({"x": minutes.strftime("%m/%d/%Y %H:%M")}))
    assert answers.equals(model.predict(pd.DataFrame({"x": minutes})))


def test_addresses_say_nothing_of_how_numbers_are_written():
    lines = [f"192.168.{100 + n}.{254 - n},2.{n:03}" for n in range(1, 4)]
    assert values("\n".join(["ip,x", *lines]))["x"] == [2.001, 2.002, 2.003]


def test_another_currency_is_missing_as_another_unit_is():
    frame = pd.DataFrame({"x": [f"${n}" for n in range(50)], "y": np.arange(50) * 1.5})
    model = train(frame, recipe=LINE)
    numbers, codes = encoded(model, ["$5", "5", "€5", "5 £", "5%", "€5K"])
    np.testing.assert_array_equal(numbers, [5, 5, np.nan, np.nan, np.nan, np.nan])
    assert codes == {"not_a_number"}
    answers = model.predict(pd.DataFrame({"x": ["€5", None]})).value
    assert answers[0] == answers[1]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$9.0M", "€800K", "$1.2B", "$950"], [9e6, 8e5, 1.2e9, 950]),
        (["169.50", "484.50-", "12.00-", "7"], [169.5, -484.5, -12, 7]),
        (["1.2K", "15k", "3M", "800"], [1200, 15_000, 3e6, 800]),
        (["1,5 Mio. €", "-£2bn", "$1,200K", "$3 million"], [1.5e6, -2e9, 1.2e6, 3e6]),
    ],
)
def test_shortened_numbers_are_numbers(cells, numbers):
    model = train(pd.DataFrame({"x": cells * 10, "y": np.arange(40) * 1.5}), recipe=LINE)
    assert encoded(model, cells)[0].tolist() == numbers


@pytest.mark.parametrize("cells", [["12", "12B", "14", "3B"], ["5m", "12m", "7m", "9m"]])
def test_houses_and_metres_are_not_shortened_numbers(cells):
    assert not kind_in(as_csv(pd.DataFrame({"x": cells * 10, "y": 1}))).reading.magnitudes


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("age", np.arange(18, 70, 2)),
        ("miles", np.arange(1, 81) ** 2 + 90),
        ("x", np.arange(1, 41) ** 2),
    ],
)
def test_a_quantity_stays_a_number_though_its_values_have_effects_of_their_own(
    name, levels, random
):
    at, own = random.integers(len(levels), size=1500), random.normal(0, 3, len(levels))
    frame = pd.DataFrame({name: levels[at], "y": own[at] + random.normal(size=1500)})
    model = train(frame, recipe=LINE)
    assert kinds(model) == {name: "number"}
    assert r2_score(frame.y, model.predict(frame).value) > 0.7
    assert model.predict(pd.DataFrame({name: [levels[5] + 1]}), strict=True).warnings[0] == ""
    again = restack(model, frame.assign(y=frame.y + 0.1))
    assert again.info.columns[0].categories == model.info.columns[0].categories


@pytest.mark.parametrize(
    "head",
    [
        "continuous\tdiscrete\tdiscrete\n\t\tclass",
        "c\td\td\n\t\tclass",
        "c\t1 2\tno yes\n\tmeta\tclass",
        "continuous\tdiscrete\tdiscrete\n\t\t",
    ],
)
def test_the_types_and_roles_of_an_orange_table_are_no_rows(head):
    content = f"x\tcode\ty\n{head}\n" + "1.5\t1\tyes\n2.5\t2\tno\n" * 5
    assert values(content) == {"x": [1.5, 2.5] * 5, "code": [1, 2] * 5, "y": ["yes", "no"] * 5}
    assert kind_in(content, "code").kind == "category"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("empty", ["", '""', " "])
def test_an_empty_line_in_one_column_is_a_row(line_end, empty):
    numbers = [None if n % 7 == 0 else n for n in range(300)]
    lines = ["", "x", *(empty if n is None else str(n) for n in numbers), ""]
    assert values(line_end.join(lines)) == {"x": numbers}


def test_a_line_with_one_unit_is_no_row():
    assert values("x,a,b\n$,,\n" + "1.5,p,q\n2.5,r,s\n" * 3)["x"] == [1.5, 2.5] * 3


def test_an_empty_line_after_each_row_is_none():
    assert values("x\r\r\n" + "".join(f"{n}\r\r\n" for n in range(9))) == {"x": list(range(9))}


@pytest.mark.parametrize("datatype", ["FP32", "FP16"])
def test_short_floats_are_no_drift(server, datatype, random):
    frame = pd.DataFrame(
        {"a": random.integers(0, 4, 400) / 10, "b": random.integers(0, 4, 400) / 3}
    )
    name = f"short-{datatype.lower()}"
    server.train(frame.assign(y=frame.a + frame.b > 0.55), name=name, recipe=WORDS)
    data = frame.to_numpy(f"float{datatype[2:]}").tolist()
    tensor = {"name": "x", "shape": [400, 2], "datatype": datatype, "data": data}
    assert server.post(f"/v2/models/{name}/infer", json={"inputs": [tensor]}).status_code == 200
    assert server.get(f"/models/{name}/monitoring").json()["status"] == "ok"


def test_an_id_is_the_same_as_an_integer_a_double_or_a_decimal(server):
    frame = pd.DataFrame({"x": np.arange(60) % 9, "y": np.arange(60) % 9 > 4})
    server.train(frame, name="numbered", recipe=WORDS)
    ids = np.array([0, 1, 2_000_000, 123_456_789_012, 10**15])
    scored = parquet({"id": ids.astype(float), "x": [1] * 5})
    form = {"model": "numbered", "id_column": "id"}
    assert server.post("/predict/file", files={"file": scored}, data=form).status_code == 200
    for sent in (
        parquet({"id": pa.array(ids).cast(pa.decimal128(38, 10)), "y": [True] * 5}),
        as_csv(pd.DataFrame({"id": ids.astype(float), "y": True})),
        as_csv(pd.DataFrame({"id": ids, "y": True})),
    ):
        assert server.post("/models/numbered/labels", files={"file": sent}).json()["matched"] == 5
    server.predict("numbered", as_rows(frame[:2]), ids=["01", "1.10"])
    reply = server.post("/models/numbered/erase", json={"ids": [0.0, "1.0", 2_000_000, "1.1"]})
    assert reply.json()["erased"] == 3


def test_the_estimators_take_weights_and_names_as_scikit_learn_does(random):
    X = pd.DataFrame({"y ": random.random(80), "Y": random.random(80), "constant": 1})
    y = 3 * X["y "].to_numpy() + X["Y"].to_numpy()
    with pytest.warns(UserWarning, match="'constant' is ignored"):
        plain = FoldstackRegressor(recipe=LINE).fit(X, y)
    assert plain.score(X, y) > 0.98
    X, chosen = X.drop(columns="constant"), np.arange(80) % 4 > 0
    scaled = FoldstackRegressor(recipe=LINE).fit(X, y, sample_weight=2)
    assert scaled.score(X, y) > 0.98
    with pytest.warns(UserWarning, match="weight 0"):
        flagged = FoldstackClassifier(recipe=WORDS).fit(X, y > 2, sample_weight=chosen)
    assert flagged.model_.info.row_count == chosen.sum()
