"""State belongs to a file or a screen, and ends with it."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import (
    Held,
    arrives_at,
    choose,
    field,
    follow,
    open_table,
    press,
    scored,
    sees,
)
from tests.support.samples import customers
from tests.support.server import eventually

pytestmark = pytest.mark.slow


def test_the_next_file_has_none_of_the_last_ones_choices(server, page, saved):
    open_table(page, saved(customers(200), "german.csv", sep=";", decimal=","), "german")
    page.get_by_text("Reading options").click()
    field(page, "Decimal mark").select_option("Comma")
    page.get_by_text("Time, groups, weights and more").click()
    field(page, "Judge it by").select_option("f1")
    field(page, "Class of interest").fill("maybe")
    field(page, "Description").fill("Of the German file")
    press(page, "Train")
    expect(page.locator("form").get_by_role("alert")).to_contain_text("maybe")

    fees = [3460, *range(1001, 1200)]
    frame = customers(200).assign(monthly_fee=[f"{each:,}" for each in fees[:-1]] + ["1,199.5"])
    open_table(page, saved(frame, "british.csv"))
    expect(page.get_by_role("row", name="monthly_fee").locator("samp").first).to_have_text("3460")
    expect(page.get_by_role("alert")).to_have_count(0)
    press(page, "Train")
    model = arrives_at(page, server, "british:1")
    assert model["example_row"]["monthly_fee"] == pytest.approx(1100, abs=10)
    assert (model["metric"], model["positive_class"]) == ("log_loss", "yes")
    assert model["description"] is None


def test_a_scored_files_choices_and_message_end_with_it(page, churn, saved):
    page.goto("/#/models/churn:1/score")
    choose(page, saved(customers(20), "first.csv"))
    field(page, "region").uncheck()
    field(page, "Reasons for each row").select_option("1")
    assert {"region", "reason_1"} & set(scored(page)) == {"reason_1"}
    sees(page, "Scored 20 rows")
    choose(page, saved(customers(30), "second.csv"))
    expect(page.get_by_text("Scored 20 rows")).to_be_hidden()
    assert {"region", "reason_1"} & set(scored(page)) == {"region"}
    sees(page, "Scored 30 rows")
    follow(page, "Manage")
    follow(page, "Score a file")
    sees(page, "Drop a file here")
    expect(page.get_by_text("Scored 30 rows")).to_be_hidden()


def test_an_import_takes_no_earlier_name_and_asks_before_it_adds_a_version(
    server, page, churn, rent, tmp_path
):
    for name in ("churn", "rent"):
        (tmp_path / f"our-{name}-1.foldstack").write_bytes(server.export_model(f"{name}:1"))
    page.goto("/#/import")
    choose(page, tmp_path / "our-churn-1.foldstack")
    field(page, "Model name").fill("typed")
    press(page, "Import")
    arrives_at(page, server, "typed:1")
    page.go_back()
    choose(page, tmp_path / "our-rent-1.foldstack")
    expect(field(page, "Model name")).to_have_value("our-rent")
    field(page, "Model name").fill("typed")
    press(page, "Import")
    expect(dialog := page.get_by_role("dialog")).to_contain_text("in place of typed:1")
    expect(dialog).to_contain_text("predicts “churned”")
    press(dialog, "Cancel")
    assert server.get("/models/typed").json()["version"] == 1


def test_a_half_filled_form_survives_a_reload(server, page, saved):
    frame = customers(300)
    frame.loc[:9, "months"] = -999
    open_table(page, saved(frame), "reloaded")
    field(page, "Column to predict").select_option("plan")
    field(page, "Use monthly_fee as").select_option("Leave out")
    page.reload()
    page.get_by_text("Reading options").click()
    field(page, "Count as empty").fill("-999")
    page.reload()
    follow(page, "Jobs")
    follow(page, "Train")
    expect(field(page, "Use monthly_fee as")).to_have_value("ignored")
    press(page, "Train")
    model = arrives_at(page, server, "reloaded:1")
    columns = {each["name"]: each for each in model["columns"]}
    assert (model["target"], columns["monthly_fee"]["kind"]) == ("plan", "ignored")
    assert columns["months"]["missing"] == 10

    follow(page, "Try a row")
    field(page, "tickets").fill("7")
    page.reload()
    expect(field(page, "tickets")).to_have_value("7")
    follow(page, "Train")
    sees(page, "Drop a file here")


def test_a_file_is_sent_once_and_is_not_left_behind(server, page, churn, saved):
    def uploads():
        return [path for path in server.files() if "uploads" in str(path)]

    before, sent = uploads(), []
    page.on("request", lambda each: each.method == "POST" and sent.append(each))
    page.goto("/#/models/churn:1/score")
    slow = Held(page, "/uploads\\?")
    page.locator("input[type=file]").set_input_files(saved(customers(111), "slow.csv"))
    slow.route()
    choose(page, saved(customers(22), "quick.csv"))
    slow.release()
    assert len(scored(page)) == 22
    with_a_file = [each.url for each in sent if b"filename=" in (each.post_data_buffer or b"")]
    assert all("/uploads?" in url for url in with_a_file)
    assert sum("/uploads?" in each.url for each in sent) == 2
    eventually(lambda: uploads() == before)
