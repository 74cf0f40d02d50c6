"""Constraints, groups, label sets and the card on the page."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import arrives_at, choose, field, follow, press, sees
from tests.support.samples import loans

pytestmark = pytest.mark.slow


def test_from_constraints_to_a_card(server, page, saved):
    page.goto("/#/train")
    choose(page, saved(loans(600), "lending.csv"))
    field(page, "Method").select_option("fast")
    page.get_by_text("Protected columns and guaranteed directions").click()
    page.get_by_role("group", name="Protected columns").get_by_label("sex").check()
    field(page, "As income rises").select_option("decreasing")
    press(page, "Train")
    arrives_at(page, server, "lending:1")
    model = server.get("/models/lending").json()
    assert (model["monotone"], model["protected"]) == ({"income": "decreasing"}, ["sex"])
    sees(page, "Never rises as “income” rises")
    expect(page.get_by_role("group", name="Groups by sex")).to_contain_text("female")

    follow(page, "Try a row")
    field(page, "Coverage").select_option("0.99")
    press(page, "Predict")
    sees(page, "The set of labels that holds the truth 99 times in 100 has")
    follow(page, "Card")
    expect(page.frame_locator("iframe").get_by_role("heading", name="Effects")).to_be_visible()
