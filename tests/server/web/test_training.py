import json

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browsing import (
    Held,
    agree,
    arrives_at,
    button,
    card,
    choose,
    facts,
    field,
    follow,
    kinds,
    open_table,
    press,
    question,
    sees,
)
from tests.support.samples import QUICK, QUICK_AMOUNTS, SLOW, customers, flats, reviews
from tests.support.server import eventually
from tests.support.structured import sales

pytestmark = pytest.mark.slow

GERMAN = str.maketrans(",.", ".,")


def test_the_form_shows_values_as_they_were_read_and_the_time_and_groups(server, page, saved):
    frame = sales().assign(
        week=lambda rows: pd.to_datetime(rows.week).dt.strftime("%d.%m.%Y"),
        area=lambda rows: (rows.area * 10.005).map("{:,.2f}".format).str.translate(GERMAN),
    )
    open_table(page, saved(frame, "shops.csv", sep=";"))
    first = sales().iloc[0]
    for name, value in {"week": "2024-01-01", "area": f"{first.area * 10.005:g}"}.items():
        expect(page.get_by_role("row", name=name).locator("samp").first).to_have_text(value)
    found = facts(card(page, "What to predict"))
    assert found == {"Answer": "A number", "Time column": "week", "Group column": "shop"}
    sees(page, "set “Time and groups” to “Split at random”")
    page.get_by_text("Time, groups, weights and more").click()
    field(page, "Time and groups").select_option("Split at random")
    expect(card(page, "What to predict").locator("dd")).to_have_text(["A number", "None", "None"])
    assert "shops.csv" not in server.get("/datasets").text


