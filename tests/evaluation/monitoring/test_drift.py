import calendar
import time
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import foldstack
from foldstack.evaluation.monitoring.drift import Watch
from foldstack.evaluation.monitoring.histogram_tests import p_values
from foldstack.model import histograms
from foldstack.model.predictor import Predictor
from tests.evaluation.monitoring.simulated import DAY, HOUR, MONTH, START, Served, scored
from tests.support.samples import member, train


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


@pytest.fixture(scope="module")
def usual(predictor):
    return scored(predictor, table(20_000, 1))[0]


@pytest.fixture(scope="module")
def shifted(predictor):
    frame = table(5000, 2)
    return scored(predictor, frame.assign(idle=frame.idle + 0.7))[0]


def drawn(bins, count, random):
    return bins[:, random.integers(bins.shape[1], size=count)]


def moved(predictor, frame):
    found, _ = Watch(predictor).now([histograms.counted(scored(predictor, frame)[0])])
    return {each.name: each.change for each in found if each.drifted}


def statuses(predictor, batches):
    """Look after each batch, and return each run of one status with its length."""
    watch, periods = Watch(predictor), list(map(histograms.counted, batches))
    looks = (watch.now(periods[: stop + 1][-720:])[0] for stop in range(len(periods)))
    runs = groupby(any(each.drifted for each in look) for look in looks)
    return [(drifted, len(list(run))) for drifted, run in runs]


@pytest.mark.parametrize("rows", [50, 200])
def test_rows_like_those_of_training_keep_to_the_stated_false_alarm_rate(predictor, usual, rows):
    watch, random = Watch(predictor), np.random.default_rng(0)
    periods = (histograms.counted(drawn(usual, rows, random)) for _ in range(1000))
    assert sum(watch.measure(counts)[1].any() for counts in periods) <= 2
    assert not watch.measure(histograms.counted(usual))[1].any()


@pytest.mark.parametrize(
    ("column", "change", "said"),
    [
        ("idle", lambda own: own + 0.5, "is higher"),
        ("idle", lambda own: own - 0.5, "is lower"),
        ("idle", lambda own: own * 2, "has a different distribution"),
        ("idle", lambda own: own.mask(own.index % 10 == 0), "missing or unreadable in 10%"),
        ("idle", lambda own: own.mask(own.index % 25 == 0, -999), "below its usual range in 4%"),
        ("idle", lambda own: own.mask(own.index % 50 == 0, 99), "above its usual range in 2%"),
        ("spiky", lambda own: own.mask(own.index % 25 == 0, -1), "below its usual range in 4%"),
        ("day", lambda own: own.mask(own.index % 10 == 0), "missing or unreadable in 10%"),
        ("colour", lambda own: own.mask(own.index % 10 == 0, "pink"), "never seen before in 10%"),
        ("colour", lambda own: own.mask(own.index % 3 == 0, "blue"), "is 'blue' in"),
    ],
)
def test_a_change_is_found_named_alone_and_described(predictor, column, change, said):
    frame = table(1000, 2)
    found = moved(predictor, frame.assign(**{column: change(frame[column])}))
    assert list(found) == [column]
    assert said in found[column]


def test_training_foresees_how_many_values_will_be_unseen(predictor, usual):
    line = predictor.encoder.names.index("shop")
    foreseen = (
        predictor.sample.counts[line, histograms.UNSEEN] / predictor.sample.counts[line].sum()
    )
    assert foreseen == pytest.approx(np.mean(usual[line] == histograms.UNSEEN), abs=0.03)


def test_rare_values_that_turn_out_to_be_known_are_no_drift(predictor, usual):
    known = np.where(usual == histograms.UNSEEN, histograms.RARE, usual)
    assert not Watch(predictor).measure(histograms.counted(known))[1].any()


def with_sample(predictor, **changes):
    sample = replace(predictor.sample, **changes)
    return Predictor(predictor.spec, predictor.stack.graphs, predictor.canary, sample)


def test_a_sentinel_is_found_in_the_bins_of_an_earlier_release(predictor):
    cuts, counts = predictor.sample.cuts.copy(), predictor.sample.counts.copy()
    cuts[2] = [*cuts[2, 1:12], *[np.inf] * 9]
    counts[2] = [counts[2, :2].sum(), *counts[2, 2:12], counts[2, 12:].sum(), *[0] * 11]
    earlier, frame = with_sample(predictor, cuts=cuts, counts=counts), table(2000, 2)
    assert not moved(earlier, frame)
    assert "idle" in moved(earlier, frame.assign(idle=frame.idle.mask(frame.index < 80, -999)))


