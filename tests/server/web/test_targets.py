"""Several targets and tags on the page."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browsing import API_WORDS, arrives_at, card, choose, field, follow, press, sees
from tests.support.samples import as_rows
from tests.support.targets import tickets

pytestmark = pytest.mark.slow


def test_from_several_targets_to_their_outcomes(server, page, saved):
    page.goto("/#/train")
    choose(page, saved(tickets(400), "tickets.csv"))
    field(page, "Column to predict").select_option("tags")
    sees(page, "Any of “billing”, “damaged”, “delivery” and “refund”")
    page.get_by_text("Predict several columns").click()
    for name in "team", "hours":
        page.get_by_role("group", name="Other columns to predict").get_by_label(name).check()
    expect(page.get_by_label("Predict hours as")).to_contain_text("To predict: Numbers")
    field(page, "Method").select_option("fast")
    press(page, "Train")
    arrives_at(page, server, "tickets:1")
    assert list(server.get("/models/tickets").json()["targets"]) == ["tags", "team", "hours"]
    expect(card(page, "Each target")).to_contain_text("RMSE")
    field(page, "Target").select_option("tags")
    expect(card(page, "Each tag")).to_contain_text("refund")

    follow(page, "Try a row")
    field(page, "message").fill("the screen is cracked")
    press(page, "Predict")
    expect(page.locator(".answer")).to_have_text(["damaged", "logistics", re.compile(r"\d")])
    field(page, "Target to explain").select_option("team")
    sees(page, "The probability of “logistics” is")

    later = tickets(120, seed=1).assign(id=[f"t{n}" for n in range(120)])
    server.predict(
        "tickets", as_rows(later[["message", "plan", "order_value"]]), ids=list(later.id)
    )
    follow(page, "Monitoring")
    choose(page, saved(later[["team", "id", "hours"]], "outcomes.csv"))
    press(page, "Add outcomes")
    sees(page, "Added the outcome of 120 rows")
    expect(card(page, "Each target").get_by_role("row", name="hours")).to_contain_text(
        f"well{later.hours.count()}"
    )
    field(page, "Target").select_option("team")
    sees(page, "Accuracy, real")
    assert not API_WORDS.search(page.locator("main").inner_text())
