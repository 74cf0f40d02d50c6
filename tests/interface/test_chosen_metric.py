"""Choosing the metric, from training to a server. The oracle is scikit-learn."""

import io
import threading
import zipfile

import numpy as np
import pytest
from sklearn import metrics

import foldstack
from foldstack.errors import InvalidInput
from foldstack.evaluation.entries import Answers
from foldstack.evaluation.monitoring.scores import Scorer
from foldstack.evaluation.report import paired_test
from foldstack.schemas.jobs import TrainRequest
from foldstack.sklearn import FoldstackClassifier
from foldstack.tasks.regression.truth import RegressionTruth
from tests.support.samples import (
    amounts,
    labelled,
    member,
    mixed,
    rare,
    restack,
    train,
    warned,
)

CLASSES = {"members": [member("logistic_regression"), member("naive_bayes")], "folds": 3}
AMOUNTS = {"members": [member("decision_tree"), member("ridge")], "folds": 3}
TRAIN, NEW = rare(800, 0.1), rare(2000, 0.1, seed=1)


def cost(y_true, y_pred):
    missed, false = (y_true == "yes") & (y_pred == "no"), (y_true == "no") & (y_pred == "yes")
    return np.mean(8 * missed + false)


@pytest.fixture(scope="module")
def plain():
    return train(TRAIN, recipe=CLASSES)


@pytest.fixture(scope="module")
def costed(plain):
    return restack(plain, metric=cost)


def test_every_reported_metric_can_be_chosen_and_has_a_loss_for_challenges(server):
    listed = {task["name"]: task["objectives"] for task in server.get("/tasks").json()["items"]}
    for frame in (mixed(60), amounts(60)):
        rows = labelled(frame)[1]
        outputs = rows.task.ideal_outputs(rows.targets)
        choices = rows.targets if rows.truth.classes else np.tile(outputs, 3)
        perfect = Answers(outputs, choices).against(rows.truth)
        assert listed[rows.task.target.task] == list(rows.truth.metrics)
        for name in rows.truth.metrics:
            task = rows.task.for_request(TrainRequest(metric=name))
            assert task.row_losses(name, perfect)[1] == pytest.approx(0, abs=1e-9)


def test_average_precision_leads_the_report_and_is_monitored(plain):
    model = restack(plain, metric="average_precision")
    assert model.leaderboard.average_precision.is_monotonic_decreasing
    report, answers = model.evaluate(NEW), model.predict(NEW)
    expected = metrics.average_precision_score(NEW.y, answers.probability_yes, pos_label="yes")
    assert f"its average precision is {expected:.4f}" in report.summary
    weights = np.ones(len(model._predictor.sample.targets))
    assert "average_precision" in Scorer(model._predictor).weighted(weights)


def test_a_label_metric_tunes_the_threshold_in_its_own_direction(plain):
    tuned = {name: restack(plain, metric=name) for name in ("f2", "hamming_loss", "accuracy")}
    f2, untuned = (
        metrics.fbeta_score(NEW.y, each.predict(NEW).label, beta=2, pos_label="yes")
        for each in (tuned["f2"], plain)
    )
    assert f2 > untuned + 0.1
    assert tuned["hamming_loss"].info.threshold == tuned["accuracy"].info.threshold


def test_a_macro_average_weighs_the_rare_classes_up(tmp_path):
    old, new = (
        each.assign(y=each.y.where(rare(len(each), 0.05, 7).y == "no", "other").to_numpy())
        for each in (TRAIN, NEW)
    )
    train(old, recipe=CLASSES, metric="recall_macro").save(path := tmp_path / "model.foldstack")
    model = foldstack.load(path)
    answers = model.predict(new)
    likeliest = answers.filter(like="probability_").idxmax(axis=1).str.removeprefix("probability_")
    own, untuned = (metrics.balanced_accuracy_score(new.y, p) for p in (answers.label, likeliest))
    assert own > untuned + 0.05
    scores = {each.name: each.metrics["recall_macro"] for each in model.evaluate(new).entries}
    assert scores[model.info.id] == pytest.approx(own)
    assert scores["logistic_regression"] > untuned + 0.05


def test_recall_alone_tunes_no_threshold_and_says_so(plain):
    alone = restack(plain, metric="recall")
    assert alone.info.threshold is None
    assert "`decision`" in warned(alone)["degenerate_metric"].message
    assert "its log loss is" in alone.report.summary
    ruled = restack(alone, decision={"min_precision": 0.3})
    assert "degenerate_metric" not in warned(ruled)


