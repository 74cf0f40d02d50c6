import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from foldstack.data.columns.table_encoding import encode_table
from foldstack.evaluation.monitoring import drift
from foldstack.model import histograms
from tests.support.samples import as_csv, member, read, train


def table(count, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 3)).round(3), columns=["a", "b", "idle"])
    return frame.assign(
        spiky=np.where(random.random(count) < 0.9, 0, random.lognormal(5, 1, count)).round(),
        colour=random.choice(["red", "green", "blue"], count, p=[0.6, 0.3, 0.1]),
        shop=[f"s{number}" for number in random.zipf(1.3, count) % 5000],
        day=(
            pd.Timestamp(2000 + seed % 200, 1, 1)
            + pd.to_timedelta(random.integers(0, 300, count), "D")
        ).astype(str),
        y=np.where(frame.a + frame.b + random.logistic(size=count) > 0, "yes", "no"),
    )


@pytest.fixture(scope="module")
def predictor():
    recipe = {"members": [member("lightgbm", n_estimators=30, num_leaves=4)]}
    return train(
        table(1000, 0), recipe=recipe, column_kinds={"shop": "category"}
    )._trained.predictor


def counts_of(predictor, frame, periods=1):
    with read(as_csv(frame)) as opened:
        _, rows, _ = encode_table(predictor.encoder, opened)
    values = predictor.monitored.of(rows.matrix, predictor.score(rows).outputs)
    bins = histograms.bins_of(values, predictor.sample.cuts, predictor.monitored.kinds)
    return [histograms.counted(part) for part in np.array_split(bins, periods, axis=1)]


def moved(predictor, counts):
    return {each.name: each.change for each in drift.drifts(predictor, counts) if each.drifted}


def test_rows_like_those_of_training_seldom_raise_an_alarm(predictor):
    periods = counts_of(predictor, table(40_000, 1), periods=200)
    assert sum(bool(moved(predictor, counts)) for counts in periods) <= 10
    assert not moved(predictor, sum(periods))


@pytest.mark.parametrize(
    ("column", "change", "said"),
    [
        ("idle", lambda own: own + 0.5, "is higher"),
        ("idle", lambda own: own - 0.5, "is lower"),
        ("idle", lambda own: own * 2, "has another distribution"),
        ("idle", lambda own: own.mask(own.index % 10 == 0), "missing or unreadable in 10%"),
        ("day", lambda own: own.mask(own.index % 10 == 0), "missing or unreadable in 10%"),
        ("colour", lambda own: own.mask(own.index % 10 == 0, "pink"), "never seen before in 10%"),
        ("colour", lambda own: own.mask(own.index % 3 == 0, "blue"), "is 'blue' in"),
    ],
)
def test_a_change_is_found_named_alone_and_described(predictor, column, change, said):
    frame = table(1000, 2)
    found = moved(predictor, *counts_of(predictor, frame.assign(**{column: change(frame[column])})))
    assert list(found) == [column]
    assert said in found[column]


def test_a_small_change_is_no_drift_however_sure_it_is():
    trained, seen = np.array([[[500_000, 500_000]], [[540_000, 460_000]]])
    assert drift._p_values(trained, seen) < 1e-100
    assert not drift.measure(trained, seen)[1].any()


def test_chance_is_scipys_g_test():
    counts = np.array([[30, 0, 12, 5, 0], [51, 0, 9, 22, 1]])
    expected = chi2_contingency(counts[:, counts.any(axis=0)], lambda_="log-likelihood").pvalue
    assert drift._p_values(counts[:1], counts[1:])[0] == pytest.approx(expected)