def test_a_small_change_is_no_drift_however_sure_it_is(predictor):
    trained = predictor.sample.counts * 1000
    seen = trained.copy()
    seen[0, 4:6] += [20_000, -20_000]
    assert p_values(trained, seen)[0] < 1e-100
    assert not Watch(with_sample(predictor, counts=trained)).measure(seen)[1].any()


def test_chance_is_scipys_g_test_where_no_bin_is_small():
    counts = np.array([[3000, 0, 1200, 500], [5100, 0, 1900, 900]])
    expected = chi2_contingency(counts[:, counts.any(axis=0)], lambda_="log-likelihood").pvalue
    assert p_values(counts[:1], counts[1:])[0] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("hours", "status"),
    [
        ([9000, -300, 1], "drifted"),
        ([9000, *[-10] * 29, 1], "drifted"),
        ([-9000, 20], "drifted"),
        ([-9000, 300], "ok"),
        ([3000, -3000, *[5] * 200], "ok"),
    ],
)
def test_the_status_is_that_of_the_latest_rows(predictor, usual, shifted, hours, status):
    served, random = Served(predictor), np.random.default_rng(0)
    for hour, count in enumerate(hours):  # The negative ones are of shifted rows.
        served.count(drawn(usual if count > 0 else shifted, abs(count), random), hour * HOUR)
    found = served.report()
    assert (found.status, found.row_count) == (status, np.abs(hours).sum())
    assert [each.name for each in found.columns if each.drifted] == ["idle"] * (status != "ok")
    assert (found.columns[0].distance > 0.15) == (status != "ok")
    assert (
        "Earlier, 'idle' had drifted" if status == "ok" else "'idle' is higher"
    ) in found.summary


def test_a_trickle_changes_its_status_once_for_a_shift_and_once_for_its_end(
    predictor, usual, shifted
):
    random = np.random.default_rng(0)
    hours = [drawn(bins, 20, random) for bins in [usual] * 100 + [shifted] * 40 + [usual] * 60]
    (_, before), (_, during), (drifted, _) = statuses(predictor, hours)
    assert 100 <= before < 115 and before + during < 160 and not drifted


def test_a_shift_at_the_threshold_does_not_flap(predictor):
    frame = table(20_000, 3)
    bins = scored(predictor, frame.assign(idle=frame.idle + 0.3))[0]
    assert len(statuses(predictor, np.array_split(bins, 100, axis=1))) <= 2


def test_the_same_few_customers_again_and_again_are_no_drift(predictor, usual):
    assert statuses(predictor, [usual[:, :80]] * 30) == [(False, 30)]


@pytest.mark.parametrize("at", [0, int(time.time()) - START + DAY], ids=["past", "ahead"])
def test_the_default_window_finds_the_latest_rows_in_the_past_or_ahead(predictor, usual, at):
    served = Served(predictor)
    for month in range(3):
        served.count(usual[:, 30 * month :][:, :30], at - 2 * month * MONTH)
    assert (served.report().status, served.report().row_count) == ("ok", 60)


def dated(count, first, days, seed):
    random = np.random.default_rng(seed)
    day = pd.Series(pd.Timestamp(first) + pd.to_timedelta(random.integers(0, days, count), "D"))
    frame = pd.DataFrame(
        {
            "x": random.normal(size=count).round(3),
            "month": day.dt.month,
            "mois": day.dt.month.map(calendar.month_name.__getitem__),
            "orderWeekNumber": day.dt.isocalendar().week,
            "year": day.dt.year,
            "day_of_week": day.dt.day_of_week,
            "term": "term " + (day.dt.month // 3).astype(str),
            "rate": np.sin(day.dt.month).round(3),
            "visits_month": random.poisson(1, count),
            "birth_month": random.integers(1, 13, count),
            "region": random.choice(["north", "south"], count),
        }
    )
    return frame.assign(y=frame.x + 2 * frame.rate + random.logistic(size=count) > 0)


@pytest.mark.parametrize("days", [200, 730])
def test_the_calendar_is_no_drift_and_other_columns_still_are(days, tmp_path):
    model = train(
        dated(2000, "2022-01-01", days, 0), recipe={"members": [member("logistic_regression")]}
    )
    model.save(tmp_path / "model.foldstack")
    predictor = foldstack.load(tmp_path / "model.foldstack")._predictor
    later = dated(500, "2025-11-05", 1, 1)
    assert not moved(predictor, later)
    broken = {"visits_month": 3, "birth_month": 1, "region": "north", "month": np.nan}
    broken |= {"mois": "11"} if days > 365 else {}
    assert moved(predictor, later.assign(**broken)).keys() - {"y"} == broken.keys()
