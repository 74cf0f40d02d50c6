"""Each outcome goes to the prediction that it belongs to, or is refused."""

import io
import time
from contextlib import closing

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from foldstack.server.store import Store, schema
from foldstack.server.store.matching import Label
from foldstack.server.store.prediction_log import LoggedRow
from foldstack.settings import Settings
from tests.support.samples import QUICK, as_rows, mixed
from tests.support.server import as_file, codes
from tests.support.traffic import copy_of, label, monitored, positives, remember, send_labels

MAY, JUNE = mixed(200, seed=1), mixed(200, seed=2)


def auc(server, name, **window):
    return monitored(server, name, **window)["realised"]["roc_auc"]["value"]


def collected(server, name):
    reply = server.post(f"/models/{name}/datasets")
    assert reply.status_code == 201, reply.text
    return pd.read_csv(io.BytesIO(server.get(f"/datasets/{reply.json()['id']}/file").content))


def test_the_same_customers_are_scored_and_labelled_month_after_month(server, model):
    copy_of(server, "recurring")
    scores = positives(remember(server, "recurring", MAY))
    label(server, "recurring", MAY.y)
    scores += positives(remember(server, "recurring", JUNE))
    corrected = MAY.y.mask(MAY.index < 3, "c1")
    assert (
        "may be the earlier labels again"
        in send_labels(server, "recurring", corrected).json()["detail"]
    )
    assert label(server, "recurring", JUNE.y)["replaced"] == 0
    both = pd.concat([MAY, JUNE], ignore_index=True)
    assert auc(server, "recurring") == pytest.approx(roc_auc_score(both.y, scores))
    pd.testing.assert_frame_equal(collected(server, "recurring"), both)
    assert send_labels(server, "recurring", JUNE.y[:1]).status_code == 422


def test_an_outcome_for_one_of_two_predictions_is_refused_until_it_says_which(server, model):
    copy_of(server, "twice")
    may = positives(remember(server, "twice", MAY, at="2026-05-01T10:15:00+02:00"))
    june = positives(remember(server, "twice", JUNE[:150], at="20260601"))
    refusal = send_labels(server, "twice", MAY.y)
    assert refusal.status_code == 422
    assert "150 of the labels are ambiguous" in (detail := refusal.json()["detail"])
    assert "from 2026-05-01T08:15:00.000Z to 2026-06-01T00:00:00.000Z" in detail
    assert "`at`" in detail and not monitored(server, "twice", since="2026-01")["labelled_count"]

    assert label(server, "twice", MAY.y, at="2026-07-15")["unknown"] == 200
    assert label(server, "twice", MAY.y, at="2026-05-01")["matched"] == 200
    assert label(server, "twice", JUNE.y[:150], at="2026-06-01T00:00:00Z")["matched"] == 150
    assert auc(server, "twice", since="20260501", until="20260601") == pytest.approx(
        roc_auc_score(MAY.y, may)
    )
    assert auc(server, "twice", since="2026-06") == pytest.approx(roc_auc_score(JUNE.y[:150], june))
    assert server.get("/models/twice/monitoring", params={"since": "2026"}).status_code == 422


def test_a_batch_with_a_mistyped_year_does_not_stay_the_present(server, model):
    copy_of(server, "mistyped")
    remember(server, "mistyped", MAY.assign(colour="pink"), at="2162-05-01")
    assert monitored(server, "mistyped")["status"] == "drifted"
    remember(server, "mistyped", JUNE)
    assert monitored(server, "mistyped")["status"] == "ok"


def test_a_retry_is_one_prediction(server, model):
    copy_of(server, "retried")
    for _ in range(2):
        remember(server, "retried", MAY)
        remember(server, "retried", JUNE.set_axis(JUNE.index + 200), at="2026-06-01")
    assert label(server, "retried", pd.concat([MAY.y, JUNE.y], ignore_index=True))["matched"] == 400
    remember(server, "retried", MAY.set_axis(MAY.index + 200), at="2026-06-01")
    assert collected(server, "retried").a.tolist() == [*JUNE.a, *MAY.a]


