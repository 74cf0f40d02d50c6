"""How a long table is read as series: its frequency, seasons, gaps and columns."""

import numpy as np
import pandas as pd
import pytest

from foldstack.errors import InvalidInput
from foldstack.interface.tables import open_table
from foldstack.schemas.jobs import TrainRequest
from foldstack.settings import Limits
from foldstack.training.forecasting.study import study
from tests.support.series import long_table, promoted, rare_sales, seasonal, walks


def studied(frame, **request):
    request = {"target": "y", "horizon": 4, "series_columns": ["id"]} | request
    with open_table(frame, {}, Limits()) as table:
        return study(table, TrainRequest(**request))


def codes(found):
    return {each.code: each for each in found.warnings}


def next_times(found, count):
    panel, frequency = found.panel, found.target.layout.frequency
    return frequency.times(panel.firsts[0] + panel.lengths[0] + np.arange(count), panel.offsets[0])


@pytest.mark.parametrize(
    ("freq", "name", "season"),
    [
        ("min", "min", 60),
        ("15min", "15min", 96),
        ("h", "h", 24),
        ("D", "D", 7),
        ("B", "B", 5),
        ("bh", "h", 8),
        ("W-FRI", "W", 52),
        ("2W-TUE", "2W", 26),
        ("MS", "M", 12),
        ("ME", "M", 12),
        ("QS-FEB", "Q", 4),
        ("QE", "Q", 4),
        ("YE", "Y", 1),
    ],
)
@pytest.mark.parametrize("as_text", [False, True])
def test_the_frequency_and_the_season_are_found(freq, name, season, as_text):
    length = max(4 * season, 40) if freq != "bh" else 200
    frame = long_table(seasonal(0, 4, length, season), "1980-01-07", freq)
    frame = frame.assign(time=frame.time.astype(str)) if as_text else frame
    found = studied(frame.sample(frac=1, random_state=0))
    layout = found.target.layout
    assert (layout.frequency.name, layout.season) == (name, season)
    expected = pd.date_range("1980-01-07", periods=length + 50, freq=freq)[length:]
    assert next_times(found, 50).tolist() == expected.tolist()


def test_plain_numbers_are_times_and_their_season_is_searched_for():
    frame = long_table(seasonal(0, 6, 120, 9)).assign(time=np.tile(np.arange(120) * 5 + 2, 6))
    found = studied(frame, time_column="time")
    assert found.target.layout.seasons == [9]
    assert next_times(found, 2).tolist() == [602, 607]


def test_a_loggers_jitter_and_a_series_on_another_weekday_keep_their_times():
    frame = long_table(seasonal(0, 2, 300, 24), freq="h")
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-40, 40, 600), "s")
    assert studied(frame.assign(time=frame.time + jitter)).panel.lengths.tolist() == [300, 300]
    frame = long_table(seasonal(0, 3, 30, 1))
    frame.loc[frame.id == "s0", "time"] += pd.Timedelta(days=2)
    assert next_times(studied(frame), 1)[0] == frame.time[29] + pd.Timedelta(days=7)


@pytest.mark.parametrize("seed", range(5))
def test_a_random_walk_has_no_season(seed):
    assert studied(walks(seed)).target.layout.seasons == []


def test_a_smooth_yearly_wave_is_a_season():
    noise = np.random.default_rng(0).normal(0, 2, 160)
    frame = long_table(100 + 20 * np.sin(np.arange(160) * 2 * np.pi / 52) + noise)
    assert studied(frame).target.layout.seasons == [52]


def test_a_few_returns_leave_a_list_of_sales_what_it_is():
    sales = rare_sales(0, 10).query("y > 0")
    sales.loc[sales.index[[5, 50, 300]], "y"] = [-1, 0, -2]
    assert studied(sales).target.layout.gaps == "zero"


