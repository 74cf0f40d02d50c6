"""A list of targets in Python."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import foldstack
from foldstack.errors import InvalidInput
from foldstack.schemas.jobs import TrainRequest
from foldstack.settings import Limits
from foldstack.training.preview import preview
from tests.support.samples import as_csv, member, read, restack, train, warned
from tests.support.targets import JOINT, TAGS, TARGETS, marks_of, several, with_targets

EVERY = [*TARGETS, "tags"]


@pytest.fixture(scope="module")
def table():
    frame = several(500)
    return frame.assign(
        amount=frame.amount.where(frame.index % 3 > 0), y=frame.y.where(frame.index % 5 > 0)
    )


@pytest.fixture(scope="module")
def model(table):
    return train(table, EVERY, recipe=JOINT, protected=["colour"])


@pytest.fixture(scope="module")
def later():
    return several(400, seed=1)


def test_each_target_has_its_own_task_and_none_is_a_feature(model):
    info = model.info
    tasks = {name: own.task for name, own in info.targets.items()}
    assert list(tasks.values()) == ["classification", "classification", "regression", "multilabel"]
    assert [each.name for each in info.columns] == [*"abcd", "colour"]
    assert (info.task, info.targets["y"].positive_class) == ("multi_target", "yes")


def test_a_row_that_lacks_some_targets_teaches_the_others(model, table):
    counts = {name: own.row_count for name, own in model.report.targets.items()}
    assert counts == table[EVERY].count().to_dict()
    assert model.info.row_count == len(table)
    assert "partly_labelled" in warned(model)


def test_a_frame_has_the_columns_of_each_target(model, later):
    answers = model.predict(later, coverage=0.8, keep=["a"])
    assert list(answers.columns) == [
        *("a", "y.label", "y.probability_no", "y.probability_yes", "y.label_set", "kind.label"),
        *(f"kind.probability_{each}" for each in ("low", "mid", "top")),
        *("kind.label_set", "amount.value", "amount.low", "amount.high", "tags.labels"),
        *(f"tags.probability_{each}" for each in TAGS),
        "warnings",
    ]
    inside = later.amount.between(answers["amount.low"], answers["amount.high"])
    in_set = [
        truth in own for truth, own in zip(later.kind, answers["kind.label_set"], strict=True)
    ]
    assert [inside.mean(), np.mean(in_set)] == pytest.approx([0.8, 0.8], abs=0.08)
    empty = model.predict(later[:0], coverage=0.8, keep=["a"])
    assert dict(empty.dtypes[1:]) == dict(answers.dtypes[1:])
    pd.testing.assert_frame_equal(model.predict(later[:1], coverage=0.8, keep=["a"]), answers[:1])


def test_the_scores_are_those_of_scikit_learn(model, later):
    later = later.assign(amount=later.amount.where(later.index % 4 > 0))
    report, answers, known = model.evaluate(later), model.predict(later), later.amount.notna()
    losses = [
        metrics.log_loss(later[name], answers.filter(like=f"{name}.prob")) for name in ("y", "kind")
    ]
    rmse = metrics.root_mean_squared_error(later.amount[known], answers["amount.value"][known])
    of_tags = zip(marks_of(later.tags).T, answers.filter(like="tags.prob").T.values, strict=True)
    tags = np.mean([metrics.log_loss(*each) for each in of_tags])
    overall = report.entries[0].metrics
    assert overall["loss"] == pytest.approx(
        np.mean([*losses, tags, rmse / later.amount.std(ddof=0)])
    )
    assert overall["log_loss"] == pytest.approx(np.mean([*losses, tags]))
    own = {name: each.entries[0].metrics for name, each in report.targets.items()}
    assert (own["amount"]["rmse"], own["kind"]["log_loss"]) == pytest.approx((rmse, losses[1]))
    assert own["y"]["f1"] == pytest.approx(
        metrics.f1_score(later.y, answers["y.label"], pos_label="yes")
    )
    assert own["tags"]["f1_micro"] == pytest.approx(
        metrics.f1_score(marks_of(later.tags), marks_of(answers["tags.labels"]), average="micro")
    )
    assert "The no-skill baseline is beaten on each target." in report.summary
    assert all(each.fairness and each.comparisons for each in report.targets.values())


def test_an_evaluation_takes_the_targets_that_the_table_has(model, later, table):
    report = model.evaluate(later.drop(columns=["kind", "tags"]), by=["colour"])
    assert list(report.targets) == ["y", "amount"]
    assert len(report.segments) == len(report.targets["amount"].segments) == 3
    assert "training_rows" in {each.code for each in model.evaluate(table).warnings}


def test_each_target_is_explained_by_its_own_columns(model, later):
    rows, answers = later[:3], model.predict(later[:3], reasons=1)
    parts = model.explain(rows, target="amount")
    assert (parts.sum(axis=1) + parts.attrs["base"]).tolist() == pytest.approx(
        answers["amount.value"].tolist()
    )
    parts = model.explain(rows, target="tags", label="size")
    assert (parts.sum(axis=1) + parts.attrs["base"]["size"]).tolist() == pytest.approx(
        answers["tags.probability_size"].tolist()
    )
    leading = {name: next(iter(own.importance)) for name, own in model.info.targets.items()}
    assert leading.items() >= {"y": "a", "kind": "b", "amount": "c"}.items()
    assert set(answers["y.reason_1"]) == {"a"}
    with pytest.raises(InvalidInput, match="has several targets: 'y', 'kind'"):
        model.explain(rows)


def test_a_file_and_a_pickle_answer_alike_and_hold_no_amount(model, later, table, tmp_path):
    model.save(path := tmp_path / "several.foldstack")
    for copy in foldstack.load(path), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(copy.predict(later), model.predict(later))
    kept = copy._predictor.of_target("amount").sample.targets
    assert np.isin(kept, table.amount).mean() < 0.05
    assert copy.leaderboard_of("kind").equals(model.leaderboard_of("kind"))


def test_the_pages_have_a_part_for_each_target(model):
    report, card = model.report.to_html(), model.card().to_html()
    assert all(f"The report on {each}" in report and f"The target {each}" in card for each in EVERY)
    assert report.count("<html") == report.count("</html>") == card.count("</html>") == 1


def test_out_of_fold_answers_stand_beside_the_truth(model, table):
    found = model.out_of_fold
    assert found["amount.label"].equals(table.amount.rename("amount.label"))
    assert (marks_of(found["tags.label"]) == marks_of(table.tags)).all()
    known = table.y.notna()
    accuracy = (found["y.prediction"] == table.y)[known].mean()
    assert accuracy == pytest.approx(model.report.targets["y"].entries[0].metrics["accuracy"])


def test_a_new_version_keeps_each_task_and_positive_class():
    frame = with_targets(200).assign(kind=lambda own: own.index % 6)
    first = train(
        frame, TARGETS, recipe=JOINT, positive_class="no", column_kinds={"kind": "number"}
    )
    second = restack(first, with_targets(100, seed=2).assign(kind=1), metric="mcc")
    targets = second.info.targets
    assert (targets["y"].positive_class, targets["kind"].task) == ("no", "regression")
    assert (second.info.row_count, targets["y"].metric, targets["kind"].metric) == (
        300,
        "mcc",
        "rmse",
    )


def test_noise_shows_no_skill_though_other_targets_are_copies_of_it():
    frame = with_targets(400).assign(noise=np.random.default_rng(3).choice(["no", "yes"], 400))
    frame = frame.assign(twin=frame.noise, level=(frame.noise == "yes") + frame.index / 1e4)
    model = train(
        frame, [*TARGETS, "noise", "twin", "level"], recipe=None, preset="fast", time_limit=6
    )
    lines = model.leaderboard_of("noise")
    assert lines.log_loss["model:1"] > lines.log_loss["no_skill"] - 0.005
    assert "is not clearly beaten on 'noise', 'twin'" in model.report.summary


def test_a_target_with_few_values_gains_from_one_that_has_many():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(x := random.normal(size=(1500, 40))).add_prefix("x")
    truth = x.sum(axis=1) / 6
    frame["common"], frame["scarce"] = (truth + random.normal(size=1500) / 2 for _ in range(2))
    fitted = frame[:1000].assign(scarce=frame.scarce[:60])
    recipe = {"members": [member("ridge")]}
    together = train(fitted, ["common", "scarce"], recipe=recipe).predict(frame[1000:])
    alone = train(fitted.drop(columns="common"), "scarce", recipe=recipe).predict(frame[1000:])
    errors = [(each - truth[1000:]).std() for each in (together["scarce.value"], alone.value)]
    assert errors[0] < 0.6 * errors[1]


def test_groups_and_time_are_shared_and_each_target_has_both_scores():
    frame = with_targets(600).assign(customer=lambda own: [f"c{n % 60}" for n in own.index])
    frame["amount"] += np.random.default_rng(0).normal(0, 150, 60)[frame.index % 60]
    model = train(frame, TARGETS, recipe=JOINT)
    assert model.info.validation.group_column == "customer"
    new, known = (each.metrics["rmse"].value for each in model.info.targets["amount"].expected)
    assert known < 0.7 * new


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": []}, "name of a column, or a list"),
        ({"target": ["y", "Y"]}, "named twice"),
        ({"target": ["y", "knid"]}, "no column 'knid'"),
        ({"ignore": ["kind"]}, "'kind' cannot also be ignored"),
        ({"monotone": {"a": "increasing"}}, "for one target"),
        ({"horizon": 3}, "A forecast has one target"),
        ({"positive_class": "maybe"}, "No target has two classes of which one is 'maybe'"),
        ({"metric": "f1_micro"}, "'f1_micro'"),
        ({"metric": metrics.accuracy_score}, "cannot score several targets"),
        ({"target": ["kind", "amount"], "decision": {"min_recall": 0.9}}, "no target has those"),
        ({"recipe": {"combiner": {"algorithm": "nnls"}}}, "'nnls' cannot be used for multi_target"),
    ],
)
def test_what_does_not_suit_several_targets_is_refused(options, words):
    with pytest.raises(InvalidInput, match=words):
        train(with_targets(60), **{"target": TARGETS} | options)


def test_a_leak_of_any_one_target_or_tag_is_named():
    frame = several(300)
    leaky = frame.assign(k=frame.kind, sum=frame.a + frame.b, late=frame.tags.str.contains("late"))
    model = train(leaky, ["y", "kind", "sum", "tags"], recipe=JOINT)
    said = {w.column: w.message for w in model.info.warnings if w.code == "possible_leak"}
    assert "predicts 'kind'" in said.pop("k")
    assert "predicts 'late'" in said.pop("late")
    assert [each[:32] for each in said.values()] == ["'sum' can be computed exactly fr"]


def test_on_a_wide_table_each_target_is_checked_for_leaks_before_further_tags(monkeypatch):
    monkeypatch.setattr("foldstack.training.validation.leaks._MOST_PAIRS", 1)
    frame = several(300).assign(k=lambda own: own.kind)
    request = TrainRequest(target=["tags", "kind"])
    found = preview(request, read(as_csv(frame)), {}, Limits.read())
    assert [w.column for w in found.warnings if w.code == "possible_leak"] == ["k"]
