"""The page's main path. The other browser tests are slow ones."""

import csv
import re

from playwright.sync_api import expect

from tests.support.browsing import agree, arrives_at, choose, field, follow, press, sees
from tests.support.samples import customers

DROP = """(zone, text) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], "Web Shop.csv"));
  zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def test_from_a_dropped_file_to_a_monitored_model(server, page, saved):
    later = customers(300, seed=1)
    page.goto("/")
    sees(page, "No models yet")
    follow(page, "Train a model")
    page.locator(".drop").evaluate(DROP, customers(400).to_csv(index=False, sep=";"))
    sees(page, "Between cells: Semicolon")
    expect(field(page, "Column to predict")).to_have_value("churned")
    field(page, "Method").select_option("fast")
    press(page, "Train")
    arrives_at(page, server, "web-shop:1")

    agree(page, "Put it live")
    sees(page, "web-shop@production now answers with web-shop:1")

    follow(page, "Score a file")
    choose(page, saved(later.drop(columns="churned")))
    expect(field(page, "Column with the IDs")).to_have_value("customer_id")
    with page.expect_download() as download:
        press(page, "Score and download")
    scored = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row["customer_id"] for row in scored] == list(later.customer_id)

    follow(page, "Monitoring")
    choose(page, saved(later[["churned", "customer_id"]], "outcomes.csv"))
    expect(field(page, "Column with the IDs")).to_have_value("customer_id")
    press(page, "Add outcomes")
    sees(page, "Added the outcome of 300 rows")
    accuracy = (later.churned == [row["label"] for row in scored]).mean()
    row = page.get_by_role("row", name=re.compile("^Accuracy"))
    expect(row.get_by_role("cell").nth(1)).to_contain_text(f"{accuracy:.1%}")

    follow(page, "Models")
    expect(page.get_by_role("listitem").filter(has_text="production")).to_contain_text("Looks well")
    # The files that were only scored are not left in the service.
    assert len(server.get("/datasets").json()["items"]) == 1
