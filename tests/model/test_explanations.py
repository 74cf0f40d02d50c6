import io
import itertools
import math
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import foldstack
from foldstack.errors import InvalidInput, TooLarge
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
    """A table of 100 rows is its own background."""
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
    assert np.linalg.norm(ours.to_numpy() - exact) < 0.05 * np.linalg.norm(exact)
    base = ours.attrs["base"][label] if label else ours.attrs["base"]
    answers = model.predict(frame)[answer]
    assert base == pytest.approx(answers.mean())
    np.testing.assert_allclose(base + ours.sum(axis=1), answers[:2], rtol=1e-9)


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
    for (_, line), explanation in zip(
        pd.read_csv(io.BytesIO(reply.content)).iterrows(), together, strict=True
    ):
        largest = list(explanation["contributions"].items())[:2]
        assert [line.reason_1, line.reason_2] == [name for name, _ in largest]
        assert line.reason_2_contribution == pytest.approx(largest[1][1])
    assert "Which columns matter" in server.get(f"/reports/{model['report_id']}/html").text


def test_what_cannot_be_explained_is_refused_with_the_cause(monkeypatch):
    frame = mixed(60)
    model = train(frame)
    with pytest.raises(InvalidInput, match="'c7' is not a class"):
        model.explain(frame, label="c7")
    monkeypatch.setenv("FOLDSTACK_MAX_EXPLAINED_CELLS", "30")
    with pytest.raises(TooLarge, match="MAX_EXPLAINED_CELLS"):
        model.explain(frame)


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
        assert explain(server.import_model(server.export_model("operators"))).is_success

        assert "table, which is gone" in explain(bare).json()["detail"]
        server.predict(bare["id"], [bare["example_row"]])
        assert server.get("/models/voting/monitoring").json()["status"] == "unmonitored"
        copy = server.import_model(server.export_model("voting"), name="copy")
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
