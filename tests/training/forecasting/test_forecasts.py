"""Forecasting in Python, checked with pandas on generated series."""

import io
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import foldstack
from foldstack.errors import Conflict, InvalidInput, UnreadableFile
from tests.support.samples import member
from tests.support.series import long_table, mase, promoted, rare_sales, seasonal, split, walks

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

HORIZON = 7
STATISTICAL = ["seasonal_naive", "exponential_smoothing", "theta", "intermittent"]
QUICK = {"members": [*map(member, STATISTICAL), member("lightgbm", n_estimators=20)]}
TABLE = promoted(0)
PAST, LATER = split(TABLE, HORIZON)
PLANS = LATER[["id", "time", "promo"]]


def trained(table, **options):
    usual = {"horizon": HORIZON, "series_columns": "id", "recipe": QUICK, "progress": False}
    return foldstack.train(table, "y", **usual | options)


@pytest.fixture(scope="module")
def model():
    return trained(PAST, known_ahead="promo", recipe=None, preset="fast")


def scores(report):
    return {
        entry.name if entry.kind != "stack" else "stack": entry.metrics for entry in report.entries
    }


def codes(frame):
    return [each["code"] for each in frame.attrs["warnings"]]


def test_a_forecast_has_each_series_next_steps_and_beats_seasonal_naive(model):
    forecast = model.forecast(future=PLANS)
    assert list(forecast) == ["id", "time", "value", "low", "high"]
    assert forecast[["id", "time"]].values.tolist() == LATER[["id", "time"]].values.tolist()
    naive = LATER[["id", "time"]].assign(value=split(PAST, 7)[1].y.to_numpy())
    own, of_naive = (mase(PAST, LATER, each, 7) for each in (forecast, naive))
    assert own < 0.6 * of_naive
    evaluated = scores(model.evaluate(LATER))
    assert (evaluated["stack"]["mase"], evaluated["no_skill"]["mase"]) == pytest.approx(
        (own, of_naive)
    )
    assert 0.8 < LATER.y.between(forecast.low.values, forecast.high.values).mean() < 0.98


def test_the_quantile_loss_is_scikit_learns(model):
    from sklearn.metrics import mean_pinball_loss

    losses = [mean_pinball_loss(LATER.y, model.forecast(future=PLANS).value)]
    for coverage in (0.2, 0.4, 0.6, 0.8):
        band = model.forecast(future=PLANS, coverage=coverage)
        losses += [mean_pinball_loss(LATER.y, band.low, alpha=(1 - coverage) / 2)]
        losses += [mean_pinball_loss(LATER.y, band.high, alpha=(1 + coverage) / 2)]
    expected = 2 * np.mean(losses) / LATER.y.mean()
    assert scores(model.evaluate(LATER))["stack"]["wql"] == pytest.approx(expected)


def test_the_leaderboard_has_every_kind_of_base_model(model):
    board = model.leaderboard
    assert {*STATISTICAL, "boosted_trees", "linear", "no_skill", "last_value"} <= set(board.index)
    assert board[["mase", "wql"]].notna().all().all()
    assert board.mase.is_monotonic_increasing
    assert "beats the no-skill baseline" in model.report.summary


def test_a_planned_promotion_lifts_the_forecast_and_a_missing_plan_is_said(model):
    with_it, without = (model.forecast(future=PLANS.assign(promo=each)) for each in (1, 0))
    assert 1.4 < with_it.value.sum() / without.value.sum() < 2.2
    unplanned = model.forecast()
    pd.testing.assert_frame_equal(unplanned, without)
    assert (codes(unplanned), codes(without)) == (["unplanned"], [])
    for_all = model.forecast(future=PLANS[["time"]].drop_duplicates().assign(promo=1))
    pd.testing.assert_frame_equal(for_all, with_it)


def test_a_plan_for_each_shop_holds_for_all_its_items():
    past, plans = (own.assign(shop=own.id.str[-1]) for own in (PAST, PLANS))
    plans["promo"] = (plans.shop == "3").astype(int)
    model = trained(past, series_columns=["shop", "id"], known_ahead="promo")
    by_shop = plans.drop(columns="id").drop_duplicates()
    pd.testing.assert_frame_equal(model.forecast(future=by_shop), model.forecast(future=plans))
    assert codes(model.forecast(future=by_shop.assign(promo=100))) == ["outside_range"]


