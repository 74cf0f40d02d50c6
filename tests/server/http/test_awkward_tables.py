"""Tables that other tools get wrong."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score

from tests.support.samples import QUICK, as_csv, as_rows, member, mixed
from tests.support.server import codes

FRAME = mixed(100)
RANDOM = np.random.default_rng(0)
FAST = {"preset": "fast"}


def kinds(model):
    return {column["name"]: column["kind"] for column in model["columns"]}


def stack_of(model):
    return next(entry for entry in model["leaderboard"] if entry["kind"] == "stack")


@pytest.mark.parametrize("preset", ["auto", "chen2017"])
def test_a_class_of_one_row_is_kept(server, preset):
    frame = FRAME.assign(y=["a"] * 50 + ["b"] * 49 + ["lone"])
    model = server.train(frame, name="rare", time_limit=8, recipe={"preset": preset})
    assert model["classes"] == ["a", "b", "lone"]
    assert any("'lone'" in w["message"] for w in model["warnings"] if w["code"] == "rare_class")
    np.testing.assert_allclose(np.sum(server.probabilities("rare", as_rows(frame)), axis=1), 1)


def test_near_copies_of_a_customer_do_not_lift_the_score(server):
    frame = pd.DataFrame(np.repeat(RANDOM.normal(size=(20, 5)), 10, axis=0)).add_prefix("x")
    frame = (frame + RANDOM.normal(0, 0.01, frame.shape)).assign(customer=np.repeat(range(20), 10))
    frame["y"] = frame.customer % 2
    grouped = server.train(frame, name="copies", group_column="customer", recipe=FAST)
    found = server.train(frame, name="copies", ignore=["customer"], recipe=FAST)
    leaky = server.train(
        frame, name="copies", ignore=["customer"], validation="random", recipe=FAST
    )
    assert stack_of(found)["metrics"]["accuracy"] < 0.7
    assert stack_of(grouped)["metrics"]["accuracy"] < 0.7 < stack_of(leaky)["metrics"]["accuracy"]
    assert "customer" not in grouped["example_row"]


@pytest.mark.parametrize("group", [None, "colour_and_size"])
def test_dated_rows_are_scored_only_from_their_past(server, group):
    frame = mixed(600).assign(day=pd.date_range("2024-01-01", periods=600))
    frame["colour_and_size"] = frame.colour + frame.whole.astype(str)
    model = server.train(frame, name="dated", time_column="day", group_column=group, recipe=FAST)
    assert kinds(model)["day"] == "datetime"
    assert server.get(f"/reports/{model['report_id']}").json()["row_count"] < 450
    assert server.predict("dated", [model["example_row"]], strict=True)["predictions"]


def test_a_small_noisy_table_gets_a_simple_stack(server):
    frame = FRAME.assign(y=RANDOM.integers(0, 2, 100))
    model = server.train(frame, name="noisy", time_limit=8)
    assert (model["recipe"]["layers"], model["recipe"]["combiner"]["algorithm"]) == (
        [],
        "log_weights",
    )
    assert (
        np.abs(np.array(server.probabilities("noisy", as_rows(mixed(200, seed=1)))) - 0.5).mean()
        < 0.15
    )


def test_boolean_labels_stay_words(server):
    rows = as_rows(FRAME.assign(y=FRAME.y == "c1"))
    request = {"name": "truth", "target": "y", "rows": rows, "recipe": QUICK}
    model = server.model_of(server.post("/train", json=request))
    assert (model["classes"], model["positive_class"]) == (["false", "true"], "true")
    assert server.evaluate(FRAME.assign(y="TRUE"), "truth")["row_count"] == 100


@pytest.mark.parametrize("positive", ["fraud", "ok"])
def test_the_positive_class_is_honoured_and_echoed(server, positive):
    frame = FRAME.replace({"c0": "fraud", "c1": "ok"})
    model = server.train(frame, name="fraud", positive_class=positive, recipe=QUICK)
    report = server.evaluate(frame, "fraud")
    labels = [each["label"] for each in server.predict("fraud", as_rows(frame))["predictions"]]
    assert model["positive_class"] == report["positive_class"] == positive
    for name, score in {"precision": precision_score, "recall": recall_score}.items():
        expected = score(frame.y, labels, pos_label=positive)
        assert report["entries"][0]["metrics"][name] == pytest.approx(expected)


def test_a_null_in_a_whole_number_column_is_the_same_alone_and_in_a_batch(server, model):
    row = model["example_row"] | {"whole": None}
    alone = server.predict("mixed", [row], strict=True)["predictions"]
    assert alone == server.predict("mixed", [row, model["example_row"]])["predictions"][:1]


def test_odd_columns_are_each_dealt_with(server):
    frame = FRAME.assign(
        code=["001", "01", "1", "1"] * 25,
        region=["NA", "EU"] * 50,
        empty=None,
        constant=7,
        giveaway=FRAME.y + "!",
        y=[None, *FRAME.y[1:].replace({"c0": "None"})],
    )
    content = b"row" + frame.to_csv().replace(",b,", ",a,", 1).encode()
    model = server.train(content, name="odd", recipe=QUICK)
    columns = {column["name"]: column for column in model["columns"]}
    assert columns["code"]["categories"] == ["001", "01", "1"]
    assert columns["region"]["categories"] == ["EU", "NA"]
    assert {name for name, kind in kinds(model).items() if kind == "ignored"} == {
        "row",
        "empty",
        "constant",
    }
    assert (model["classes"], model["row_count"], "a_2" in columns) == (["None", "c1"], 99, True)
    assert codes(model) >= {"unlabelled_rows", "repeated_name", "possible_leak", "ignored_column"}


def test_fifty_thousand_distinct_strings_are_an_identifier(server):
    frame = mixed(50_000).assign(key=[f"k{n}" for n in range(50_000)])
    model = server.train(
        frame, name="keyed", recipe={"members": [member("naive_bayes")], "folds": 2}
    )
    assert kinds(model)["key"] == "ignored"
    assert len(str(model)) < 50_000


@pytest.mark.parametrize(
    "frame",
    [
        FRAME[["colour", "town", "y"]],
        FRAME[["a", "y"]],
        pd.DataFrame(RANDOM.normal(size=(30, 120))).add_prefix("x").assign(y=[0, 1] * 15),
        pd.DataFrame({"x": [1, 2, 8, 9], "y": list("aabb")}),
        mixed(1500, 60),
    ],
    ids=["only categories", "one feature", "more columns than rows", "four rows", "many classes"],
)
@pytest.mark.slow
def test_auto_copes_with_any_shape(server, frame):
    model = server.train(as_csv(frame), name="shape", time_limit=5)
    assert not [w for w in model["warnings"] if w["code"] == "member_dropped"]
    np.testing.assert_allclose(np.sum(server.probabilities("shape", as_rows(frame[:9])), axis=1), 1)
