"""Which metric compares several models, and which model wins each segment."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from tests.support.samples import as_rows, member
from tests.support.server import as_file

LOGISTIC = {"members": [member("logistic_regression")]}
BY_A, BY_B, ALSO_BY_A = MODELS = "sided:1", "sided:2", "sided:3"


def shops(seed, **counts):
    """The outcome follows `a` in the east, `b` in the west, and both alike elsewhere."""
    random = np.random.default_rng(seed)
    shop = np.repeat(list(counts), list(counts.values()))
    a, b = random.normal(size=(2, len(shop))).round(4)
    score = np.select([shop == "east", shop == "west"], [4 * a, 4 * b], a + b)
    is_yes = score + random.logistic(size=len(shop)) > 0
    return pd.DataFrame({"a": a, "b": b, "shop": shop, "y": np.where(is_yes, "yes", "no")})


TRAINING = shops(0, east=200, west=200)
NEW = shops(1, east=300, west=300, middle=200, kiosk=20)


@pytest.fixture(scope="module")
def evaluate(server):
    for ignored, metric, positive in (("b", "f1", "yes"), ("a", "brier", "no"), ("b", "f1", "yes")):
        options = {"ignore": [ignored, "shop"], "metric": metric, "positive_class": positive}
        server.train(TRAINING, name="sided", recipe=LOGISTIC, **options)

    def run(*models, table=NEW, **fields):
        data = {"models": list(models), **fields}
        return server.post("/evaluate", files=as_file(table), data=data).json()

    return run


@pytest.mark.parametrize("fields", [{}, {"metric": "f1"}])
def test_the_order_of_the_models_changes_no_result(evaluate, fields):
    one, other = (evaluate(*pair, by="shop", **fields) for pair in ((BY_A, BY_B), (BY_B, BY_A)))
    assert (one["model_ids"], other["model_ids"]) == ([BY_A, BY_B], [BY_B, BY_A])
    for field in ("summary", "metric", "positive_class", "warnings"):
        assert one[field] == other[field]
    for field in ("entries", "segments"):
        assert sorted(one[field], key=str) == sorted(other[field], key=str)


def test_the_metric_is_the_one_asked_for_or_the_common_one_or_the_default(evaluate):
    mixed = evaluate(BY_A, BY_B)
    assert mixed["metric"] == "log_loss"
    assert "different metrics (Brier score and F1)" in mixed["summary"]
    assert "compared on the default, log loss" in mixed["summary"]
    assert evaluate(BY_A, ALSO_BY_A)["metric"] == "f1"
    asked = evaluate(BY_A, BY_B, metric="accuracy")
    assert (asked["metric"], "its accuracy is" in asked["summary"]) == ("accuracy", True)
    assert "different metrics" not in asked["summary"]


def test_a_metric_of_another_task_is_refused(server, evaluate):
    request = {"models": [BY_A, BY_B], "rows": as_rows(NEW), "metric": "rmse"}
    reply = server.post("/evaluate", json=request)
    assert (reply.status_code, reply.json()["errors"][0]["pointer"]) == (422, "/metric")


def test_a_metric_that_the_rows_leave_undefined_gives_way_to_the_default(evaluate):
    report = evaluate(BY_A, BY_B, table=NEW[NEW.y == "yes"], metric="roc_auc")
    assert report["metric"] == "log_loss"
    assert "leave ROC AUC undefined, so log loss is used" in report["summary"]


def test_each_segment_marks_its_best_model_and_tests_the_lead(server, evaluate):
    report = evaluate(BY_A, BY_B, by="shop")
    best = {each["value"]: each for each in report["segments"] if each["best"]}
    assert [each["lead"] is not None for each in report["segments"]].count(True) == len(best) == 4
    for shop, rows in NEW.groupby("shop"):
        losses = {
            model: log_loss(rows.y, server.probabilities(model, as_rows(rows)))
            for model in (BY_A, BY_B)
        }
        assert best[shop]["model_id"] == min(losses, key=losses.get)
        assert best[shop]["lead"]["difference"] == pytest.approx(-abs(losses[BY_A] - losses[BY_B]))
    clear = {shop: each["model_id"] for shop, each in best.items() if each["lead"]["significant"]}
    assert clear == {"east": BY_A, "west": BY_B}
    assert best["kiosk"]["lead"]["p_value"] is None
    page = server.get(f"/reports/{report['id']}/html").text
    assert re.findall(">(clearly best|best, could be chance)<", page) == [
        *["clearly best"] * 2,
        *["best, could be chance"] * 2,
    ]


def test_equal_models_tie_in_every_segment(server, evaluate):
    report = evaluate(BY_A, ALSO_BY_A, by="shop")
    assert {(each["best"], each["lead"]["difference"]) for each in report["segments"]} == {
        (True, 0)
    }
    assert server.get(f"/reports/{report['id']}/html").text.count("tied for best") == 8


def test_no_segment_has_a_winner_without_a_fair_rival(evaluate):
    for report in (evaluate(BY_A, by="shop"), evaluate(BY_A, BY_B, table=TRAINING, by="shop")):
        assert {(each["best"], each["lead"]) for each in report["segments"]} == {(False, None)}
