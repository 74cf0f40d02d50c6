import numpy as np
import pandas as pd
import pytest

from tests.support.samples import as_rows, mixed, train
from tests.support.server import as_file

NEW = mixed(900, seed=1).assign(w=np.arange(900) % 4 + 1)


@pytest.fixture(scope="module")
def trained():
    return train(mixed(300).assign(w=1), weight_column="w")


def test_a_segments_scores_are_those_of_its_rows_evaluated_alone(trained):
    segments = trained.evaluate(NEW, by="colour").segments
    assert sorted(each.value for each in segments) == ["blue", "green", "red"]
    for segment in segments:
        alone = trained.evaluate(NEW[NEW.colour == segment.value])
        assert (segment.row_count, segment.small) == (alone.row_count, False)
        assert (segment.metrics, segment.intervals) == (
            alone.entries[0].metrics,
            alone.entries[0].intervals,
        )


def test_every_row_falls_in_one_segment_of_any_column(trained):
    frame = NEW.assign(
        day=pd.date_range("2024-01-01", periods=900), name=[f"n{n % 70}" for n in range(900)]
    )
    frame.loc[::10, "y"] = None
    segments = trained.evaluate(frame, by=["gappy", "whole", "day", "name"]).segments
    found = pd.DataFrame([dict(each) for each in segments]).groupby("column", sort=False)
    assert list(found.row_count.sum()) == [810] * 4
    values = found.value.agg(list)
    assert values["whole"] == [str(n) for n in range(-3, 4)]
    assert (len(values["gappy"]), values["gappy"][-1]) == (6, "")
    assert values["day"][0].startswith("2024-01-02")
    assert values["name"][-1] == "(14 rarer values)"
    assert found.small.sum()["name"] == 49
    low, high = map(float, values["gappy"][1].split(" to "))
    assert segments[1].row_count == frame.dropna(subset="y").gappy.between(low, high).sum()


def test_a_number_that_is_mostly_zero_still_gets_several_ranges(trained):
    segments = trained.evaluate(
        NEW.assign(spent=np.maximum(np.arange(900) - 800, 0)), by="spent"
    ).segments
    assert (segments[0].row_count, len(segments)) == (pytest.approx(801, abs=2), 5)


def test_segments_come_from_a_form_or_json_and_show_on_the_page_as_text(server, model):
    frame = NEW[:200].assign(shop=["<b>A</b>"] * 195 + ["B"] * 5)
    form = server.post(
        "/evaluate", files=as_file(frame), data={"models": "mixed", "by": "shop"}
    ).json()
    request = {"models": ["mixed"], "rows": as_rows(frame), "by": ["shop"]}
    assert server.post("/evaluate", json=request).json()["segments"] == form["segments"]
    assert [(each["model_id"], each["small"]) for each in form["segments"]] == [
        ("mixed:1", False),
        ("mixed:1", True),
    ]
    assert "&lt;b&gt;A" in server.get(f"/reports/{form['id']}/html").text
    assert "Did you mean 'shop'" in server.post("/evaluate", json=request | {"by": ["shp"]}).text
