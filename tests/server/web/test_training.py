import os

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browsing import (
    Held,
    arrives_at,
    button,
    choose,
    field,
    follow,
    kinds,
    open_table,
    press,
    sees,
)
from tests.support.samples import SLOW, customers, reviews
from tests.support.server import eventually

pytestmark = pytest.mark.slow


def test_choices_stay_when_the_file_is_read_again(server, page, saved):
    open_table(page, saved(customers(300)), "kept")
    field(page, "Column to predict").select_option("plan")
    field(page, "Use monthly_fee as").select_option("Leave out")
    page.get_by_text("Reading options").click()
    with page.expect_response("**/datasets"):
        press(page, "Read it again")
    follow(page, "Jobs")
    follow(page, "Train")
    expect(field(page, "Use monthly_fee as")).to_have_value("ignored")
    press(page, "Train")
    model = arrives_at(page, server, "kept:1")
    assert (model["target"], kinds(model)["monthly_fee"]) == ("plan", "ignored")


def test_a_typed_list_of_markers_is_applied_by_train(server, page, saved):
    frame = customers(300)
    frame.loc[:9, "months"], frame.loc[10:14, "months"] = -999, -1
    open_table(page, saved(frame), "marked")
    page.get_by_text("Reading options").click()
    field(page, "Count as empty").fill("-999, -1")
    press(page, "Train")
    columns = arrives_at(page, server, "marked:1")["columns"]
    assert {each["name"]: each["missing"] for each in columns}["months"] == 15


def test_an_option_that_changes_the_columns_stops_train(server, page, saved):
    open_table(page, saved(customers(300)), "renamed")
    page.get_by_text("Reading options").click()
    field(page, "Line with the names").fill("0")
    press(page, "Train")
    sees(page, "the file has other columns")
    assert server.get("/jobs", params={"model": "renamed"}).json()["items"] == []


def test_the_late_reply_for_an_earlier_file_is_dropped(server, page, saved):
    page.goto("/#/train")
    slow = Held(page, "/datasets$")
    choose(page, saved(customers(111), "slow.csv"))
    slow.route()
    choose(page, saved(customers(222), "quick.csv"))
    sees(page, "Read as 222 rows")
    slow.release()
    assert "Read as 222 rows" in page.inner_text("main")
    eventually(lambda: "slow.csv" not in server.get("/datasets").text)


def test_a_mended_file_is_asked_for_again_and_then_read(page, tmp_path):
    path = tmp_path / "mended.csv"
    path.write_text('a,b\n1,"never closed\n2,3\n')
    page.goto("/#/train")
    choose(page, path)
    expect(page.get_by_role("alert")).to_contain_text("set “Between cells”")
    customers(50).to_csv(path, index=False)
    os.utime(path, (path.stat().st_mtime + 5,) * 2)
    press(page, "Read it again")
    expect(page.get_by_role("alert")).to_contain_text("mended.csv has changed or moved")
    choose(page, path)
    sees(page, "Read as 50 rows")


def test_a_lost_reply_to_train_makes_one_version(server, page, saved):
    open_table(page, saved(customers(300)), "once")
    train = Held(page, "/train$")
    press(page, "Train")
    train.lose_the_reply()
    sees(page, "did not answer")
    press(page, "Train")
    arrives_at(page, server, "once:1")
    assert len(server.get("/jobs", params={"model": "once"}).json()["items"]) == 1


def test_a_job_is_followed_through_lost_polls_and_can_be_cancelled_and_tried_again(server, page):
    job = server.submit(customers(2000), "churned", name="long", recipe=SLOW).json()
    page.goto(f"/#/jobs/{job['id']}")
    sees(page, "Training long")
    Held(page, f"/jobs/{job['id']}$").lose_the_request()
    sees(page, "keeps trying")
    expect(page.get_by_text("keeps trying")).to_be_hidden()
    Held(page, f"/jobs/{job['id']}$").route()  # This one is never answered.
    sees(page, "keeps trying")
    press(page, "Cancel")
    sees(page, "Cancelled")
    press(page, "Try again")
    press(page, "Cancel")
    sees(page, "Cancelled")
    jobs = server.get("/jobs", params={"model": "long"}).json()["items"]
    assert [each["status"] for each in jobs] == ["cancelled"] * 2


def test_a_job_that_fails_while_the_user_is_away_is_on_the_home_screen(server, page):
    page.goto("/")
    expect(page.get_by_text("Loading")).to_be_hidden()
    job = server.finished(
        server.submit(customers(300), "churned", name="doomed", time_limit=1, recipe=SLOW)
    )
    assert job["status"] == "failed"
    row = page.get_by_role("row", name="Training doomed")
    expect(row).to_contain_text("Failed")
    expect(row).to_contain_text(job["created_at"][:4])
    expect(button(row, "Try again")).to_be_visible()
    press(row, "Dismiss")
    expect(row).to_be_hidden()
    assert server.get(f"/jobs/{job['id']}").status_code == 404


def test_names_are_spelt_for_the_user_and_warnings_name_the_controls(server, page, saved):
    open_table(page, saved(customers(300), sep=";"), "顧客")
    sees(page, "give it a kind in “Use as”")
    sees(page, "A name needs a letter")
    assert not field(page, "Model name").evaluate("input => input.checkValidity()")
    field(page, "Model name").fill("Café Churn")
    sees(page, "Saved as cafe-churn.")
    page.get_by_text("Reading options").click()
    field(page, "Between cells").select_option("Semicolon")
    press(page, "Train")
    arrives_at(page, server, "cafe-churn:1")
    follow(page, "Manage")
    field(page, "Alias").fill("Production")
    press(page, "Put it live")
    sees(page, "now answers")
    assert server.get("/models/cafe-churn@production").json()["version"] == 1


def test_text_the_other_kinds_and_weights(server, page, saved):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "at": [f"{random.integers(24):02}:{random.integers(60):02}" for _ in range(300)],
            "took": [f"{random.integers(1, 9)}h {random.integers(60)}m" for _ in range(300)],
            "tags": ["|".join(random.choice(list("abcdef"), 2, False)) for _ in range(300)],
            "shop": random.integers(1, 30, 300),
            "worth": random.uniform(1, 5, 300).round(2),
        }
    ).join(reviews(300))
    expected = {"at": "time_of_day", "took": "duration", "tags": "list", "review": "text"}
    open_table(page, saved(frame), "kinds")
    for name, kind in expected.items():
        expect(field(page, f"Use {name} as")).to_have_value(kind)
    field(page, "Use shop as").select_option("Category")
    field(page, "Column to predict").select_option("y")
    page.get_by_text("Weights, groups").click()
    field(page, "Weight of each row").select_option("worth")
    press(page, "Train")
    model = arrives_at(page, server, "kinds:1")
    assert kinds(model).items() >= (expected | {"shop": "category"}).items()
    assert model["weight_column"] == "worth"
    page.get_by_role("textbox", name="review").fill(frame.review[0])
    with page.expect_response("**/predict") as reply:
        press(page, "Predict")
    assert reply.value.request.post_data_json["rows"][0]["review"] == frame.review[0]
    expect(page.locator(".answer")).to_have_text(reply.value.json()["predictions"][0]["label"])
