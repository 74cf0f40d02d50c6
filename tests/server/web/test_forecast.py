"""Forecasting on the page, from a table to monitored forecasts."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browsing import arrives_at, choose, field, follow, press, sees
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

FOLDER = ROOT / "examples/demand"


def test_from_a_table_to_plots_totals_and_actuals(server, page):
    page.goto("/#/train")
    choose(page, FOLDER / "history.csv")
    field(page, "What it holds").select_option("forecasting")
    for group, name in [
        ("tell the series apart", "shop"),
        ("tell the series apart", "item"),
        ("known ahead", "promo"),
    ]:
        page.get_by_role("group", name=group).get_by_label(name).check()
    sees(page, "The table has 12 series")
    field(page, "Method").select_option("fast")
    press(page, "Train")
    arrives_at(page, server, "history:1")

    page.get_by_role("navigation").get_by_role("link", name="Forecast").click()
    field(page, "shop").fill("harbour")
    plots = page.frame_locator("iframe").locator("figure")
    expect(plots).to_have_count(4)
    expect(plots.first.locator("path.backtests")).to_be_visible()
    page.locator("input[type=file]").first.set_input_files(FOLDER / "planned.csv")
    expect(page.frame_locator("iframe").locator(".warnings")).to_have_count(0)
    field(page, "Rows of the file").select_option("totals")
    with page.expect_download() as download:
        press(page, "Download the forecast")
    totals, actuals = pd.read_csv(download.value.path()), pd.read_csv(FOLDER / "actuals.csv")
    real = actuals[actuals.shop == "harbour"].groupby("week").units.sum()
    assert totals.week.tolist() == real.index.tolist()
    assert totals.value.tolist() == pytest.approx(real.tolist(), rel=0.2)

    follow(page, "Monitoring")
    choose(page, FOLDER / "actuals.csv")
    press(page, "Add actuals")
    sees(page, "Added the actuals of 32 forecasts")
    sees(page, "Looks well")