@pytest.mark.parametrize(
    "written",
    [
        lambda days: days.dt.strftime("%d.%m.%Y"),
        lambda days: days.dt.strftime("%Y%m%d"),
        lambda days: (days - pd.Timestamp("1899-12-30")).dt.days,
        lambda days: days.dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
    ],
    ids=["dotted", "digits", "serial", "zoned"],
)
def test_a_replayed_file_has_its_own_periods(server, model, written, request):
    name = copy_of(server, f"replayed-{request.node.callspec.id}").partition(":")[0]
    days = pd.Series(pd.to_datetime(["2025-03-15", "2025-04-15", "2025-05-15"]).repeat(60))
    frame = mixed(180, seed=3).assign(id=[*range(60)] * 3, day=written(days))
    file = as_file(frame.to_parquet() if frame.day.dtype.kind == "M" else frame)
    form = {"id_column": "id", "at_column": "day"}
    reply = server.post("/predict/file", files=file, data=form | {"model": name})
    assert reply.headers["foldstack-file-warnings"] == "[]"
    outcomes = as_file(frame[["id", "y"]].assign(day=days))
    counts = server.post(f"/models/{name}/labels", files=outcomes, data={"at_column": "day"}).json()
    assert (counts["matched"], counts["warnings"]) == (180, [])
    periods = monitored(server, name, since="2025-01-01")["periods"]
    assert [(p["start"][:10], p["row_count"], p["labelled_count"]) for p in periods] == [
        (f"2025-0{month}-15", 60, 60) for month in (3, 4, 5)
    ]


@pytest.mark.parametrize("cell", ["", "soon", "7", "01/02/2026"])
def test_a_file_with_an_unclear_time_is_refused(server, model, cell):
    form = {"model": "mixed", "at_column": "day"}
    reply = server.post("/predict/file", files=as_file(mixed(9).assign(day=cell)), data=form)
    assert reply.json()["errors"][0]["pointer"] == "/at_column"


def test_a_label_waits_for_its_row_unless_that_is_erased(server, model):
    copy_of(server, "early")
    assert label(server, "early", MAY.y, at="2026-05-01")["unknown"] == 200
    assert label(server, "early", JUNE.y.set_axis(JUNE.index + 200))["unknown"] == 200
    server.post("/models/early/erase", json={"ids": [399]})
    remember(server, "early", JUNE, at="2026-06-01")
    remember(server, "early", MAY, at="2026-05-01T06:00:00")
    remember(server, "early", JUNE.set_axis(JUNE.index + 200))
    expected = pd.concat([MAY, JUNE[:199]], ignore_index=True)
    pd.testing.assert_frame_equal(collected(server, "early"), expected)


@pytest.mark.parametrize("classes", [(0, 1), ("no", "yes")])
def test_other_spellings_of_a_class_are_that_class(server, classes):
    frame = MAY.assign(y=MAY.y.map(dict(zip(["c0", "c1"], classes, strict=True))))
    name = server.train(frame, name=f"spelt-{classes[1]}", recipe=QUICK)["name"]
    remember(server, name, frame[:6])
    assert not label(server, name, pd.Series([True, "Yes", "YES", "False", "NO", 0]))["warnings"]
    assert collected(server, name).y.tolist() == [classes[1]] * 3 + [classes[0]] * 3


def test_one_odd_row_spoils_nothing(server, model):
    copy_of(server, "odd-row")
    rows = as_rows(MAY.drop(columns="y").assign(shop="kept"))
    rows[0] |= {f"k{number}": 0 for number in range(2500)}
    rows[1] |= {f"key {number}": 0 for number in range(6000)}
    rows[2] |= {"note": "x" * 3_000_000, "town": "y" * 3_000_000}
    server.predict("odd-row", rows, ids=MAY.index.tolist())
    label(server, "odd-row", MAY.y)
    table = collected(server, "odd-row")
    assert set(table) == {*MAY, "shop"} and table.a.tolist() == MAY.a.tolist()
    assert len(table.town[2]) < 200_000

    server.predict("odd-row", rows[3:4], monitored=False)
    assert monitored(server, "odd-row")["row_count"] == 200


