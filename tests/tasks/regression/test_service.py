"""A regression model on every route."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from foldstack.schemas.predictions import Predictions
from tests.support.samples import QUICK, QUICK_AMOUNTS, amounts, as_rows, member
from tests.support.server import as_file, codes

TRAINING, NEW = amounts(500), amounts(400, seed=1)
COLUMNS = ["value", "low", "high"]


@pytest.fixture(scope="module")
def priced(server):
    return server.train(TRAINING, name="priced", recipe=QUICK_AMOUNTS)


def answers(server, reference, frame=NEW, **request):
    return pd.DataFrame(server.predict(reference, as_rows(frame), **request)["predictions"])


def test_every_route_gives_the_same_answers(server, priced):
    reply = server.predict("priced", as_rows(NEW[:1]), include_members=True)
    assert Predictions.model_validate(reply).model_dump(exclude_none=True) == reply
    (first,) = reply["predictions"]
    assert set(first) == {"value", "low", "high", "members"}
    assert "classes" not in reply | priced | server.get(f"/reports/{priced['report_id']}").json()

    expected = answers(server, "priced", coverage=0.8)[COLUMNS]
    assert expected.low[0] > first["low"]
    np.testing.assert_allclose(
        answers(server, "priced", NEW[:3], coverage=0.8)[COLUMNS], expected[:3]
    )
    copy = server.import_model(server.export_model("priced"), name="priced-copy")
    np.testing.assert_allclose(answers(server, copy["id"], coverage=0.8)[COLUMNS], expected)
    reply = server.post(
        "/predict/file", files=as_file(NEW), data={"model": "priced", "coverage": 0.8}
    )
    scored = pd.read_csv(io.BytesIO(reply.content))
    assert list(scored) == [*COLUMNS, "warnings"]
    np.testing.assert_allclose(scored[COLUMNS], expected)
    tensors = [
        {
            "name": name,
            "datatype": "BYTES",
            "shape": [len(NEW)],
            "data": [r[name] for r in as_rows(NEW)],
        }
        for name in priced["example_row"]
    ]
    request = {"inputs": tensors, "parameters": {"coverage": 0.8}}
    outputs = server.post("/v2/models/priced/infer", json=request).json()["outputs"]
    assert [each["name"] for each in outputs] == ["predict", "low", "high"]
    np.testing.assert_allclose([each["data"] for each in outputs], expected.T)
    request["outputs"] = [{"name": "predict_proba"}]
    assert "'low'" in server.post("/v2/models/priced/infer", json=request).text


def test_a_report_equals_scikit_learn_as_a_whole_and_by_segment(server, priced):
    form = {"models": ["priced"], "by": ["colour"]}
    report = server.post("/evaluate", files=as_file(NEW), data=form).json()
    got, stack = answers(server, "priced").assign(y=NEW.y), report["entries"][0]
    parts = [(each, got[NEW.colour == each["value"]]) for each in report["segments"]]
    assert len(parts) == 3
    for scored, own in [(stack, got), *parts]:
        y, value, width = own.y, own.value, own.high - own.low
        outside = np.maximum(own.low - y, 0) + np.maximum(y - own.high, 0)
        assert scored["metrics"] == pytest.approx(
            {
                "rmse": metrics.root_mean_squared_error(y, value),
                "mae": metrics.mean_absolute_error(y, value),
                "r2": metrics.r2_score(y, value),
                "mape": metrics.mean_absolute_percentage_error(y, value),
                "wape": (y - value).abs().sum() / y.abs().sum(),
                "rmsle": metrics.root_mean_squared_log_error(y, value),
                "bias": (value - y).mean(),
                "coverage": y.between(own.low, own.high).mean(),
                "interval_width": width.mean(),
                "interval_score": (width + 20 * outside).mean(),
            }
        )
        for name, value in scored["metrics"].items():
            assert scored["intervals"][name]["low"] < value < scored["intervals"][name]["high"]
    curves = {each["kind"]: each for each in stack["curves"]}
    np.testing.assert_allclose(curves["actual"]["y"], got.sort_values("value", kind="stable").y)
    assert np.mean(curves["coverage"]["y"]) == pytest.approx(stack["metrics"]["coverage"])
    page = server.get(f"/reports/{report['id']}/html").text
    assert all(each in page for each in ("Predicted against actual", "Residuals", "By colour"))
    assert "Confusion" not in page


def test_the_paired_test_agrees_with_scipy(server, priced):
    other = server.train(TRAINING, name="other", recipe={"members": [member("random_forest")]})
    report = server.evaluate(NEW, priced["id"], other["id"])
    (test,) = (c for c in report["comparisons"] if (c["b"], c["metric"]) == (other["id"], "mae"))
    errors = ((answers(server, each["id"]).value - NEW.y).abs() for each in (priced, other))
    assert test["statistic"] == pytest.approx(stats.ttest_rel(*errors).statistic, rel=0.1)


def test_a_metric_that_is_undefined_says_why(server, priced):
    report = server.evaluate(NEW.assign(y=NEW.y.round(-2) - 500), "priced")
    assert [report["entries"][0]["metrics"][name] for name in ("mape", "rmsle")] == [None, None]
    assert "is 0 in some rows: 'mape'" in str(report["warnings"])
    assert "training_rows" in codes(server.evaluate(TRAINING, "priced"))


def test_models_of_two_tasks_are_not_compared(server, priced):
    server.train(TRAINING.assign(y=TRAINING.y // 200), name="banded", recipe=QUICK)
    reply = server.post("/evaluate", files=as_file(NEW), data={"models": ["priced", "banded"]})
    assert "banded:1 is for classification" in reply.text


def test_restacking_keeps_the_members_unless_the_metric_changes(server, priced):
    def members_of(model):
        table = pd.read_csv(io.BytesIO(server.get(f"/models/{model['id']}/out-of-fold").content))
        np.testing.assert_allclose(table.label[:500], TRAINING.y)
        assert list(table)[:5] == ["row", "label", "prediction", "low", "high"]
        return table.filter(like="/value")[:500]

    def restacked(**request):
        return server.restack(priced["id"], name="restacked", **request)

    greedy = restacked(recipe={"combiner": {"algorithm": "greedy_selection"}})
    added, unchanged = restacked(rows=as_rows(NEW), refit=False), restacked()
    by_mae, refitted = restacked(metric="mae"), restacked(rows=as_rows(NEW))
    kept = [members_of(m).equals(members_of(priced)) for m in (greedy, added, by_mae, refitted)]
    assert kept == [True, True, False, False]
    assert added["row_count"] == refitted["row_count"] == 900
    assert answers(server, unchanged["id"]).equals(answers(server, priced["id"]))


def test_groups_time_order_and_weights(server):
    frame = TRAINING.assign(shop=np.arange(500) // 5, day=np.arange(500), w=1 + np.arange(500) % 3)
    roles = {"group_column": "shop", "time_column": "day", "weight_column": "w"}
    model = server.train(frame, name="ordered", recipe=QUICK_AMOUNTS, **roles)
    got = answers(server, model["id"], NEW.assign(day=500))
    assert NEW.y.between(got.low, got.high).mean() > 0.85
    assert metrics.r2_score(NEW.y, got.value) > 0.8


def test_a_comparison_has_the_baselines(server):
    candidates = [{"name": "quick", "recipe": QUICK_AMOUNTS}]
    report = server.compare(TRAINING[:300], candidates=candidates, folds=3)
    scores = {entry["id"]: entry["metrics"] for entry in report["entries"]}
    assert scores["quick"]["rmse"] < scores["bagging"]["rmse"]
    assert {"random_forest", "adaboost", "quick/vote", "quick/best_member"} < scores.keys()
    assert 0.8 < scores["quick"]["coverage"] < 0.98
    assert "Residuals" in server.get(f"/reports/{report['id']}/html").text
