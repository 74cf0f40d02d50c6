import pytest
from playwright.sync_api import expect

from tests.support.browsing import Held, arrives_at, button, choose, field, follow, press, sees
from tests.support.samples import customers
from tests.support.server import Server, as_file

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def copies(server, churn):
    def make(name, count):
        exported = server.export_model("churn:1")
        for _ in range(count):
            server.import_model(exported, name=name)

    return make


def point(server, name, version, **more):
    reply = server.put(f"/models/{name}/aliases/production", json={"version": version, **more})
    assert reply.status_code == 200


def test_with_sixty_versions_production_comes_first_and_search_finds_any(server, page, copies):
    copies("many", 60)
    point(server, "many", 2)
    copies("newer", 1)
    page.goto("/")
    lines = page.locator(".live li")
    expect(lines.first).to_contain_text("productionmany:2")
    expect(lines.first).to_contain_text("Too few rows yet")
    field(page, "Search").fill("NEWER")
    expect(page.get_by_role("heading", level=2)).to_have_text(["newer"])
    field(page, "Search").fill("nothing like it")
    sees(page, "No model matches")
    field(page, "Search").fill("")
    follow(page, "many")
    expect(page.locator("tbody tr").first).to_contain_text("many:2")
    field(page, "Search").fill(":37")
    expect(page.locator("tbody tr")).to_have_count(1)

    follow(page, "History")
    expect(page.locator("tbody tr")).to_have_count(50)
    more = Held(page, "/history.*cursor=")
    press(page, "Show more")
    more.lose_the_request()
    sees(page, "keeps trying")
    expect(page.locator("tbody tr")).to_have_count(61)
    expect(button(page, "Show more")).to_be_hidden()


def test_rolling_back_and_the_history_of_it(server, page, copies):
    copies("rolled", 2)
    point(server, "rolled", 1)
    point(server, "rolled", 2, reason="It looked better")
    page.goto("/#/models/rolled")
    field(page, "Reason for a change").fill("Too many false alarms")
    press(page, "Roll back")
    sees(page, "Rolled back to rolled:1")
    assert server.get("/models/rolled@production").json()["version"] == 1
    follow(page, "History")
    field(page, "Alias").select_option("production")
    expect(page.locator("tbody td:first-child")).to_have_text(
        [
            "Rolled production back from version 2 to version 1",
            "Moved production from version 1 to version 2",
            "Moved production to version 1",
        ]
    )
    expect(page.locator("tbody tr").first).to_contain_text("Too many false alarms")
    field(page, "Up to").fill("2020-01-01T00:00")
    sees(page, "Nothing had happened by then")


def test_after_a_lost_reply_to_a_rollback_the_page_shows_what_is_live(server, page, copies):
    copies("unsure", 2)
    point(server, "unsure", 1)
    point(server, "unsure", 2)
    page.goto("/#/models/unsure")
    rollback = Held(page, "/rollback")
    press(page, "Roll back")
    rollback.lose_the_reply()
    sees(page, "unsure@production get unsure:1")


def test_a_challenger_is_entered_compared_and_promoted(server, page, copies, saved):
    copies("rival", 2)
    point(server, "rival", 1)
    page.goto("/#/models/rival")
    press(page, "Retrain a challenger")
    sees(page, "imported without its table")
    page.goto("/#/models/rival:2/manage")
    press(page, "Enter it")
    sees(page, "rival:2 runs in the shadow")

    for month in (5, 6):
        form = {"model": "rival@production", "id_column": "customer_id", "at": f"2026-0{month}-01"}
        server.post("/predict/file", files=as_file(customers(200, seed=1)), data=form)
    page.goto("/#/models/rival:1/monitoring")
    choose(page, saved(customers(200, seed=1)[["customer_id", "churned"]]))
    field(page, "Scored on").wait_for()
    press(page, "Add outcomes")
    sees(page, "200 of the labels are ambiguous")
    field(page, "Scored on").fill("2026-05-01")
    press(page, "Add outcomes")
    sees(page, "Added the outcome of 200 rows")

    page.goto("/#/models/rival")
    sees(page, "Neither is clearly better")
    press(page, "Promote")
    sees(page, "rival@production get rival:2")
    follow(page, "History")
    sees(page, "Promoted version 2 on production, in place of version 1")


def test_export_import_and_delete(server, page, churn):
    page.goto("/#/models/churn:1/manage")
    with page.expect_download() as download:
        press(page, "Download the model")
    page.goto("/#/import")
    choose(page, download.value.path())
    field(page, "Model name").fill("A Copy")
    press(page, "Import")
    arrives_at(page, server, "a-copy:1")
    rows = [churn["example_row"]]
    assert server.probabilities("a-copy", rows) == server.probabilities("churn:1", rows)
    for tab in ("Decision", "Retrain"):
        follow(page, tab)
        sees(page, "came without its table")
    follow(page, "Manage")
    press(page, "Delete this version")
    sees(page, "No version has this name")
    page.go_back()
    expect(page.get_by_role("alert")).to_contain_text("a-copy")


def test_a_comparison_by_segment_names_its_models_and_file(server, page, copies, saved):
    copies("pair", 3)
    point(server, "pair", 1)
    page.goto("/#/models/pair")
    follow(page, "Compare versions")
    choose(page, saved(customers(200, seed=1), "june.csv"))
    field(page, "region").check()
    press(page, "Compare")
    report = page.frame_locator("iframe")
    expect(report.locator("h1")).to_have_text("pair:3 and pair:1")
    expect(report.get_by_role("heading", name="By region")).to_be_visible()
    expect(report.locator("main")).to_contain_text("200 rows (june.csv)")
    follow(page, "Reports")
    expect(page.locator("tbody tr").first).to_contain_text("pair:3, pair:1june.csv, 200 rows")


def test_a_comparison_that_ends_after_the_user_has_left_takes_nothing_over(page, churn, saved):
    page.goto("/#/compare/churn")
    choose(page, saved(customers(200, seed=1)))
    slow = Held(page, "/evaluate$")
    press(page, "Compare")
    slow.route()
    follow(page, "Train")
    slow.release()
    assert page.url.endswith("#/train")
    page.go_back()
    follow(page, "in this report")
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("churn:1")


def test_screens_say_when_they_are_loading_or_have_failed(page, churn):
    slow = Held(page, "/models/churn:1$")
    page.goto("/#/models/churn:1")
    sees(page, "Loading")
    follow(page, "Reports")
    slow.release()
    expect(page.get_by_role("heading", level=1)).to_have_text("Reports")
    for address in ("models/churn:99", "jobs/nothing", "reports/nothing"):
        page.goto(f"/#/{address}")
        expect(button(page.get_by_role("alert"), "Try again")).to_be_visible()
    for address in ("nothing", "constructor", "models/..%2Fjobs"):
        page.goto(f"/#/{address}")
        sees(page, "There is no such page")


def test_a_key_is_asked_for_until_it_is_a_full_one(page, tmp_path):
    with Server(tmp_path, "--demo", "--no-worker", api_keys="sesame,minor:predict") as server:
        page.goto(f"{server.url}/#/models/demo:1/report")
        for key, prompt in ("wrong", "kept only"), ("minor", "refused"), ("sesame", "only predict"):
            expect(page.get_by_role("dialog")).to_contain_text(prompt)
            page.keyboard.type(key + "\n")
        expect(page.frame_locator("iframe").locator("h1")).to_have_text("demo:1")
        expect(button(page, "Change key")).to_be_visible()
