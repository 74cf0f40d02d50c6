"""Related tables on the page."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browsing import API_WORDS, arrives_at, field, follow, press, sees
from tests.support.related import brought_along, by_name, shoppers

pytestmark = pytest.mark.slow


def test_several_files_are_dropped_together_and_their_keys_are_suggested(server, page, saved):
    shop = shoppers(300)
    customers, tables = shop["data"], by_name(shop)
    files = [saved(frame, f"{name}.csv") for name, frame in tables.items()]
    files.append(saved(customers, "customers.csv"))
    page.goto("/#/train")
    page.locator("input[type=file]").first.set_input_files(files)
    expect(page.get_by_label("Key of orders")).to_have_value("customer_id")
    expect(page.get_by_label("Time of orders")).to_have_value("ordered_at")
    expect(page.get_by_label("Join products to")).to_have_value("orders.product_id")
    sees(page, "needs a cutoff")
    field(page, "Time column").select_option("cutoff")
    sees(page, "forward in time")
    assert not API_WORDS.search(page.locator("main").inner_text())
    page.get_by_text("Their columns").click()
    page.get_by_label("Use orders.status as").select_option("ignored")
    field(page, "Method").select_option("fast")
    field(page, "Time limit, seconds").fill("3")
    press(page, "Train")
    arrives_at(page, server, "customers:1")
    sees(page, "orders by customer_id")
    assert "status" not in server.get("/models/customers").json()["related"][0]["columns"]

    follow(page, "Score a file")
    page.locator("input[type=file]").first.set_input_files(files)
    expect(field(page, "Related table orders").locator(":checked")).to_have_text("orders.csv")
    with page.expect_download() as download:
        press(page, "Score and download")
    expected = server.probabilities("customers", brought_along(customers[:3], **tables))
    scored = pd.read_csv(download.value.path()).probability_yes[:3]
    assert scored.tolist() == pytest.approx([yes for _, yes in expected])