def test_an_hourly_series_has_a_day_and_a_week():
    values = seasonal(0, 5, 900, 24) * np.where(np.arange(900) // 24 % 7 > 4, 0.5, 1)
    assert studied(long_table(values, freq="h")).target.layout.seasons == [24, 168]


@pytest.mark.parametrize("price", [1, 2.49])
def test_days_without_a_sale_count_as_zero(price):
    frame = rare_sales(0, 10).assign(y=lambda frame: frame.y * price)
    found = studied(frame[frame.y > 0])
    assert found.target.layout.gaps == "zero"
    for at, (key,) in enumerate(found.panel.keys):
        own = frame.y[frame.id == key].to_numpy()
        laid = found.panel.values[found.panel.bounds[at] : found.panel.stops[at]]
        assert laid.tolist() == np.trim_zeros(own, "f").tolist()
    assert "count as 0" in codes(found)["missing_times"].message


@pytest.mark.parametrize("seed", range(3))
def test_a_sensor_that_fails_is_told_from_orders_of_any_amount(seed):
    rng, orders = np.random.default_rng(seed), rare_sales(seed, 3)
    orders["y"] *= rng.lognormal(3, 0.7, len(orders))
    assert studied(orders[orders.y > 0]).target.layout.gaps == "zero"
    readings = orders.assign(y=rng.lognormal(3, 0.7, len(orders)))
    assert studied(readings.sample(frac=0.9, random_state=0)).target.layout.gaps == "missing"


def test_other_gaps_are_unknown_unless_asked():
    frame = long_table(seasonal(0, 5, 60, 1)).drop(index=[7, 8, 100])
    frame.loc[20, "y"] = np.nan
    found = studied(frame)
    assert (codes(found)["missing_times"].count, codes(found)["unlabelled_rows"].count) == (3, 1)
    assert np.isnan(found.panel.values[[7, 8, 20]]).all()
    asked = studied(frame, gaps="zero").panel.values
    assert asked[[7, 8]].tolist() == [0, 0]
    assert np.isnan(asked[20])


def test_a_plan_that_only_days_with_sales_have_is_not_used_ahead():
    frame = rare_sales(0, 10)
    frame["promo"] = np.random.default_rng(0).integers(0, 2, len(frame))
    frame["holiday"] = (frame.time.dt.day == 1) * 1
    found = studied(frame[frame.y > 0], known_ahead=["promo", "holiday"])
    assert (found.target.layout.known_ahead, found.target.layout.past) == (["holiday"], ["promo"])
    assert codes(found)["not_known_ahead"].column == "promo"


def test_columns_are_sorted_by_when_they_are_known():
    layout = studied(promoted(0, 6, 40), known_ahead=["promo"]).target.layout
    assert (layout.known_ahead, layout.past, layout.static) == (["promo"], ["visitors"], ["region"])


def test_late_short_and_ended_series_are_named():
    frame = long_table(seasonal(0, 4, 60, 1))
    found = codes(studied(frame.drop(index=[*range(30), *range(60, 117), *range(150, 180)])))
    assert (found["late_series"].count, found["short_series"].count) == (2, 1)
    assert "id 's1'" in found["short_series"].message
    assert "id 's2'" in found["ended_series"].message


@pytest.mark.parametrize("form", ["zoned", "naive", "text"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Sydney"])
def test_the_hour_that_daylight_saving_repeats_is_averaged(form, zone):
    times = pd.date_range("2024-03-01", "2024-11-20", freq="h", tz=zone)
    local = times.tz_localize(None)
    frame = pd.DataFrame({"id": "a", "y": np.arange(len(times)) + 1000.0})
    found = studied(
        frame.assign(time={"zoned": times, "naive": local, "text": times.astype(str)}[form])
    )
    expected = frame.y.groupby(local).mean().asfreq("h")
    np.testing.assert_array_equal(found.panel.values[: len(expected)], expected)
    assert codes(found)["repeated_hour"].count == 1


@pytest.mark.parametrize("freq", ["W-MON", "h"])
def test_two_rows_for_one_series_and_time_are_named(freq):
    frame = long_table(seasonal(0, 3, 30, 1), freq=freq)
    with pytest.raises(
        InvalidInput, match=r"Rows 36 and 91 .* id 's1' at 2022-0.* sum .*`series_c"
    ):
        studied(pd.concat([frame, frame[35:36]]))


@pytest.mark.parametrize(
    ("change", "request_", "message"),
    [
        (lambda f: f, {"series_columns": []}, "Rows 1 and 31 are both for the series"),
        (lambda f: f, {"horizon": 29}, "longest series has 30 values"),
        (lambda f: f, {"frequency": "fortnight"}, "not a frequency"),
        (lambda f: f, {"frequency": "M"}, "one row for every month"),
        (lambda f: f, {"known_ahead": ["y"]}, "'y' has two roles"),
        (lambda f: f, {"group_column": "id"}, "in `series_columns`"),
        (lambda f: f, {"metric": "log_loss"}, "the task is forecasting"),
        (lambda f: f.assign(sent=f.time), {}, "'time', 'sent' all hold dates"),
        (lambda f: f.assign(time=f.time.where(f.index != 4)), {}, "such as row 5"),
        (lambda f: f.assign(time=f.id), {"time_column": "time"}, "needs dates or numbers"),
    ],
)
def test_a_table_that_cannot_be_forecast_is_refused(change, request_, message):
    with pytest.raises(InvalidInput, match=message):
        studied(change(long_table(seasonal(0, 3, 30, 1))), **request_)


def test_a_mistyped_year_is_refused_before_it_fills_the_memory():
    frame = long_table(seasonal(0, 3, 50, 1), freq="min")
    frame.loc[0, "time"] = pd.Timestamp("1922-01-03")
    with pytest.raises(InvalidInput, match="mistyped year"):
        studied(frame)