def test_one_wild_value_moves_no_forecast_far():
    values = np.random.default_rng(1).normal(100, 5, (9, 200))
    values[0, 190] = 1e6
    model = trained(long_table(values, freq="D"), recipe=None, preset="fast")
    assert np.abs(model.forecast().value - 100).max() < 15
    assert model.forecast(total_by=["id"]).high[1:].max() < 7 * 115


def test_a_shop_that_is_planned_to_close_sells_nothing_and_is_no_worse_on_other_days():
    is_open = np.random.default_rng(0).random((6, 120)) > 0.15
    table = long_table(seasonal(0, 6, 120, 7) * is_open, freq="D", open=is_open.astype(int))
    past, later = split(table, HORIZON)
    model = trained(past, known_ahead="open", recipe={"members": [member("theta")]})
    values, actuals = model.forecast(future=later.drop(columns="y")).value.values, later.y.values
    assert values[actuals == 0].tolist() == [0] * (actuals == 0).sum() != []
    assert np.abs(values[actuals > 0] / actuals[actuals > 0] - 1).mean() < 0.1


def test_a_holiday_that_the_season_explains_has_no_wild_effect():
    holidays = np.arange(125) % 52 % 17 == 3
    table = long_table(seasonal(0, 20, 125, 52) * (1 + holidays / 2), holiday=holidays.astype(int))
    board = trained(table, known_ahead="holiday", horizon=13).leaderboard
    assert board.mase[STATISTICAL].max() < 5


@settings(max_examples=12)
@given(st.integers(2, 149 - HORIZON), st.integers(0, 99))
def test_nothing_after_the_origin_counts_but_what_is_known_ahead(model, known, seed):
    """The stored history goes on past these origins, and so do the rows that are sent."""
    rng, is_later = np.random.default_rng(seed), TABLE.groupby("id").cumcount() >= known
    expected = model.forecast(TABLE[~is_later], TABLE[is_later][["id", "time", "promo"]])
    changed = TABLE.assign(y=TABLE.y.where(~is_later))
    changed.loc[is_later, "visitors"] = rng.integers(0, 10**6, is_later.sum())
    changed.loc[is_later, "region"] = "south"
    pd.testing.assert_frame_equal(model.forecast(changed), expected)
    future = changed[is_later].assign(y=rng.random(is_later.sum()))
    pd.testing.assert_frame_equal(model.forecast(TABLE[~is_later], future), expected)


def test_a_backtest_has_not_seen_what_it_forecasts():
    recipe = {"members": [member("theta"), member("lightgbm", n_estimators=20)]}
    noise = long_table(np.random.default_rng(0).normal(0, 1, (1, 120)).repeat(12, axis=0), freq="D")
    recipe["members"][1]["params"] |= {"min_child_samples": 1, "learning_rate": 0.5}
    board = trained(noise, recipe=recipe).leaderboard
    # The series are copies, so any later row that a fit saw would give the answer away.
    assert board.mase["lightgbm"] > 0.9 * board.mase["theta"] > 0.4


@pytest.mark.parametrize(("seed", "count"), [(0, 20), (1, 1), (2, 60)])
def test_no_win_is_claimed_on_random_walks(seed, count):
    report = trained(walks(seed, count)).report
    unskilled = [each.id for each in report.entries if each.kind == "no_skill"]
    assert not any(
        c.significant and c.difference < 0 for c in report.comparisons if c.b in unskilled
    )
    assert "beats the no-skill" not in report.summary


def test_newer_rows_continue_the_stored_history(model):
    whole = model.forecast(TABLE)
    pd.testing.assert_frame_equal(model.forecast(LATER), whole)
    assert whole.time.min() == TABLE.time.max() + pd.Timedelta(days=1)
    assert codes(model.forecast(LATER[LATER.time > LATER.time.min()])) == [
        "missing_times",
        "unplanned",
    ]
    pd.testing.assert_frame_equal(model.forecast(LATER.assign(id=LATER.id.str.upper())), whole)
    one = model.forecast(TABLE, series={"id": "s3"})
    pd.testing.assert_frame_equal(one, whole[whole.id == "s3"].reset_index(drop=True))


