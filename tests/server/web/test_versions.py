import ast
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import foldstack
from tests.support.browsing import (
    API_WORDS,
    Held,
    agree,
    arrives_at,
    button,
    choose,
    facts,
    field,
    follow,
    open_table,
    point,
    press,
    scored,
    sees,
)
from tests.support.samples import QUICK, QUICK_AMOUNTS, customers, train
from tests.support.server import Server

pytestmark = pytest.mark.slow

SOURCE = Path(__file__).parents[3] / "service/foldstack"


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
    follow(page, "Versions")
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


def test_a_challenger_is_entered_compared_and_promoted(server, page, copies, saved):
    copies("rival", 2)
    point(server, "rival", 1)
    page.goto("/#/models/rival/challenger")
    press(page, "Retrain a challenger")
    sees(page, "imported without its")
    page.goto("/#/models/rival:2/manage")
    agree(page, "Enter it")
    sees(page, "rival:2 runs in the shadow")

    page.goto("/#/models/rival:1/score")
    for month in (5, 6):
        choose(page, saved(customers(200, seed=1), f"month{month}.csv"))
        field(page, "Column with the IDs").select_option("customer_id")
        field(page, "Date of the rows").fill(f"2026-0{month}-01")
        scored(page)
    follow(page, "add them")
    choose(page, saved(customers(200, seed=1)[["customer_id", "churned"]]))
    press(page, "Add outcomes")
    sees(page, "ambiguous")
    field(page, "Date of the rows").fill("2026-05-01")
    press(page, "Add outcomes")
    sees(page, "Added the outcome of 200 rows")

    follow(page, "the challenger")
    sees(page, "No winner yet")
    assert facts(page) == {"Scored by both": "400", "With an outcome": "200"}
    asked = agree(page, "Promote")
    assert "get rival:1 at present. After this they get rival:2." in asked
    assert "have not shown that rival:2 is better" in asked
    sees(page, "rival@production now answers with rival:2")
    follow(page, "History")
    sees(page, "Promoted version 2 on production, in place of version 1")


def test_export_and_import(server, page, churn):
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


def test_an_overview_knows_the_direction_of_any_metric(server, page):
    model = train(customers(400), "churned", metric=lambda y, p: (y != p).mean())
    with foldstack.Client(server.url) as client:
        client.push(model, name="own")
    server.train(customers(400), "months", name="level", metric="bias", recipe=QUICK_AMOUNTS)
    for name, heading in (
        ("own", "Custom, lower is better"),
        ("level", "Bias, nearer 0 is better"),
    ):
        page.goto(f"/#/models/{name}:1")
        sees(page, heading)


def test_a_comparison_takes_the_files_columns_and_marks_each_segments_winner(server, page, saved):
    frame = customers(400)
    server.train(frame, "churned", name="pair", recipe=QUICK)
    server.train(frame[["region", "churned"]], "churned", name="pair", recipe=QUICK, metric="f1")
    june = saved(customers(400, seed=1).assign(channel=["shop", "web"] * 200), "june.csv")
    report, verdicts = page.frame_locator("iframe"), []
    for order in ("pair:1", "pair:2"), ("pair:2", "pair:1"):
        page.goto("/#/models/pair")
        follow(page, "Compare versions")
        choose(page, june)
        for tick in (False, True):
            for version in order:
                field(page, version).set_checked(tick)
        field(page, "channel").check()
        press(page, "Compare")
        expect(report.get_by_role("heading", name="By channel")).to_be_visible()
        verdicts.append(report.locator(".summary").inner_text())
    assert verdicts[0] == verdicts[1]
    assert "Set “Judge it by”" in verdicts[0]
    gap, better, worse = re.search(r"by ([\d.]+) \(([\d.]+) against ([\d.]+)", verdicts[0]).groups()
    assert float(gap) == pytest.approx(abs(float(worse) - float(better)))
    winners = report.locator(".segments tr", has_text="clearly best")
    expect(winners).to_contain_text(["pair:1", "pair:1"])
    expect(report.locator("main")).to_contain_text("400 rows (june.csv)")
    follow(page, "Reports")
    expect(page.locator("tbody tr").first).to_contain_text("pair:2, pair:1june.csv, 400 rows")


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
    dropped = slow.route().request
    with page.expect_event("requestfailed", lambda sent: sent == dropped):
        follow(page, "Reports")
    expect(page.get_by_role("heading", level=1)).to_have_text("Reports")
    for address in ("models/churn:99", "jobs/nothing", "reports/nothing"):
        page.goto(f"/#/{address}")
        expect(button(page.get_by_role("alert"), "Try again")).to_be_visible()
    for address in ("nothing", "constructor", "models/..%2Fjobs"):
        page.goto(f"/#/{address}")
        sees(page, "There is no such page")


def test_a_key_can_be_declined_and_forgotten_and_only_a_working_one_is_kept(page, tmp_path):
    with Server(tmp_path, "--demo", "--no-worker", api_keys="sesame,minor:predict") as server:
        page.goto(f"{server.url}/#/models/demo:1/report")
        dialog, report = page.get_by_role("dialog"), page.frame_locator("iframe").locator("h1")
        press(dialog, "Cancel")
        sees(page, "This service needs an API key")
        press(page, "Enter a key")
        for key, prompt in ("wrong", "kept only"), ("minor", "refused"), ("sesame", "only predict"):
            expect(dialog).to_contain_text(prompt)
            page.keyboard.type(key + "\n")
        expect(report).to_have_text("demo:1")

        press(page, "Change key")
        page.keyboard.type("sesamy\n")
        expect(dialog).to_contain_text("refused")
        press(dialog, "Cancel")
        page.reload()
        expect(report).to_have_text("demo:1")
        press(page, "Change key")
        press(dialog, "Forget the key")
        expect(button(dialog, "Forget the key")).to_be_hidden()
        expect(dialog).to_be_visible()
        assert "sesame" not in page.evaluate("JSON.stringify(sessionStorage)")


def test_messages_name_the_pages_controls_and_nothing_of_the_api(server, page, saved):
    open_table(page, saved(customers(100)))
    field(page, "Recipe").fill('{"folds": "many"}')
    press(page, "Train")
    expect(alert := page.get_by_role("alert")).to_contain_text("whole number")
    assert not re.search("Input should|`|recipe/", alert.inner_text())

    messages = [text for path in SOURCE.rglob("*.py") for text in messages_in(path)]
    assert len(messages) > 100
    said = "async (all) => all.map((await import('./static/web/messages.js')).prose)"
    left = [text for text in page.evaluate(said, messages) if API_WORDS.search(text)]
    assert left == []
    own = "The value 'a. `target` B' is odd. Raise `FOLDSTACK_MAX_ROWS`. Set `strict`. Set `sheet`."
    assert page.evaluate(said, [own]) == [
        "The value 'a. `target` B' is odd. Whoever runs the service can change its settings. "
        "Set “Sheet”."
    ]


def messages_in(path):
    """Yield the texts in a source file that name a field or a setting, apart from docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    skipped = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    skipped |= {
        id(part) for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values
    }
    for node in nodes:
        if isinstance(node, ast.JoinedStr | ast.Constant) and id(node) not in skipped:
            text = "".join(
                part.value if isinstance(getattr(part, "value", None), str) else "X"
                for part in getattr(node, "values", [node])
            )
            if " " in text and text.count("`") % 2 == 0 and re.search("`|FOLDSTACK_", text):
                yield text
