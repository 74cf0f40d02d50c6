"""A forecasting model on a real server: training, forecasts, evaluation and monitoring."""

import io
import json
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import foldstack
from foldstack.server.store import Store
from foldstack.settings import Settings
from tests.support.samples import member
from tests.support.series import promoted, rare_sales, split
from tests.support.server import Server, as_file

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TABLE = promoted(3, 12, 100).assign(time=lambda frame: frame.time.dt.strftime("%Y-%m-%d"))
PAST, LATER = split(TABLE, 7)
PLANS = LATER[["id", "time", "promo"]]
RECIPE = {"members": [member("exponential_smoothing"), member("lightgbm", n_estimators=5)]}
ASKED = {"horizon": 7, "series_columns": ["id"], "known_ahead": ["promo"], "recipe": RECIPE}


def rows(frame):
    return frame.to_dict("records")


def forecast(server, model, **fields):
    reply = server.post("/forecast", json={"model": model, **fields})
    assert reply.status_code == 200, reply.text
    return pd.DataFrame(reply.json()["forecasts"])


@pytest.fixture(scope="module")
def demand(server):
    return server.train(PAST, name="series", **ASKED)


def test_json_files_the_client_and_a_pulled_model_agree(server, demand):
    assert (demand["task"], demand["forecasting"]["seasons"]) == ("forecasting", [7])
    client, sent = foldstack.Client(server.url), {"history": PAST[40:], "future": PLANS}
    local = client.pull("series:1", include_training_rows=True).forecast(**sent)
    pd.testing.assert_frame_equal(client.forecast("series:1", **sent), local)
    local["time"] = local.time.dt.strftime("%Y-%m-%d")
    as_json = forecast(server, "series:1", **{name: rows(own) for name, own in sent.items()})
    pd.testing.assert_frame_equal(as_json, local)
    files = {name: own.to_csv(index=False) for name, own in sent.items()}
    reply = server.post("/forecast/file", data={"model": "series:1"}, files=files)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(reply.text)), local)
    total = client.forecast("series:1", future=PLANS, total_by=[])
    assert total.value.tolist() == pytest.approx([local.value.sum()])


def test_an_alias_serves_and_versions_are_compared(server, demand):
    server.train(PAST, name="series", **ASKED | {"recipe": {"members": [member("seasonal_naive")]}})
    server.put("/models/series/aliases/production", json={"version": 1}).raise_for_status()
    assert len(forecast(server, "series@production", series={"id": "s1"}, monitored=False)) == 7
    report = server.evaluate(LATER, "series:2", "series:1")
    (test,) = (c for c in report["comparisons"] if (c["b"], c["metric"]) == ("series:1", "mase"))
    assert test["difference"] > 0
    assert test["significant"]
    assert "Error by step" in server.get(f"/reports/{report['id']}/html").text
    imported = server.import_model(server.export_model("series:1"), name="series-copy")
    assert server.post("/forecast", json={"model": imported["id"]}).status_code == 409
    again = server.restack("series:1", rows=rows(LATER), name="series-later")
    assert again["forecasting"]["last_time"] == LATER.time.max()


@pytest.mark.parametrize(("factor", "status"), [(1, "ok"), (2, "contradicted")])
def test_monitoring_scores_the_forecasts_against_their_actuals(server, factor, status):
    name = f"watched-{factor}"
    server.train(PAST, name=name, **ASKED)
    forecast(server, name, future=rows(PLANS))
    forecast(server, name)  # It lacks the plans, and so replaces nothing.
    assert server.get(f"/models/{name}/monitoring").json()["status"] == "waiting"
    actuals = LATER.assign(y=LATER.y * factor)
    first = server.post(f"/models/{name}/labels", json={"rows": rows(actuals[:7])}).json()
    counts = server.post(f"/models/{name}/labels", files=as_file(pd.concat([PAST, actuals]))).json()
    assert (first["matched"], counts["matched"], counts["unknown"]) == (7, 84, len(PAST))
    found = server.get(f"/models/{name}/monitoring").json()
    assert (found["status"], found["row_count"], len(found["periods"])) == (status, 84, 7)
    evaluated = server.evaluate(actuals, name)["entries"][0]["metrics"]
    assert {metric: own["value"] for metric, own in found["realised"].items()} == pytest.approx(
        evaluated
    )