def test_a_new_series_of_three_rows_gets_a_wider_interval(model):
    new = split(PAST, 3)[1].assign(id=lambda frame: frame.id + " new")
    young, old = (
        model.forecast(new, PLANS.assign(id=PLANS.id + " new")),
        model.forecast(future=PLANS),
    )
    assert codes(young) == ["new_series"]
    assert LATER.y.between(young.low.values, young.high.values).mean() > 0.75
    assert (young.high - young.low).sum() > 1.3 * (old.high - old.low).sum()


@pytest.mark.parametrize("by", [["time"], ["id"], []])
def test_totals_add_up_and_have_intervals_of_their_own(model, by):
    parts, totals = model.forecast(future=PLANS), model.forecast(future=PLANS, total_by=by)
    assert list(totals) == [*by, "value", "low", "high"]
    parts = parts.assign(all=0, width=parts.high - parts.low, squared=(parts.high - parts.low) ** 2)
    sums = parts.groupby(by or "all")[["value", "width", "squared"]].sum()
    assert totals.value.tolist() == pytest.approx(sums.value.tolist())
    widths = (totals.high - totals.low).to_numpy()
    assert ((0.9 * np.sqrt(sums.squared) < widths) & (widths < sums.width)).all()


def test_a_total_leaves_out_an_ended_series_and_catches_up_a_late_one(model):
    history = PAST.drop(
        index=[*PAST.index[PAST.id == "s0"][-30:], *PAST.index[PAST.id == "s1"][-2:]]
    )
    each, totals = model.forecast(history), model.forecast(history, total_by=["time"])
    assert totals.time.tolist() == LATER.time.unique().tolist()
    current = each[each.id != "s0"].groupby("time").value.sum()[totals.time].to_numpy()
    assert totals.value[:5].tolist() == pytest.approx(current[:5])
    assert (totals.value[5:] > current[5:]).all()
    assert "ended_series" in codes(totals)


def test_rare_sales_sum_to_their_rate_and_are_never_negative():
    past, later = split(rare_sales(0, 150, 120), 14)
    model = trained(past[past.y > 0], horizon=14, recipe=None, preset="fast")
    forecast = model.forecast()
    assert forecast.low.min() >= 0
    totals = model.forecast(total_by=["id"])
    assert set(totals.low[totals.value < 1.5]) == {0}
    assert forecast.value.sum() == pytest.approx(later.y.sum(), rel=0.1)
    # A series that sold nothing in these days has no row in them.
    days = later[(later.y > 0) & (later.time < later.time.min() + pd.Timedelta(days=3))]
    assert days.id.nunique() < 150
    assert model.forecast(days).id.nunique() == forecast.id.nunique()


def test_only_a_series_that_was_never_negative_stops_at_zero():
    falling = np.linspace(100, 0, 60) + np.random.default_rng(0).random((2, 60)) - [[0], [5]]
    lowest = trained(long_table(falling)).forecast().groupby("id").low.min()
    assert lowest["s1"] < lowest["s0"] == 0


def test_a_file_holds_the_history_only_with_consent(model, tmp_path):
    expected = model.forecast(future=PLANS)
    model.save(tmp_path / "private.foldstack")
    model.save(tmp_path / "whole.foldstack", include_training_rows=True)
    private, whole = (
        foldstack.load(tmp_path / f"{each}.foldstack") for each in ("private", "whole")
    )
    with pytest.raises(Conflict, match="`history`"):
        private.forecast()
    with pytest.raises(InvalidInput, match="no history"):
        private.evaluate(LATER)
    assert "short_series" in codes(private.forecast(LATER))
    for forecast in (private.forecast(PAST, PLANS), whole.forecast(None, PLANS)):
        pd.testing.assert_frame_equal(forecast, expected)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).forecast(None, PLANS), expected)
    document = zipfile.ZipFile(tmp_path / "private.foldstack").read("model.json")
    assert b'"s17"' not in document
    assert b'"history"' not in document


