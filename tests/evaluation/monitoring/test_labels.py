from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from foldstack.server.operations.monitoring import are_selective
from tests.evaluation.monitoring.simulated import DAY, HOUR, MONTH, START, Served, fitted, scored
from tests.support.samples import amounts, rare


@pytest.fixture(scope="module")
def models():
    made = {share: fitted(rare(8000, share)) for share in (0.02, 0.3)}
    return made | {"amounts": fitted(amounts(2000), "ridge")}


def spending(month, first_id=0, count=600):
    own, random = np.random.default_rng(first_id), np.random.default_rng(100 + month)
    usage = random.normal(50, 15, count)
    spent = usage + own.normal(0, 15, count) + random.normal(0, 10, count)
    ids = [f"C{number:05}" for number in range(first_id, first_id + count)]
    return pd.DataFrame({"customer": ids, "usage": usage, "y": spent + 100})


@pytest.fixture(scope="module")
def keyed():
    return fitted(pd.concat(map(spending, range(6)), ignore_index=True), "ridge")


def rows_for(model, count, seed):
    return amounts(count, seed) if model == "amounts" else rare(count, model, seed)


def top(values, count):
    return np.asarray(values) >= np.sort(values)[-count]


def some(frame, share):
    return np.random.default_rng(len(frame)).random(len(frame)) < share


PARTS = {
    "all": lambda frame, outputs: some(frame, 1),
    "a fifth": lambda frame, outputs: some(frame, 0.2),
    "top scores": lambda frame, outputs: top(outputs[:, 1], 200),
    "top values": lambda frame, outputs: top(outputs[:, 0], 200),
    "positives": lambda frame, outputs: frame.y == "yes",
    "negatives": lambda frame, outputs: frame.y == "no",
    "positives first": lambda frame, outputs: (frame.y == "yes") | some(frame, 0.2),
    "top positives": lambda frame, outputs: (frame.y == "yes") & top(outputs[:, 1], 1000),
    "mistakes": lambda frame, outputs: (frame.y == "yes") != (outputs[:, 1] > 0.5),
    "large amounts": lambda frame, outputs: top(frame.y, 300),
    "small amounts": lambda frame, outputs: top(-frame.y, 3000),
}
CHANGES = {
    "shuffled": lambda y: y.sample(frac=1, random_state=0).to_numpy(),
    "more positives": lambda y: y.mask(y.index % 20 == 0, "yes"),
    "higher": lambda y: y + 30,
}
STEADY = [(0.02, part) for part in list(PARTS)[:-2]]
STEADY += [(0.3, part) for part in ("positives", "positives first", "mistakes")]
STEADY += [("amounts", part) for part in [*list(PARTS)[:4], *list(PARTS)[-2:]]]
CHANGED = [
    (0.02, "shuffled", "all"),
    (0.02, "shuffled", "top scores"),
    (0.02, "more positives", "a fifth"),
    (0.02, "more positives", "positives"),
    (0.3, "shuffled", "a fifth"),
    (0.3, "shuffled", "top scores"),
    ("amounts", "higher", "a fifth"),
    ("amounts", "shuffled", "top values"),
]


def judged(predictor, frame, part):
    served = Served(predictor)
    outputs = served.predict(frame)
    chosen = np.asarray(PARTS[part](frame, outputs))
    served.label(outputs[chosen], frame.y[chosen])
    return served.report(), are_selective(served, predictor, [START])[0]


@pytest.mark.parametrize(("model", "part"), STEADY)
def test_labels_for_a_part_of_the_rows_contradict_nothing(models, model, part):
    found, is_left_out = judged(models[model], rows_for(model, 6000, 1), part)
    if not part.endswith("amounts"):  # The model foresees those so well that they agree with it.
        assert is_left_out == (part not in ("all", "a fifth", "top scores", "top values"))
    assert found.status == "ok"
    if part in ("positives", "mistakes"):
        assert "too selective" in found.summary
    elif part in ("all", "a fifth", "top scores"):
        assert "agree with the estimate" in found.summary


