import io
import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import foldstack
from foldstack.tasks.classification.label_sets import cutoffs_for
from foldstack.tasks.classification.predicting import ClassTarget
from foldstack.tasks.classification.truth import ClassTruth
from tests.support.samples import QUICK, as_rows, mixed, train
from tests.support.server import as_file


def drawn(count, seed=0):
    """The class 30 has about 3% of the rows."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 2)), columns=["a", "b"])
    scores = np.column_stack([1.5 * frame.a, 1.5 * frame.b, frame.a * 0 - 3])
    return frame.assign(y=10 + 10 * (scores + random.gumbel(size=scores.shape)).argmax(axis=1))


def covered(model, frame, coverage):
    sets = model.predict(frame, coverage=coverage).label_set
    return (
        pd.Series([y in own for y, own in zip(frame.y, sets, strict=True)]).groupby(frame.y).mean()
    )


def test_each_class_is_covered_and_a_rare_one_too():
    model, new = train(drawn(6000), task="classification"), drawn(20_000, seed=1)
    assert (model.predict(new).label == 30).mean() < 0.005
    for coverage in (0.8, 0.95):
        shares = covered(model, new, coverage)
        assert shares[[10, 20]].tolist() == pytest.approx([coverage] * 2, abs=0.025)
        assert shares[30] == pytest.approx(coverage, abs=0.07)
    with pytest.warns(UserWarning, match="at least 999 validation rows .* '30'"):
        assert model.predict(new[:1], coverage=0.999).attrs["warnings"]


def test_rows_of_few_kinds_are_covered():
    frame, new = (drawn(count, seed).round() // 2 for count, seed in ((3000, 0), (20_000, 1)))
    assert covered(train(frame, task="classification"), new, 0.8).min() > 0.76


@pytest.mark.parametrize("shift", [0, 0.8])
def test_the_coverage_is_exact_on_average_and_has_a_margin_where_periods_differ(shift):
    random, shares = np.random.default_rng(0), []
    for _ in range(150):
        periods = np.repeat(np.arange(7), [40] * 6 + [400])
        labels = random.integers(0, 3, len(periods))
        skill = 2 + shift * random.normal(size=7)[periods, None]
        outputs = softmax(skill * np.eye(3)[labels] + random.normal(size=(len(labels), 3)), axis=1)
        truth = ClassTruth(labels, [*"abc"], periods=periods if shift else None)
        cutoffs = cutoffs_for([(outputs[:240], truth.take(np.arange(240)))])
        marks = (
            ClassTarget("y", [*"abc"], cutoffs=cutoffs).covering(0.9).fields(outputs)["label_set"]
        )
        shares.append(marks[np.arange(len(labels)), labels][240:].mean())
    if shift:
        assert np.mean(np.array(shares) > 0.88) > 0.8
    else:
        assert np.mean(shares) == pytest.approx(0.9, abs=0.006)


def test_every_way_of_asking_gives_the_same_sets(server, tmp_path):
    frame, client = mixed(400, 3), foldstack.Client(server.url)
    frame["y"] = frame.y.map({"c0": 1, "c1": 2, "c2": 3})
    client.train(frame, "y", task="classification", name="sets", recipe=QUICK, progress=False)
    new, local = frame[:70], client.pull("sets")
    answers = local.predict(new, coverage=0.6)
    assert set(map(len, answers.label_set)) >= {0, 1} and "label_set" not in local.predict(new)
    pd.testing.assert_frame_equal(client.predict("sets", new, coverage=0.6), answers)
    pd.testing.assert_frame_equal(client.predict("sets", new[:0], coverage=0.6), answers[:0])
    texts = [list(map(str, each)) for each in answers.label_set]
    for rows in (as_rows(new), as_rows(new[:3])):
        sent = server.predict("sets", rows, coverage=0.6)["predictions"]
        assert [each["label_set"] for each in sent] == texts[: len(rows)]
    reply = server.post(
        "/predict/file", files=as_file(new), data={"model": "sets", "coverage": 0.6}
    )
    assert list(map(json.loads, pd.read_csv(io.BytesIO(reply.content)).label_set)) == texts
    inputs = [
        {"name": name, "shape": [1], "datatype": "BYTES", "data": [str(cell)]}
        for name, cell in new.dropna().iloc[0].items()
    ]
    reply = server.post(
        "/v2/models/sets/infer", json={"inputs": inputs, "parameters": {"coverage": 0.6}}
    )
    own = answers.label_set[new.dropna().index[0]]
    assert reply.json()["outputs"][-1]["data"] == [label in own for label in (1, 2, 3)]
    foldstack.to_sql(answers, "sets", f"sqlite:///{tmp_path}/db")
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        stored = [json.loads(each) for (each,) in database.execute("SELECT label_set FROM sets")]
    assert stored == answers.label_set.tolist()

    client.push(local, "sets")
    asked = {"version": 1, "challenger": {"version": 2, "share": 0.5}}
    server.put("/models/sets/aliases/live", json=asked).raise_for_status()
    shared = client.predict("sets@live", new, coverage=0.6)
    assert shared.label_set.tolist() == answers.label_set.tolist()