def test_collecting_again_counts_no_row_twice(server, model):
    server.train(mixed(200), name="recollected", recipe=QUICK)
    for count, (month, frame) in enumerate({"2026-05-01": MAY, "2026-06-01": JUNE}.items(), 2):
        remember(server, "recollected", frame, at=month)
        label(server, "recollected", frame.y, at=month)
        dataset = server.post("/models/recollected/datasets").json()["id"]
        assert server.restack("recollected", dataset_id=dataset)["row_count"] == 200 * count
    reply = server.submit(MAY[["y"]].assign(id=MAY.index), from_model="recollected")
    assert "send it as labels" in reply.json()["detail"]


def test_the_time_and_the_id_stand_in_for_the_columns_that_split_the_rows(server):
    days = pd.date_range("2025-01-01", periods=200).astype(str)
    roles = {"time_column": "day", "group_column": "shop"}
    server.train(
        mixed(200).assign(day=days, shop=MAY.index // 5), name="stood-in", recipe=QUICK, **roles
    )
    remember(server, "stood-in", MAY, at="2026-05-01")
    label(server, "stood-in", MAY.y)
    table = collected(server, "stood-in")
    assert set(pd.to_datetime(table.day)) == {pd.Timestamp("2026-05-01")}
    assert table.shop.tolist() == MAY.index.tolist()


def test_only_labelled_rows_push_labelled_rows_out(server, model, tmp_path):
    def log(first, count, size=850):
        rows = [
            LoggedRow("m", f"{n:04}", float(n + 1), 1, time.time(), None, b"", b"x" * size)
            for n in range(first, first + count)
        ]
        store.prediction_log.add(rows)
        return [Label(row.id, row.at, "yes") for row in rows]

    def sizes():
        rows = store.database.rows(schema.prediction_log.select())
        (kept,) = store.database.rows(schema.log_sizes.select())
        found = [sum(r.size for r in rows if (r.label is None) == bare) for bare in (False, True)]
        assert found == [kept.labelled, kept.unlabelled]
        return found

    with closing(Store(Settings(store=tmp_path, remember_mb=0.1))) as store:
        with store.database.writing() as connection:
            connection.execute(schema.log_sizes.insert().values(name="m", labelled=0, unlabelled=0))
        store.labels.add("m", log(0, 90), time.time())
        for _ in range(5):
            log(100, 10)
        assert sizes() == [90 * 1008, 10 * 1008]
        log(200, 1, size=1_000_000)
        labels = log(300, 500)
        assert sizes() == [90 * 1008, 25 * 1008]
        found = store.labels.add("m", labels, time.time())
        assert (found.matched, found.evicted, sizes()) == (25, 13, [102 * 1008, 0])
        assert min(row.id for row in store.prediction_log.labelled_rows("m", 0, 1e9)) == "0013"


def test_repeated_ids_bring_a_warning_wherever_ids_are_sent(server, model):
    name, frame = copy_of(server, "repeats"), mixed(2000).assign(case=[7, *range(1, 2000)])
    for part in (frame[:10], frame):
        reply = server.predict(name, as_rows(part[["a"]]), ids=part.case.tolist())
        assert "repeated_ids" in codes(reply)
    assert "repeated_ids" not in codes(server.predict(name, as_rows(frame[:2]), ids=[1, 2]))
    form = {"model": name, "id_column": "case", "at": "2026-06-01"}
    scored = server.post("/predict/file", files=as_file(frame), data=form)
    assert "repeated_ids" in scored.headers["foldstack-file-warnings"]
    assert "more than once" not in scored.text
    labels = frame.set_index("case").y
    assert send_labels(server, "repeats", labels).status_code == 422
    assert codes(label(server, "repeats", labels, at="2026-06-01")) == {"repeated_ids"}


def test_next_months_outcomes_do_not_overwrite_this_months(server, model):
    copy_of(server, "overwritten")
    remember(server, "overwritten", MAY, at="2026-05-31")
    label(server, "overwritten", MAY.y)
    june = as_file(JUNE[["y"]].reset_index(names="id").assign(month="30/06/2026"))
    refused = server.post("/models/overwritten/labels", files=june)
    assert f"change {(MAY.y != JUNE.y).sum()} earlier ones" in refused.json()["detail"]
    early = server.post("/models/overwritten/labels", files=june, data={"at_column": "month"})
    assert "scored at other times, last on 2026-05-31" in early.json()["warnings"][0]["message"]
    assert collected(server, "overwritten").y.equals(MAY.y)
