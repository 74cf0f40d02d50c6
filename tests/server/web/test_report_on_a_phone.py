"""The HTML report needs no sideways scrolling on a phone."""

import pytest

from tests.support.samples import QUICK, QUICK_AMOUNTS, amounts, mixed
from tests.support.server import as_file

pytestmark = pytest.mark.slow

WIDTH = 390
RIGHT_EDGES = "nodes => nodes.map(node => node.getBoundingClientRect().right)"


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (mixed, {"recipe": QUICK, "decision": {"min_recall": 0.8}, "name": "pocket_classes"}),
        (amounts, {"recipe": QUICK_AMOUNTS, "name": "pocket_amounts"}),
    ],
)
def test_the_verdicts_and_scores_are_in_view(server, page, table, options):
    models = [server.train(table(300), ignore=each, **options)["id"] for each in ([], ["a"])]
    form = {"models": models, "by": "colour"}
    report = server.post("/evaluate", files=as_file(table(300, seed=1)), data=form).json()
    page.set_viewport_size({"width": WIDTH, "height": 700})
    page.set_content(server.get(f"/reports/{report['id']}/html").text)
    verdict = page.locator(".summary strong")
    assert f"{models[0]} beats {models[1]}" in verdict.inner_text()
    assert verdict.evaluate("node => node.getBoundingClientRect().bottom") < 700
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTH
    for selector in (".scores td", ".tests .verdict", ".segments .verdict", ".segments td"):
        edges = page.locator(f"{selector}:visible").evaluate_all(RIGHT_EDGES)
        assert 0 < max(edges) <= WIDTH, selector
    score = report["entries"][0]["metrics"][report["metric"]]
    shown = page.locator(".scores td:visible").first.inner_text()
    assert float(shown) == pytest.approx(score, rel=1e-3)