def test_a_threshold_that_gives_all_rows_one_label_is_warned_of(plain, costed):
    lopsided = restack(plain, metric=lambda y, p: np.mean((y != p) * np.where(y == "no", 1e6, 1)))
    assert (lopsided.predict(NEW).label == "yes").mean() < 0.01
    assert "extreme_threshold" in warned(lopsided).keys() - warned(costed).keys()


def test_a_metric_for_two_classes_names_its_average():
    with pytest.raises(InvalidInput, match=r"only for two classes.*`f2_macro`"):
        labelled(mixed(60, 3), metric="f2")


def test_bias_is_best_at_zero_and_only_a_stack_has_an_interval_score():
    model = train(amounts(200), recipe=AMOUNTS, metric="bias")
    assert model.leaderboard.bias.abs().is_monotonic_increasing
    assert "beats the no-skill baseline" in model.report.summary
    assert "nearer 0 is better" in model.report.to_html()
    by_intervals = restack(model, metric="interval_score")
    assert by_intervals.leaderboard.kind.iloc[0] == "stack"
    assert by_intervals.leaderboard.rmse[1:].is_monotonic_increasing
    assert "nothing else here has that score" in by_intervals.evaluate(amounts(50, 1)).summary


def test_opposite_biases_do_not_differ():
    truth = RegressionTruth(np.random.default_rng(0).normal(size=100))
    guesses = (np.full((100, 3), truth.labels.mean() + shift) for shift in (1, -1))
    a, b = (Answers(each, each).against(truth, truth.resampled(100)) for each in guesses)
    assert paired_test(a, b, "bias")["p_value"] > 0.9


def test_a_function_tunes_the_threshold_and_is_scored_out_of_fold(plain, costed):
    own, untuned = (cost(NEW.y, each.predict(NEW).label) for each in (costed, plain))
    assert own < 0.75 * untuned
    assert costed.evaluate(NEW).entries[0].metrics["cost"] == pytest.approx(own)
    assert plain.evaluate(NEW, metric=cost).entries[0].metrics["cost"] == pytest.approx(untuned)
    assert costed.leaderboard.cost.is_monotonic_increasing
    expected = costed.info.expected[0].metrics["cost"]
    assert expected.low < own < expected.high
    assert expected.value > cost(TRAIN.y, costed.out_of_fold.label)
    assert restack(costed).info.custom_metric == costed.info.custom_metric


def test_a_model_lives_on_without_its_function(costed, server, tmp_path):
    costed.save(path := tmp_path / "costed.foldstack")
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive:
        assert not any(b"y_pred" in archive.read(name) for name in archive.namelist())
    loaded = foldstack.load(path)
    assert loaded.leaderboard.equals(costed.leaderboard)
    assert "lower is better" in loaded.report.to_html()
    assert "cannot compute cost, and MCC is used" in loaded.evaluate(NEW).summary
    with pytest.raises(InvalidInput, match="the function itself"):
        loaded.evaluate(NEW, metric="cost")
    with foldstack.Client(server.url) as client:
        pushed = client.push(loaded, name="costed")
        assert list(client.predict(pushed, NEW[:50]).label) == list(costed.predict(NEW[:50]).label)
        assert client.monitor(pushed).model_id == pushed.id
        for call in (client.train, client.evaluate):
            with pytest.raises(InvalidInput, match="no code is sent"):
                call(*((TRAIN, "y") if call == client.train else (pushed, NEW)), metric=cost)
    reply = server.post("/train", json={"from_model": pushed.id})
    assert "imported without its training data" in reply.json()["detail"]


def test_a_function_that_cannot_be_pickled_is_refused():
    lock = threading.Lock()
    with pytest.raises(InvalidInput, match="cannot be sent"):
        train(TRAIN, metric=lambda y, p: lock.locked())


def test_an_estimator_gives_the_function_its_own_labels():
    X, y = TRAIN[["a", "b"]], np.where(TRAIN.y == "yes", 7, 2)
    scorer = metrics.make_scorer(lambda y, p: np.abs(y - p).mean(), greater_is_better=False)
    fitted = FoldstackClassifier(recipe=CLASSES, metric=scorer).fit(X, y)
    board = fitted.model_.leaderboard
    assert list(board.custom) == pytest.approx(list(5 * board.hamming_loss))
