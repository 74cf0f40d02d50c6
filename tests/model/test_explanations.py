import io
import itertools
import math
import shutil
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import foldstack
from foldstack.errors import InvalidInput, TooLarge
from foldstack.model import explanations
from foldstack.model.explanations import Explainer
from foldstack.runtime import terms
from foldstack.server.store import Store
from foldstack.settings import Settings
from tests.support.samples import QUICK_AMOUNTS, amounts, as_rows, member, mixed, reviews, train
from tests.support.server import Server, as_file


def exact_shapley(predict, row, background):
    """From the definition, through nothing but `predict`."""
    names = list(background)
    subsets = [s for n in range(len(names) + 1) for s in itertools.combinations(names, n)]
    mixed_rows = pd.concat([background.assign(**row[list(subset)]) for subset in subsets])
    means = predict(mixed_rows).reshape(len(subsets), -1).mean(axis=1)
    worth = dict(zip(map(frozenset, subsets), means, strict=True))
    return [
        sum(
            (worth[subset | {name}] - value) / math.comb(len(names) - 1, len(subset))
            for subset, value in worth.items()
            if name not in subset
        )
        / len(names)
        for name in names
    ]


@pytest.mark.parametrize("task", ["two classes", "three classes", "amounts"])
def test_contributions_are_near_the_exact_shapley_values_and_add_up(task):
    """The exact values are against the real rows, where the model has invented ones."""
    if task == "amounts":
        frame, label, answer = amounts(100), None, "value"
        model = train(frame, recipe=QUICK_AMOUNTS)
    else:
        frame, label, answer = mixed(100, 2 + ("three" in task)), "c1", "probability_c1"
        members = [member("logistic_regression"), member("lightgbm", min_child_samples=5)]
        model = train(frame, recipe={"members": members})
    frame = frame.drop(columns="y")
    ours = model.explain(frame[:2], label=label)
    exact = [
        exact_shapley(lambda rows: model.predict(rows)[answer].to_numpy(), row, frame[ours.columns])
        for _, row in frame[:2].iterrows()
    ]
    # With so few rows to invent from, small contributions are off by about a point of probability.
    assert np.linalg.norm(ours.to_numpy() - exact) < max(0.05 * np.linalg.norm(exact), 0.015)
    base = ours.attrs["base"][label] if label else ours.attrs["base"]
    answers = model.predict(frame)[answer]
    assert base == pytest.approx(answers.mean(), rel=1e-3)
    np.testing.assert_allclose(base + ours.sum(axis=1), answers[:2], rtol=1e-9)


def test_a_rare_flag_counts_for_the_variance_that_it_makes():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=5000), "flag": random.random(5000) < 0.004})
    frame["y"] = frame.x + 40 * frame.flag
    model = train(frame, recipe={"members": [member("linear_regression")], "folds": 2})
    sizes = (frame[["x", "flag"]] - frame[["x", "flag"]].mean()).abs().mean() * [1, 40]
    assert model.info.importance["flag"] == pytest.approx(sizes.flag / sizes.sum(), abs=0.05)


def test_a_rule_of_three_columns_among_a_hundred_shares_its_credit_evenly():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 100)) + 0.5).add_prefix("x")
    rule = ["x1", "x2", "x3"]
    frame["y"] = (frame[rule] > 1).all(axis=1)
    model = train(frame, recipe={"members": [member("decision_tree", max_depth=3)], "folds": 2})
    row = frame[:1].assign(**dict.fromkeys(rule, 2.0))

    def predict(rows):
        return model.predict(
            rows.reindex(columns=frame.columns, fill_value=0)
        ).probability_true.to_numpy()

    exact, ours = exact_shapley(predict, row.iloc[0], frame[rule]), model.explain(row)[rule]
    assert np.linalg.norm(ours - exact) < 0.05 * np.linalg.norm(exact)


def test_explaining_warns_of_a_cell_as_predicting_does():
    model = train(frame := mixed(100))
    rows = frame[:1].assign(a="twelve", town=None)
    with pytest.warns(UserWarning, match="'twelve' in 'a' is not a number"):
        (warning,) = (w for w in model.explain(rows).attrs["warnings"] if w["column"] == "a")
    assert warning["message"] == model.predict(rows).warnings[0]


def test_a_text_is_one_column_and_what_tells_nothing_matters_least():
    frame = reviews(400)
    model = train(frame, recipe={"members": [member("logistic_regression")]})
    assert list(model.explain(frame[:3])) == ["review", "noise", "x"]
    assert model.explain(frame[:0]).shape == (0, 3)
    importance = model.info.importance
    assert list(importance) == ["review", "x", "noise"]
    assert sum(importance.values()) == pytest.approx(1, abs=1e-3)
    assert model.report.importance == importance