def test_the_latest_forecast_is_logged_until_its_actual_is_due(server, demand, tmp_path):
    coming = TABLE.assign(time=TABLE.time.str.replace("2022", "2122")).query("id == 's0'")
    past, later = split(coming, 7)
    with Server(tmp_path, "--no-worker") as own:
        own.import_model(server.export_model("series:1"))
        forecast(own, "series", history=rows(PAST))
        asked = [
            forecast(own, "series", history=rows(past.assign(y=past.y * k))) for k in (2, 1, 1)
        ]
    pd.testing.assert_frame_equal(*asked[1:])
    with closing(Store(Settings(store=tmp_path, remember_days=1e-9))) as store:
        store.delete_expired()
    with Server(tmp_path, "--no-worker") as own:
        counts = own.post("/models/series/labels", files=as_file(pd.concat([LATER, later]))).json()
        assert (counts["matched"], counts["unknown"]) == (7, len(LATER))
        error = own.get("/models/series/monitoring").json()["realised"]["mae"]["value"]
    assert error == pytest.approx(np.abs(asked[-1].value - later.y.values).mean())


def test_a_day_without_a_row_is_an_actual_of_zero(server):
    past, later = split(rare_sales(0, 20, 60), 7)
    server.train(past[past.y > 0], name="rare", **ASKED | {"known_ahead": []})
    values = forecast(server, "rare").assign(time=lambda frame: pd.to_datetime(frame.time))
    counts = server.post("/models/rare/labels", files=as_file(later[later.y > 0])).json()
    assert counts["matched"] == len(values)
    both = values.merge(later, on=["id", "time"])
    realised = server.get("/models/rare/monitoring").json()["realised"]
    assert realised["mae"]["value"] == pytest.approx(np.abs(both.value - both.y).mean())


def test_json_times_in_another_zone_are_converted(server):
    times = pd.date_range("2024-01-01", periods=100, freq="h", tz="UTC")
    table = TABLE[:100].assign(time=times.strftime("%FT%TZ"))
    server.train(table, name="hourly", **ASKED | {"known_ahead": []})
    sent = table.assign(time=times.tz_convert("America/New_York").astype(str))
    found = forecast(server, "hourly", history=rows(sent))
    assert pd.Timestamp(found.time[0], tz="UTC") == times[-1] + pd.Timedelta(hours=1)
    pd.testing.assert_frame_equal(found, forecast(server, "hourly"))


def test_a_bad_table_is_refused_before_a_job_starts(server):
    reply = server.submit(pd.concat([PAST, PAST[:1]]), **ASKED)
    assert reply.status_code == 422
    assert "are both for id 's0' at 2022-01-03" in reply.json()["detail"]
    config = {"config": json.dumps(ASKED | {"target": "y"})}
    assert server.post("/preview", data=config, files=as_file(PAST)).json()["forecasting"][
        "past"
    ] == ["visitors"]


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/predict", {"model": "series", "rows": rows(LATER)}, "is a forecasting model"),
        ("/explain", {"model": "series", "rows": rows(LATER)}, "is a forecasting model"),
        ("/forecast", {"model": "demo"}, "cannot forecast"),
        (
            "/forecast",
            {"model": "series", "history": [{"id": "a", "time": "soon", "y": 1}]},
            "row 1",
        ),
        (
            "/forecast",
            {"model": "series", "history": [{"id": "a", "time": "2024-01-01", "y": None}]},
            "No row",
        ),
        ("/models/series/labels", {"ids": [1], "labels": [2]}, "as `rows`"),
        ("/models/demo/labels", {"rows": rows(LATER)}, "does not forecast"),
    ],
)
def test_a_request_of_the_wrong_kind_is_refused(server, demand, path, body, message):
    reply = server.post(path, json=body)
    assert (reply.status_code, message in reply.json()["detail"]) == (422, True), reply.text