def test_a_sheet_is_chosen_from_a_list(page, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        customers(40).to_excel(book, sheet_name="May", index=False)
        customers(90).to_excel(book, sheet_name="June", index=False)
    page.goto("/#/train")
    choose(page, tmp_path / "book.xlsx")
    sees(page, "Read as 90 rows")
    expect(field(page, "Sheet").locator("option")).to_have_text(["The fullest", "May", "June"])
    field(page, "Sheet").select_option("May")
    sees(page, "Read as 40 rows")


def test_a_chosen_kind_is_sent_and_a_role_that_is_not_shown_is_not(server, page, saved):
    open_table(page, saved(customers(300)), "shown")
    expect(field(page, "Use months as").locator(":checked")).to_have_text("Guess: Number")
    field(page, "Use months as").select_option("Number")
    field(page, "Use tickets as").select_option("Leave out")
    page.get_by_text("Time, groups, weights and more").click()
    field(page, "Class of interest").fill("no")
    field(page, "Weight of each row").select_option("tickets")
    field(page, "Column to predict").select_option("tickets")
    field(page, "Recipe").fill(json.dumps(QUICK_AMOUNTS))
    press(page, "Train")
    model = arrives_at(page, server, "shown:1")
    (job,) = server.get("/jobs", params={"model": "shown"}).json()["items"]
    assert job["request"]["column_kinds"] == {"months": "number"}
    assert (model["target"], model["weight_column"]) == ("tickets", None)


def test_a_typed_list_of_markers_is_applied_by_train(server, page, saved):
    frame = customers(300)
    frame.loc[:9, "months"], frame.loc[10:14, "months"] = -999, -1
    open_table(page, saved(frame), "marked")
    page.get_by_text("Reading options").click()
    field(page, "Count as empty").fill("-999, -1")
    press(page, "Train")
    columns = arrives_at(page, server, "marked:1")["columns"]
    assert {each["name"]: each["missing"] for each in columns}["months"] == 15


def test_train_waits_until_the_columns_of_new_options_are_shown(page, saved):
    open_table(page, saved(customers(300)), "renamed")
    sees(page, "None that matters")
    page.get_by_text("Reading options").click()
    held = []
    page.route("**/preview", lambda route: held.append(route))
    field(page, "Line with the names").fill("0")
    expect(button(page, "Train")).to_be_disabled()
    eventually(lambda: page.wait_for_timeout(20) or held)
    expect(button(page, "Train")).to_be_disabled()
    page.unroute("**/preview")  # That lets the held requests go on.
    sees(page, "Read as 301 rows")
    expect(button(page, "Train")).to_be_enabled()


def test_a_file_that_cannot_be_read_names_the_control_and_can_be_mended(page, tmp_path):
    path = tmp_path / "mended.csv"
    path.write_text('a,b\n1,"never closed\n2,3\n')
    page.goto("/#/train")
    choose(page, path)
    expect(page.get_by_role("alert")).to_contain_text("set “Between cells”")
    expect(field(page, "Between cells")).to_be_visible()
    customers(50).to_csv(path, index=False)
    choose(page, path)
    sees(page, "Read as 50 rows")


def test_a_job_shows_its_table_and_settings_and_opens_the_form_with_them(server, page, saved):
    asked = {"ignore": ["region"], "metric": "f1", "decision": {"min_recall": 0.07}, "seed": 4}
    form = {"target": "churned", "name": "again", "time_limit": 1}
    form["config"] = json.dumps(asked | {"recipe": SLOW})
    with saved(customers(300), "spring.csv").open("rb") as file:
        job = server.finished(server.post("/train", files={"file": file}, data=form))
    open_table(page, saved(flats(50), "another.csv"))
    page.goto(f"/#/jobs/{job['id']}")
    sees(page, "spring.csv, 300 rows")
    assert (
        facts(page).items()
        >= {
            "Column to predict": "churned",
            "Left out": "“region”",
            "Judge it by": "F1",
            "Decision": "Least recall 7%",
            "Time limit": "1 second",
        }.items()
    )

    follow(page, "Change your choices")
    sees(page, "Read as 300 rows")
    expect(field(page, "Least recall, %")).to_have_value("7")
    assert json.loads(field(page, "Recipe").input_value()) == job["request"]["recipe"]
    field(page, "Recipe").fill(json.dumps(QUICK))
    field(page, "Time limit, seconds").fill("50")
    press(page, "Train")
    model = arrives_at(page, server, "again:1")
    assert model["dataset_ids"] == [job["dataset_id"]]
    assert (model["metric"], model["seed"], model["decision"]) == ("f1", 4, asked["decision"])
    sees(page, "spring.csv")
    assert (
        facts(card(page, "How was it trained?")).items()
        >= {
            "Table": "spring.csv, 300 rows",
            "Time column": "None",
            "Columns used": "Category: 1, Number: 3",
            "Left out": "“customer_id” and “region”",
            "Time limit": "50 seconds",
        }.items()
    )


def test_recipes_are_compared_and_what_that_stored_can_be_found_and_deleted(server, page, saved):
    page.goto("/#/recipes")
    sees(page, "A few quick base models")
    choose(page, saved(customers(200), "autumn.csv"))
    for label in ("Quick", "Bagging", "Random forest", "AdaBoost"):
        field(page, label).uncheck()
    field(page, "My own base models").check()
    field(page, "random_forest").uncheck()
    field(page, "naive_bayes").check()
    field(page, "Folds").fill("2")
    press(page, "Compare")
    expect(page.frame_locator("iframe").locator("main")).to_contain_text("autumn.csv")
    job = server.get("/jobs").json()["items"][0]
    (own,) = job["request"]["candidates"]
    assert [each["algorithm"] for each in own["recipe"]["members"]] == ["lightgbm", "naive_bayes"]

    server.train(customers(200), "churned", name="other", recipe=QUICK)
    for screen, path, search, name in (
        ("Reports", f"/reports/{job['report_id']}", "AUTUMN", "Comparison of churned"),
        ("Jobs", f"/jobs/{job['id']}", None, "Comparing recipes"),
        ("Data", f"/datasets/{job['dataset_id']}", "autumn", "autumn.csv"),
    ):
        follow(page, screen)
        if search:
            expect(page.locator("tbody tr").nth(1)).to_be_visible()
            field(page, "Search").fill(search)
            expect(page.locator("tbody tr")).to_have_count(1)
        agree(page, "Delete", row := page.get_by_role("row", name=name))
        expect(row).to_be_hidden()
        assert server.get(path).status_code == 404
    field(page, "Search").fill("other:1")
    expect(question(page, "Delete")).to_contain_text("can no longer be retrained")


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
    agree(page, "Delete", row)
    expect(row).to_be_hidden()
    assert server.get(f"/jobs/{job['id']}").status_code == 404


def test_names_are_spelt_for_the_user_and_warnings_name_the_controls(server, page, saved):
    open_table(page, saved(customers(300), sep=";"), "顧客")
    sees(page, "“Use as”")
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
    agree(page, "Put it live")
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
        expect(field(page, f"Use {name} as")).to_contain_text(
            f"Guess: {kind.replace('_', ' ').capitalize()}"
        )
    field(page, "Use shop as").select_option("Category")
    field(page, "Column to predict").select_option("y")
    page.get_by_text("Time, groups, weights").click()
    field(page, "Weight of each row").select_option("worth")
    press(page, "Train")
    model = arrives_at(page, server, "kinds:1")
    assert kinds(model).items() >= (expected | {"shop": "category"}).items()
    assert model["weight_column"] == "worth"
    follow(page, "Try a row")
    page.get_by_role("textbox", name="review").fill(frame.review[0])
    with page.expect_response("**/predict") as reply:
        press(page, "Predict")
    assert reply.value.request.post_data_json["rows"][0]["review"] == frame.review[0]
    expect(page.locator(".answer")).to_have_text(reply.value.json()["predictions"][0]["label"])