def test_every_way_gives_the_same_values_whatever_comes_with_the_row(server, model, tmp_path):
    frame = mixed(5, seed=7).drop(columns="y")
    rows = as_rows(frame)
    together = server.post("/explain", json={"model": "mixed", "rows": rows}).json()["explanations"]
    alone = server.post("/explain", json={"model": "mixed", "rows": rows[3:4]}).json()
    assert alone["explanations"][0]["contributions"] == together[3]["contributions"]
    predicted = server.predict("mixed", rows)["predictions"]
    for explanation, prediction in zip(together, predicted, strict=True):
        assert explanation["label"] == model["positive_class"]
        total = explanation["base"] + sum(explanation["contributions"].values())
        assert total == pytest.approx(prediction["probabilities"][explanation["label"]], abs=1e-9)

    (tmp_path / "m.foldstack").write_bytes(server.export_model("mixed"))
    in_python = foldstack.load(tmp_path / "m.foldstack").explain(frame)
    over_http = pd.DataFrame([each["contributions"] for each in together])
    pd.testing.assert_frame_equal(in_python, over_http[in_python.columns])

    reply = server.post(
        "/predict/file", files=as_file(frame), data={"model": "mixed", "reasons": 2}
    )
    lines = pd.read_csv(io.BytesIO(reply.content))
    assert lines.label.nunique() == 2
    for (_, line), explanation in zip(lines.iterrows(), together, strict=True):
        sign, shares = 1 if line.label == explanation["label"] else -1, explanation["contributions"]
        in_favour = [name for name, share in shares.items() if sign * share > 0][:2]
        assert line[["reason_1", "reason_2"]].dropna().tolist() == in_favour
        assert line.reason_1_contribution == pytest.approx(shares[line.reason_1])
    assert "Which columns matter" in server.get(f"/reports/{model['report_id']}/html").text


def test_what_cannot_be_explained_is_refused_with_the_cause(monkeypatch):
    frame = mixed(60)
    model = train(frame)
    with pytest.raises(InvalidInput, match="'c7' is not a class"):
        model.explain(frame, label="c7")
    monkeypatch.setenv("FOLDSTACK_MAX_EXPLAINED_CELLS", "30")
    with pytest.raises(TooLarge, match="MAX_EXPLAINED_CELLS"):
        model.explain(frame)


def test_the_estimated_time_is_near_the_real_one_and_follows_the_texts(monkeypatch):
    """The clock counts the bytes of text that are scored, since a real one would vary."""
    predictor, scored = train(reviews(150))._predictor, [0]
    original = terms._project

    def counting(content, *others):
        scored[0] += len(content)
        return original(content, *others)

    monkeypatch.setattr(terms, "_project", counting)
    monkeypatch.setattr(explanations, "time", SimpleNamespace(thread_time=lambda: scored[0] / 1e9))
    for length in (12, 400):
        rows, _ = predictor.encoder.encode(as_rows(reviews(3, length=length, seed=1)), False)
        scored[0] = 0
        Explainer(predictor).explain(rows)
        seconds = scored[0] / 1e9
        Explainer(predictor).check_seconds(rows, Settings(max_explain_seconds=6 * seconds))
        with pytest.raises(TooLarge, match="MAX_EXPLAIN_SECONDS"):
            Explainer(predictor).check_seconds(rows, Settings(max_explain_seconds=seconds / 3))


def test_a_model_of_format_1_is_explained_and_monitored_from_its_table(tmp_path):
    shutil.copytree(Path(__file__).parent.parent / "fixtures/format_1/store", tmp_path / "store")
    with closing(Store(Settings(store=tmp_path / "store"))) as store:
        store.datasets.delete(store.registry.get("voting").dataset_ids[0])
    with Server(tmp_path / "store", "--no-worker") as server:
        kept, bare = (server.get(f"/models/{name}").json() for name in ("operators", "voting"))

        def explain(model):
            return server.post(
                "/explain", json={"model": model["id"], "rows": [model["example_row"]]}
            )

        (explanation,) = explain(kept).json()["explanations"]
        (prediction,) = server.predict(kept["id"], [kept["example_row"]])["predictions"]
        total = explanation["base"] + sum(explanation["contributions"].values())
        assert total == pytest.approx(prediction["probabilities"][prediction["label"]])
        assert server.get("/models/operators/monitoring").json()["row_count"] == 1
        assert explain(
            server.import_model(server.export_model("operators", include_training_rows=True))
        ).is_success

        assert "table, which is gone" in explain(bare).json()["detail"]
        server.predict(bare["id"], [bare["example_row"]])
        assert server.get("/models/voting/monitoring").json()["status"] == "unmonitored"
        copy = server.import_model(
            server.export_model("voting", include_training_rows=True), name="copy"
        )
        assert "table, which is gone" in explain(copy).json()["detail"]

        history = server.get("/models/voting/history").json()["items"]
        assert [each["action"] for each in history] == ["move_alias", "publish"]


def test_a_new_threshold_keeps_the_reasons(server, model):
    moved = server.restack(model["id"], name="bolder", decision={"threshold": 0.15})
    one, other = (
        server.post("/explain", json={"model": each["id"], "rows": [model["example_row"]]}).json()
        for each in (model, moved)
    )
    assert one["explanations"] == other["explanations"]
    assert moved["importance"] == model["importance"]
