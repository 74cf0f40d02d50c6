"""The model card says what is stored, runs no user's markup, and holds no training row."""

import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import foldstack
from foldstack.model.effects import effect_of
from tests.support.samples import QUICK_AMOUNTS, amounts, loans, member, train

MARKUP = '<img src=x onerror="alert(1)"></svg></style><script>&amp;'
RECIPE = {"members": [member("tuned_logistic"), member("lightgbm", n_estimators=20)], "folds": 3}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_markup_stays_text_and_the_releases_are_listed(server):
    frame = loans(500).rename(columns=lambda name: f"{name}{MARKUP}")
    frame = frame.replace({each: f"{each}{MARKUP}" for each in ("car", "female", "yes")})
    options = {"monotone": {f"income{MARKUP}": "increasing"}, "protected": [f"sex{MARKUP}"]}
    model = server.train(
        frame, f"defaulted{MARKUP}", name="carded", description=MARKUP, recipe=RECIPE, **options
    )
    client = foldstack.Client(server.url)
    client.alias(model["id"], "production", reason=f"Approved{MARKUP}")
    card, local = client.card("carded@production"), client.pull("carded").card()
    report = server.get(f"/reports/{model['report_id']}/html").text
    for page in map(Page, (card.to_html(), local.to_html(), report)):
        assert not page.tags & {"img", "script"} and not page.attributes & {"onerror", "src"}
        assert f"female{MARKUP}" in page.text and f"Groups by sex{MARKUP}" in page.text
    text = Page(card.to_html()).text
    loss = model["expected"][0]["metrics"]["log_loss"]["value"]
    for said in (
        *(f"car{MARKUP}", f"never falls as income{MARKUP} rises", f"{loss:.3f}", "split at random"),
        *("Version 1 was trained.", "production was moved to version 1.", f"Approved{MARKUP}"),
    ):
        assert said in text
    assert "made outside a service" in local.to_html()
    assert (
        "default-src 'none'" in server.get("/models/carded/card").headers["content-security-policy"]
    )


def test_it_holds_no_cell_of_a_single_row():
    frame = amounts(300).astype({"a": object}).assign(guest=[f"Guest{n % 60}" for n in range(300)])
    frame.loc[0, ["a", "colour", "town", "b", "y"]] = "secret", "mauve", "Hidden", 77.777, 987654.5
    frame["born"] = pd.date_range("1931-07-19", periods=300, freq="71D")
    model = train(frame, recipe=QUICK_AMOUNTS, protected=["town", "born"], validation="random")
    html = model.card().to_html()
    assert "secret" in str(model.info.warnings) and "Not a number in the column" in html
    assert not re.search(r"secret|mauve|Hidden|77\.7|987,?65|Guest\d|1931-07", Page(html).text)


def test_effects_are_the_partial_dependence_on_the_training_rows():
    frame = loans(800).drop(columns="sex")
    model = train(frame, "defaulted", recipe=RECIPE)
    for name in ("debt_ratio", "purpose"):
        effect = effect_of(model._predictor, name)
        for at in np.linspace(0, len(effect.values) - 1, 4).astype(int):
            changed = frame.assign(**{name: pd.Series(effect.values[at], frame.index)})
            mean = model.predict(changed).probability_yes.mean()
            assert effect.outputs[at, 1] == pytest.approx(mean, abs=0.02)