def test_a_file_whose_history_is_out_of_bounds_is_refused(model, tmp_path):
    model.save(path := tmp_path / "whole.foldstack", include_training_rows=True)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "bad.foldstack", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name.endswith(".npy") and np.array_equal(np.load(io.BytesIO(content)), [143] * 30):
                np.save(changed := io.BytesIO(), np.full(30, 10**9))
                content = changed.getvalue()
            new.writestr(name, content)
    with pytest.raises(UnreadableFile, match="history is malformed"):
        foldstack.load(tmp_path / "bad.foldstack")


def test_one_zoned_series_and_numbered_keys_keep_their_types():
    times = pd.date_range("2024-03-01", "2024-03-30 23:00", freq="h", tz="Europe/Berlin")
    frame = pd.DataFrame({"time": times, "y": seasonal(0, 1, len(times), 24)[0], "id": 7})
    forecast = (model := trained(frame, horizon=5)).forecast()
    utc, tokyo = times.tz_convert("UTC"), times.tz_convert("Asia/Tokyo")
    for sent in (utc, utc.strftime("%FT%T.000Z"), tokyo.astype(str), times.tz_localize(None)):
        pd.testing.assert_frame_equal(model.forecast(frame.assign(time=sent)), forecast)
    assert forecast.time.tolist() == pd.date_range(times[-1], periods=5, freq="h")[1:].tolist()
    assert forecast.id.tolist() == [7] * 4


def test_a_new_version_takes_newer_rows_over_older_ones():
    first = trained(PAST, known_ahead="promo")
    second = foldstack.train(split(TABLE, 20)[1], from_model=first, progress=False)
    assert (second.info.row_count, second.info.forecasting.known_ahead) == (len(TABLE), ["promo"])
    assert second.forecast().time.min() == TABLE.time.max() + pd.Timedelta(days=1)


def test_an_evaluation_rolls_on_and_says_when_it_scores_training_rows(model):
    table = promoted(0).pipe(
        lambda own: pd.concat(
            [own, split(own, 14)[1].assign(time=lambda f: f.time + pd.Timedelta(days=14))]
        )
    )
    report = model.evaluate(table, by=["step"])
    assert (report.row_count, len(report.segments), report.warnings) == (30 * 21, 7, [])
    assert model.evaluate(PAST).warnings[0].code == "training_rows"


def test_the_plot_and_the_backtests_show_the_series(model):
    page = model.plot({"id": "s2"}).to_html()
    assert page.count("<figure>") == 1
    assert all(
        f'<path class="{each}"' in page for each in ("history", "forecast", "band", "backtests")
    )
    tests = model.out_of_fold.merge(PAST, on=["id", "time"])
    assert (tests.label == tests.y).all()
    assert tests.id.nunique() == 30
    hostile = model.plot(history=PAST[:9].assign(id="<script>")).to_html()
    assert "<script>" not in hostile


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict(LATER), "is a forecasting model"),
        (lambda model: model.explain(LATER), "is a forecasting model"),
        (lambda model: model.forecast(series={"id": "s99"}), "No series .* id 's99'"),
        (lambda model: model.forecast(total_by=["shop"]), "no column 'shop'"),
        (lambda model: model.forecast(total_by=["region"]), "'region', train with that"),
        (lambda model: model.forecast(LATER.drop(columns="y")), "lacks columns .* 'y'"),
        (
            lambda model: model.forecast(future=PLANS.drop(columns="promo")),
            "future lacks .* 'promo'",
        ),
        (lambda model: model.forecast(pd.concat([LATER, LATER[:1]])), "Rows 1 and 211"),
        (lambda model: trained(PAST, recipe=None, preset="chen2017"), "cannot forecast"),
        (lambda model: trained(PAST, horizon=None), "Set `horizon` too"),
    ],
)
def test_what_does_not_suit_a_forecast_is_refused(model, call, message):
    with pytest.raises(InvalidInput, match=message):
        call(model)