@pytest.mark.parametrize(("model", "change", "part"), CHANGED)
def test_a_real_change_is_found_in_a_part_too(models, model, change, part):
    frame = rows_for(model, 6000, 1)
    found, is_left_out = judged(models[model], frame.assign(y=CHANGES[change](frame.y)), part)
    assert not is_left_out or part == "positives"
    assert found.status == "contradicted"


@pytest.mark.parametrize("least", [0.2, 0.5])
def test_the_estimate_for_the_top_rows_of_a_rare_class_is_right(models, least):
    served, frame = Served(models[0.02]), rare(40_000, 0.02, 1)
    frame = frame[scored(models[0.02], frame)[1][:, 1] > least]
    flagged, actual = served.predict(frame)[:, 1] > 0.5, frame.y == "yes"
    found = served.report().estimated
    assert found["recall"].value == pytest.approx(metrics.recall_score(actual, flagged), abs=0.1)
    assert found["accuracy"].low < metrics.accuracy_score(actual, flagged) < found["accuracy"].high


@pytest.mark.parametrize("first_id", [0, 5000], ids=["known", "new"])
def test_the_estimate_knows_whether_the_customers_are_known(keyed, first_id):
    served, frame = Served(keyed), spending(9, first_id)
    served.label(served.predict(frame), frame.y)
    found = served.report()
    assert found.status == "ok"
    rows = "new_groups" if first_id else "known_groups"
    (expected,) = (each.metrics["rmse"].value for each in keyed.spec.expected if each.rows == rows)
    assert found.estimated["rmse"].value == pytest.approx(expected, rel=0.07)


def test_a_year_of_late_outcomes_with_the_positives_first(models):
    served, months, looks = Served(models[0.3]), [], []
    for month in range(10):
        frame = rare(2000, 0.3, month + 1)
        if month in (4, 5, 6):
            frame["y"] = CHANGES["shuffled"](frame.y)
        months.append((served.predict(frame, month * MONTH), frame.y))
        for age, outcome in ((1, "yes"), (2, "no"))[:month]:
            outputs, labels = months[month - age]
            chosen = (labels == outcome).to_numpy()
            served.label(outputs[chosen], labels[chosen], (month - age) * MONTH)
        looks.append(served.report().status)
    assert looks[:5] == ["ok"] * 5 and looks[6:] == ["contradicted"] * 3 + ["ok"]
    since, until = (datetime.fromtimestamp(START + month * MONTH, UTC) for month in (3, 4))
    found, (outputs, labels) = served.report(since=since, until=until).realised, months[3]
    assert found["roc_auc"].value == pytest.approx(metrics.roc_auc_score(labels, outputs[:, 1]))


def test_the_latest_labels_decide_however_many_came_before(models):
    served, frame = Served(models[0.3]), rare(9601, 0.3, 1)
    frame.loc[9000:9299, "y"] = CHANGES["shuffled"](frame.y[9000:9300])
    looks = []
    for hour, part in enumerate([frame[:9000], frame[9000:9300], frame[9300:9301], frame[9301:]]):
        served.label(served.predict(part, hour * HOUR), part.y, hour * HOUR)
        looks.append(served.report().status)
    assert looks == ["ok", "contradicted", "contradicted", "ok"]


def test_the_luck_of_the_same_few_customers_does_not_add_up(models):
    served, frame = Served(models[0.3]), rare(100, 0.3, 1)
    frame.loc[:29, "y"] = CHANGES["shuffled"](frame.y[:30])
    for day in range(30):
        served.label(served.predict(frame, day * DAY), frame.y, day * DAY)
    found = served.report()
    assert found.realised["log_loss"].value > 1.15 * found.estimated["log_loss"].value
    assert found.status == "ok"
