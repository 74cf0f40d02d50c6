"""Verdicts that once came out wrong."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from foldstack.evaluation.entries import Answers
from foldstack.evaluation.report import StackAnswers, evaluate_stacks
from foldstack.schemas.jobs import CompareRequest
from foldstack.settings import Limits
from foldstack.tasks.classification.truth import ClassTruth
from foldstack.training import comparison
from foldstack.training.context import Context
from foldstack.training.learners.tuned_logistic.learner import TunedLogistic
from foldstack.training.stacking.pool import Pool
from tests.support.samples import (
    QUICK,
    SLOW,
    as_csv,
    customers,
    fit,
    labelled,
    member,
    mixed,
    rare,
    read,
    restack,
    train,
    warned,
)

LOGISTIC = {"members": [member("logistic_regression")]}


def test_a_tuned_threshold_is_no_advantage_over_members_and_votes():
    model = train(rare(5000, 0.02), metric="balanced_accuracy", recipe=LOGISTIC)
    new = rare(10_000, 0.02, seed=1)
    answers = model.predict(new)
    plain = balanced_accuracy_score(new.y, np.where(answers.probability_yes > 0.5, "yes", "no"))
    assert balanced_accuracy_score(new.y, answers.label) > plain + 0.15
    for report in (model.report, model.evaluate(new)):
        stack, own, vote, _ = report.entries
        assert stack.metrics["balanced_accuracy"] == pytest.approx(
            own.metrics["balanced_accuracy"], abs=0.03
        )
        assert None not in (stack.threshold, own.threshold, vote.threshold)
        assert "beats its best member" not in report.summary


def test_the_winner_of_a_search_is_tested_on_new_rows_only():
    model = train(mixed(300), recipe={"preset": "fast"})
    for report, is_tested in ((model.report, False), (model.evaluate(mixed(300, seed=1)), True)):
        against_member = [
            each for each in report.comparisons if not each.b.endswith(("/vote", "/no_skill"))
        ]
        assert {each.p_value is not None for each in against_member} == {is_tested}
        assert ("flatters" in report.summary) != is_tested


def test_compare_tunes_baselines_and_best_members_too(server):
    candidates = [{"name": "ours", "recipe": LOGISTIC}]
    report = server.compare(
        rare(2000),
        candidates=candidates,
        folds=3,
        metric="balanced_accuracy",
        baselines=["best_member", "adaboost"],
    )
    *entries, no_skill = report["entries"]
    assert [entry["threshold"] < 0.45 for entry in entries] == [True] * 3
    assert min(entry["metrics"]["balanced_accuracy"] for entry in entries) > 0.7
    assert (no_skill["kind"], no_skill["metrics"]["balanced_accuracy"]) == ("no_skill", 0.5)


def test_rows_that_one_model_was_trained_on_name_no_winner(server):
    memoriser = {"members": [member("extra_trees", n_estimators=20)]}
    for seed in (0, 1):
        server.train(mixed(300, seed=seed), name="unfair", recipe=memoriser)
    report = server.evaluate(mixed(300, seed=1), "unfair:1", "unfair:2")
    assert report["summary"].startswith("The comparison is unfair: unfair:2 was trained on")
    assert not [
        c for c in report["comparisons"] if c["significant"] and "unfair:2" in c["a"] + c["b"]
    ]
    assert 'class="best"' not in server.get(f"/reports/{report['id']}/html").text


def test_versions_with_the_same_probabilities_tie(server):
    server.train(rare(1500, 0.1), name="tied", recipe=QUICK)
    server.restack("tied", decision={"min_recall": 0.9})
    report = server.evaluate(rare(1500, 0.1, seed=1), "tied:1", "tied:2")
    summary, stacks = report["summary"], [e for e in report["entries"] if e["kind"] == "stack"]
    assert all(f"a recall of {stack['metrics']['recall']:.3f}" in summary for stack in stacks)
    assert "tied:1 ties with tied:2 on log loss" in summary
    assert "is best on log loss" not in summary
    assert "chosen by different rules" in summary


@pytest.mark.parametrize(("gap", "words"), [(1e-13, "a ties with b"), (8e-6, "by 0.000010")])
def test_a_gap_is_a_tie_or_has_enough_digits(gap, words):
    labels = np.arange(200) % 2

    def stack(name, confidence):
        own = Answers(np.abs(np.eye(2)[labels] - 1 + confidence), labels)
        return StackAnswers(name, own, {"m": own}, own, {}, {"m": 1}, "m")

    findings = evaluate_stacks(
        ClassTruth(labels, ["x", "y"], 1), [stack("a", 0.8 + gap), stack("b", 0.8)], "log_loss"
    )
    assert words in findings.summary


def test_a_stray_label_does_not_drag_the_means_down():
    clean, stray = rare(400, 0.4), rare(400, 0.4)
    stray.loc[0, "y"] = "maybe"
    model = train(stray, recipe=LOGISTIC)
    for metric in ("roc_auc", "balanced_accuracy", "f1_macro"):
        expected = train(clean, recipe=LOGISTIC).leaderboard[metric]["model:1"]
        assert model.leaderboard[metric]["model:1"] == pytest.approx(expected, abs=0.03)
    report, chances = model.evaluate(stray), model.predict(stray)
    expected = np.mean(
        [roc_auc_score(stray.y == c, chances[f"probability_{c}"]) for c in ("no", "yes")]
    )
    assert report.entries[0].metrics["roc_auc"] == pytest.approx(expected)
    assert "'maybe'" in warned(report)["class_too_small"].message


def test_a_restack_that_changes_nothing_does_not_seem_better():
    model = train(mixed(150), recipe={"preset": "auto"}, metric="f1", time_limit=4)
    same = restack(model)
    np.testing.assert_array_equal(
        same.leaderboard.iloc[:, 1:].astype(float), model.leaderboard.iloc[:, 1:].astype(float)
    )
    assert same.info.threshold == model.info.threshold
    other = restack(model, recipe={"combiner": {"algorithm": "greedy_selection"}})
    assert "members_chosen_on_these_rows" in warned(other)


@pytest.mark.parametrize("role", ["group_column", "time_column"])
def test_added_rows_of_known_groups_or_earlier_times_do_not_count_as_unseen(role):
    model = train(mixed(300).assign(key=np.arange(300) // 3), ignore=["key"], **{role: "key"})
    added = restack(model, mixed(200, seed=1).assign(key=np.arange(200)), refit=False)
    assert (added.info.row_count, warned(added)["rows_left_out"].count) == (400, 100)


def test_added_copies_of_training_rows_do_not_count_as_unseen():
    added = restack(
        train(mixed(300)), pd.concat([mixed(300)[:120], mixed(80, seed=1)]), refit=False
    )
    assert added.info.row_count == 380


def test_with_a_holdout_early_stopping_never_sees_the_combiners_rows(monkeypatch):
    validated, original = [], TunedLogistic.fit

    def spying(self, given):
        validated.extend(given.validation.positions if given.validation else [])
        return original(self, given)

    monkeypatch.setattr(TunedLogistic, "fit", spying)
    _, rows = labelled(mixed(400))
    fitted = fit(rows, members=[member("tuned_logistic")], scheme="holdout")
    assert validated
    assert set(validated).isdisjoint(fitted.scored)
    again = fit(rows, **fitted.recipe.model_dump())
    np.testing.assert_array_equal(again.outputs, fitted.outputs)


def test_a_bagged_learner_still_tunes_its_penalty():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(150, 60))).assign(y=random.integers(2, size=150))
    bagged = member("bagging", n_estimators=3) | {"base": {"algorithm": "tuned_logistic"}}
    assert train(frame, recipe={"members": [bagged]}).leaderboard.log_loss["bagging"] < 0.78


def test_compare_keeps_its_limit_beside_a_candidate_that_adapts(server):
    candidates = [{"name": "slow", "recipe": SLOW}, {"name": "fast", "recipe": {"preset": "fast"}}]
    request = {"dataset_id": server.upload(mixed(2000))["id"], "target": "y", "time_limit": 2}
    job = server.finished(server.post("/compare", json=request | {"candidates": candidates}))
    assert job["error"]["title"] == "Out of time"


def test_a_slow_candidate_takes_no_time_from_one_that_adapts(monkeypatch):
    now, allowed, original = [0.0], [], comparison.fit_stack

    def timed(rows, spec, seed, context, deadline):
        if spec.members is None:
            allowed.append(deadline - now[0])
        now[0] = deadline if spec.members is None else now[0] + 40
        return original(rows, spec, seed, context)

    monkeypatch.setattr(comparison, "fit_stack", timed)
    monkeypatch.setattr(comparison, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    candidates = [
        {"name": "slow", "recipe": LOGISTIC},
        {"name": "fast", "recipe": {"preset": "fast"}},
    ]
    request = CompareRequest(
        target="y", candidates=candidates, folds=2, time_limit=100, baselines=[]
    )
    with read(as_csv(mixed(100))) as table:
        comparison.compare(request, table, Context(Limits(), Pool(), started=0))
    assert allowed == pytest.approx([25, 25], rel=0.05)


def test_new_rows_with_few_different_values_are_not_taken_for_the_training_table():
    own, new = (customers(400, seed)[["plan", "churned"]] for seed in (0, 1))
    model = train(own, "churned", recipe=QUICK)
    assert "training_rows" not in warned(model.evaluate(new))
    assert "training_rows" in warned(model.evaluate(own[::-1]))
