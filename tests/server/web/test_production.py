"""Nothing changes what production answers by accident, or otherwise than it said."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import (
    Held,
    agree,
    button,
    choose,
    field,
    follow,
    point,
    press,
    question,
    scored,
    sees,
)
from tests.support.samples import SLOW, customers

pytestmark = pytest.mark.slow


def live(server, name):
    return server.get(f"/models/{name}/aliases/production").json()


def test_enter_in_a_field_publishes_nothing_and_moves_nothing(server, page, churn):
    changes = []
    page.on("request", lambda sent: sent.method != "GET" and changes.append(sent.url))
    page.goto("/#/models/churn:1/decision")
    field(page, "Cost of a false negative").fill("9")
    field(page, "Cost of a false negative").press("Enter")
    expect(page.get_by_text("Threshold, as now")).to_be_hidden()
    page.get_by_role("slider").press("Enter")
    follow(page, "Manage")
    for label in ("Alias", "Percent of the rows that it answers", "Reason to delete it"):
        field(page, label).press("Enter")
    follow(page, "Retrain")
    field(page, "New rows").select_option("none")
    field(page, "Description").press("Enter")
    follow(page, "Overview")
    sees(page, "How was it trained?")
    assert changes == []


def test_a_double_click_on_cancel_does_not_try_again(server, page):
    job = server.submit(customers(2000), "churned", name="twice", recipe=SLOW).json()
    page.goto("/#/jobs")
    row = page.get_by_role("row", name="Training twice")
    button(row, "Cancel").click()
    # The second click comes once the first has done its work, and lands on the new button.
    button(row, "Try again").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    follow(page, "Training twice")
    sees(page, "Cancelled")
    jobs = server.get("/jobs", params={"model": "twice"}).json()["items"]
    assert [each["id"] for each in jobs] == [job["id"]]


def test_roll_back_names_its_version_and_goes_to_no_other(server, page, copies):
    copies("rolled", 3)
    point(server, "rolled", 1)
    point(server, "rolled", 2, reason="It looked better")
    page.goto("/#/models/rolled/versions")
    dialog = question(page, "Roll back to rolled:1")
    expect(dialog).to_contain_text("get rolled:2 at present. After this they get rolled:1.")
    # It still points to version 2, but a rollback would now go to version 3.
    point(server, "rolled", 3)
    point(server, "rolled", 2)
    press(dialog, "Roll back to rolled:1")
    sees(page, "was changed meanwhile")
    assert live(server, "rolled")["version"] == 2

    expect(button(page, "Roll back to rolled:3")).to_be_visible()
    field(page, "Reason for a change").fill("Too many false positives")
    agree(page, "Roll back to rolled:3")
    sees(page, "Rolled back to rolled:3")
    assert live(server, "rolled")["version"] == 3
    expect(field(page, "Reason for a change")).to_have_value("")
    follow(page, "History")
    field(page, "Alias").select_option("production")
    expect(page.locator("tbody td:first-child")).to_have_text(
        [
            "Rolled production back from version 2 to version 3",
            "Moved production from version 3 to version 2",
            "Moved production from version 2 to version 3",
            "Moved production from version 1 to version 2",
            "Moved production to version 1",
        ]
    )
    expect(page.locator("tbody tr").first).to_contain_text("Too many false positives")
    field(page, "Up to").fill("2020-01-01T00:00")
    sees(page, "Nothing had happened by then")


def test_after_a_lost_reply_to_a_rollback_the_page_shows_what_is_live(server, page, copies):
    copies("unsure", 2)
    point(server, "unsure", 1)
    point(server, "unsure", 2)
    page.goto("/#/models/unsure/versions")
    rollback = Held(page, "/rollback")
    agree(page, "Roll back to unsure:1")
    rollback.lose_the_reply()
    sees(page, "unsure@production get unsure:1")


def test_a_model_of_other_columns_goes_live_only_after_a_warning(server, page, copies, rent):
    copies("mixed", 1)
    point(server, "mixed", 1)
    server.import_model(server.export_model("rent:1"), name="mixed")
    page.goto("/#/models/mixed:2/manage")
    dialog = question(page, "Put it live")
    expect(dialog).to_contain_text("get mixed:1 at present. After this they get mixed:2.")
    expect(dialog).to_contain_text("mixed:2 predicts “rent”, and mixed:1 predicts “churned”")
    needed = next(each["name"] for each in rent["columns"] if each["kind"] != "ignored")
    expect(dialog).to_contain_text(f"needs columns that mixed:1 does not use: “{needed}”")
    press(dialog, "Put it live")
    expect(dialog).to_be_visible()
    assert live(server, "mixed")["version"] == 1
    dialog.get_by_role("checkbox").check()
    press(dialog, "Put it live")
    sees(page, "mixed@production now answers with mixed:2")


@pytest.mark.parametrize(
    ("screen", "name", "last"),
    [
        (":3/manage", "Put it live", "/production$"),
        (":3/manage", "Enter it", "/production$"),
        ("/challenger", "Promote", "/promote$"),
        ("/challenger", "End the challenge", "/production$"),
        ("/versions", "Remove", "/production\\?"),
    ],
)
def test_a_change_is_refused_if_the_alias_changed_at_the_last_moment(
    server, page, copies, screen, name, last
):
    copies(model := name.lower().replace(" ", "-"), 4)
    point(server, model, 1, challenger={"version": 2, "share": 0.5})
    page.goto(f"/#/models/{model}{screen}")
    held = Held(page, last)
    asked = agree(page, name)
    assert all(each in asked for each in (f"{model}:1", f"{model}:2", "50.0%"))
    held.route()
    point(server, model, 1, challenger={"version": 4})
    before = live(server, model)
    held.release()
    sees(page, "was changed meanwhile")
    assert live(server, model) == before


def test_delete_says_what_else_goes_and_stops_if_that_has_changed(server, page, copies):
    copies("spare", 2)
    page.goto("/#/models/spare:2/manage")
    dialog = question(page, "Delete this version")
    expect(dialog).to_contain_text("get spare:2 at present. After this they get spare:1.")
    expect(dialog).not_to_contain_text("logged rows")
    server.delete("/models/spare:1")
    press(dialog, "Delete this version")
    sees(page, "was changed meanwhile")
    assert server.get("/models/spare:2").status_code == 200

    asked = agree(page, "Delete this version")
    assert "monitoring history" in asked
    assert "the logged rows of spare and their outcomes are deleted too" in asked
    sees(page, "No version has this name")
    page.go_back()
    expect(page.get_by_role("alert")).to_contain_text("spare")


def test_trying_a_job_again_says_which_version_it_would_follow(server, page, copies):
    copies("retried", 1)
    job = server.submit(customers(2000), "churned", name="retried", recipe=SLOW).json()
    server.post(f"/jobs/{job['id']}/cancel")
    page.goto(f"/#/jobs/{job['id']}")
    expect(question(page, "Try again")).to_contain_text("in place of retried:1")


def test_a_scored_file_says_which_rows_a_challenger_answered(server, page, copies, saved):
    copies("shared", 2)
    point(server, "shared", 1, challenger={"version": 2, "share": 0.5})
    page.goto("/#/models/shared:1/score")
    choose(page, saved(customers(60)))
    sees(page, "Numbers and dates that read two ways: as in training")
    field(page, "Column with the IDs").select_option("customer_id")
    assert set(scored(page).model_id) == {"shared:1", "shared:2"}
    sees(page, "of its challenger shared:2")
