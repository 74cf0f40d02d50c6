import io

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score

import foldstack
from foldstack.schemas.decisions import DecisionRule
from foldstack.schemas.jobs import TrainRequest
from foldstack.settings import Limits
from foldstack.tasks.classification.thresholds import for_rule
from foldstack.training.context import Context
from foldstack.training.restacking import inherit
from foldstack.training.stacking.fold_fit import FoldJob
from foldstack.training.stacking.pool import Pool
from foldstack.training.train import train as train_here
from tests.support.samples import (
    QUICK,
    as_rows,
    member,
    mixed,
    probabilities,
    rare,
    restack,
    train,
    warned,
)
from tests.support.server import as_file

NEW = rare(50_000, seed=1)


@pytest.fixture(scope="module")
def trained():
    return train(rare(10_000))


def flagged(model):
    return model.predict(NEW).label == "yes"


def test_a_least_recall_holds_on_new_rows(trained):
    model = restack(trained, decision={"min_recall": 0.8})
    error = np.sqrt(0.8 * 0.2 * (1 / 400 + 1 / 2000))
    assert recall_score(NEW.y == "yes", flagged(model)) == pytest.approx(0.8, abs=2 * error)
    assert model.info.decision.model_dump() == {"min_recall": 0.8}
    assert f"recall of {model.report.entries[0].metrics['recall']:.3f}" in model.report.summary


def test_a_least_precision_and_a_top_share_hold_on_new_rows(trained):
    precise = restack(trained, decision={"min_precision": 0.5})
    assert precision_score(NEW.y == "yes", flagged(precise)) == pytest.approx(0.5, abs=0.07)
    assert flagged(restack(trained, decision={"top_share": 0.05})).mean() == pytest.approx(
        0.05, abs=0.006
    )


def test_recall_holds_on_average_even_with_few_positive_rows():
    random, rule = np.random.default_rng(0), DecisionRule(min_recall=0.8)
    thresholds = [
        for_rule(rule, random.random(14), np.ones(14, bool), np.ones(14))[0] for _ in range(2000)
    ]
    assert 0.8 <= 1 - np.mean(thresholds) < 0.85


@pytest.mark.parametrize(("odds_off_by", "expected"), [(1, 0.1), (5, 5 / 14)])
def test_costs_give_the_threshold_at_which_the_true_odds_are_their_ratio(odds_off_by, expected):
    random = np.random.default_rng(0)
    chances = random.beta(0.5, 3, 20_000)
    odds = odds_off_by * chances / (1 - chances)
    rule = DecisionRule(false_positive_cost=1, false_negative_cost=9)
    threshold, _ = for_rule(
        rule, odds / (1 + odds), random.random(20_000) < chances, np.ones(20_000)
    )
    assert threshold == pytest.approx(expected, abs=0.02)


def test_a_calibrated_model_gets_the_threshold_of_theory_and_a_table_of_costs():
    recipe = {"members": [member("logistic_regression")], "combiner": {"algorithm": "log_weights"}}
    model = train(
        rare(5000), recipe=recipe, decision={"false_positive_cost": 2, "false_negative_cost": 18}
    )
    assert model.info.threshold == pytest.approx(0.1)
    table, chances, truth = (
        model.evaluate(NEW).entries[0].threshold_table,
        model.predict(NEW).probability_yes,
        NEW.y == "yes",
    )
    for line in table:
        above = chances > line.threshold
        assert line.cost == 2 * (above & ~truth).sum() + 18 * (~above & truth).sum()
        assert line.lift == pytest.approx(truth[above].mean() / truth.mean())
    (in_use,) = (line for line in table if line.in_use)
    assert in_use.cost < 1.02 * min(line.cost for line in table)


def test_a_wish_that_cannot_be_met_says_what_can_be():
    model = train(rare(1000, 0.2).assign(a=0.5, b=0.5), decision={"min_precision": 0.9})
    assert "the highest precision is 0." in warned(model)["decision_not_met"].message
    assert "decision_not_met" not in warned(restack(model, decision={"top_share": 0.1}))
    assert (
        "only enough to expect a recall"
        in warned(train(rare(300), decision={"min_recall": 0.99}))["decision_not_met"].message
    )


def test_changing_the_decision_fits_nothing(monkeypatch):
    parent = train(rare(500, 0.2))
    monkeypatch.setattr(FoldJob, "__call__", lambda *_: pytest.fail("something was fitted"))
    request = inherit(TrainRequest(decision={"threshold": 0.2}), parent._trained.predictor.spec)
    tables = parent._tables.map(lambda packed: packed.open())
    child = foldstack.Model(train_here(request, tables, Context(Limits(), Pool()), parent._trained))
    answers = child.predict(NEW[:500])
    np.testing.assert_array_equal(probabilities(answers), probabilities(parent.predict(NEW[:500])))
    np.testing.assert_array_equal(answers.label == "yes", answers.probability_yes > 0.2)


def test_a_restack_keeps_the_decision_until_it_is_cleared(trained):
    decided = restack(trained, decision={"top_share": 0.05})
    assert restack(decided, recipe={"passthrough": True}).info.decision == decided.info.decision
    assert restack(decided, decision={}).info.threshold is None


def test_the_decision_holds_on_every_way_of_predicting(server, tmp_path):
    model = server.train(
        rare(1500, 0.1), name="decided", recipe=QUICK, decision={"min_recall": 0.9}
    )
    new = rare(200, 0.1, seed=1)
    answers = server.predict("decided", as_rows(new))["predictions"]
    expected = ["yes" if a["probabilities"]["yes"] > model["threshold"] else "no" for a in answers]
    assert (model["decision"], model["threshold"] < 0.2) == ({"min_recall": 0.9}, True)
    scored = server.post("/predict/file", files=as_file(new), data={"model": "decided"})
    matrix = {
        "name": "x",
        "shape": [200, 3],
        "datatype": "FP64",
        "data": new[["a", "b", "c"]].values.tolist(),
    }
    tensors = server.post("/v2/models/decided/infer", json={"inputs": [matrix]}).json()["outputs"]
    (tmp_path / "file").write_bytes(server.export_model("decided"))
    assert [each["label"] for each in answers] == expected
    assert list(pd.read_csv(io.BytesIO(scored.content)).label) == expected
    assert tensors[0]["data"] == expected
    assert list(foldstack.load(tmp_path / "file").predict(new).label) == expected
    stack = server.evaluate(new, "decided")["entries"][0]
    assert sum(line[1] for line in stack["confusion_matrix"]) == expected.count("yes")


@pytest.mark.parametrize(
    ("decision", "classes", "cause"),
    [
        ({"min_recall": 0.8, "top_share": 0.1}, 2, "Give one of"),
        ({"false_positive_cost": 1}, 2, "or both"),
        ({"min_recall": 80}, 2, "Set `min_recall` to at most 1"),
        ({"recall": 0.8}, 2, "Did you mean 'min_recall'"),
        ({"threshold": 0.3}, 3, "for two classes"),
    ],
)
def test_a_bad_decision_is_refused_at_once(server, decision, classes, cause):
    reply = server.submit(mixed(60, classes), decision=decision)
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True), reply.text


def test_a_recall_that_cannot_be_reached_gives_the_highest_that_can():
    scores = np.repeat([0, 0.5, 1, 0, 1], [30, 20, 50, 90, 10])
    truth = np.arange(200) < 100
    threshold, note = for_rule(DecisionRule(min_recall=0.8), scores, truth, np.ones(200))
    assert recall_score(truth, scores > threshold) == 0.7
    assert "the recall is 0.700" in note
