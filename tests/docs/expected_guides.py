"""What the examples of the guides to tables, training and the interfaces must give."""

import json
import re
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from tests.docs.expected import check, rows_of


def numbers(text):
    return [float(each) for each in re.findall(r"-?\d+\.\d+", text)]


def last_reply(text):
    """curl ends no reply with a line break, so one follows another directly."""
    decoder, reply = json.JSONDecoder(), None
    while text:
        reply, end = decoder.raw_decode(text)
        text = text[end:].lstrip()
    return reply


@check("docs/guides/tables.md")
def _(outputs, server, folder):
    kinds = dict(line.split() for line in outputs.of("column.kind").splitlines())
    assert (kinds["district"], kinds["area"], kinds["lift"]) == ("category", "number", "category")
    assert re.fullmatch(r"\['', .*'large'.*\]\n", outputs.of('["warnings"]'))
    flats = pd.read_csv(folder / "examples/flats.csv")
    with closing(sqlite3.connect(folder / "lettings.db")) as database:
        local, served = (
            pd.read_sql(f"SELECT * FROM {table}", database)
            for table in ("estimates", "served_estimates")
        )
    assert local.area.tolist() == flats.area[flats.area > 80].tolist()
    assert served.district.tolist() == flats.district.tolist()


@check("docs/guides/training.md")
def _(outputs, server, folder):
    kinds = {line.split()[1] for line in outputs.of("leaderboard").splitlines()[2:]}
    assert kinds == {"member", "stack", "vote", "no_skill"}
    updated = server.get("/models/churn-fast:2").json()
    assert (len(updated["dataset_ids"]), updated["description"]) == (2, "With June")


@check("docs/guides/regression.md")
def _(outputs, server, folder):
    new, old = (numbers(line) for line in outputs.of("predict(flats)").splitlines()[1:])
    assert new[1] < new[0] < new[2]
    assert new[2] - new[1] < old[2] - old[1]
    value, low, high = numbers(outputs.of("coverage=0.5"))[:3]
    assert new[1] < low < value < high < new[2]
    (served,) = last_reply(outputs.of("curl"))["predictions"]
    assert served["low"] < value < served["high"]


@check("docs/guides/decisions.md")
def _(outputs, server, folder):
    threshold, recall, _ = numbers(outputs.of("min_recall"))
    assert threshold < 0.5
    assert recall == pytest.approx(0.8, abs=0.1)
    assert server.get("/models/churn-offers:2").json()["threshold"] == pytest.approx(0.1)


@check("docs/guides/explanations.md")
def _(outputs, server, folder):
    header, *lines = outputs.of("model.explain").splitlines()
    first, second = (dict(zip(header.split(), numbers(line), strict=True)) for line in lines[:2])
    assert second["months"] < 0 < first["months"]
    assert max(second, key=second.get) == "tickets"
    reasons = {f"reason_{number}{end}" for number in (1, 2) for end in ("", "_contribution")}
    assert reasons <= set(pd.read_csv(folder / "scored.csv"))
    (served,) = last_reply(outputs.of("curl"))["explanations"]
    total = served["base"] + sum(served["contributions"].values())
    assert total == pytest.approx(served["value"])


@check("docs/guides/accountability.md")
def _(outputs, server, folder):
    said = outputs.of("by_sex")
    assert "where 'sex' is 'female'" in said and "['hours_per_week', 'income']" in said
    assert outputs.of("refused").count("than usual.") == 2
    assert "Groups by sex" in (folder / "card.html").read_text()
    assert "Version 1 was trained" in (folder / "loans-card.html").read_text()
    assert "label_set" in pd.read_csv(folder / "decisions.csv")


@check("docs/guides/evaluating.md")
def _(outputs, server, folder):
    auc, low, high = numbers(outputs.of("ROC AUC"))
    assert 0.8 < low < auc < high
    assert "<svg" in (folder / "report.html").read_text(encoding="utf-8")
    regions = {line.split()[0] for line in outputs.of(".segments").splitlines()}
    assert regions == {"north", "south", "east", "west"}
    assert "churn-trial:1 beats churn-trial:2" in outputs.of("foldstack evaluate")
    assert "chen2017" in outputs.of("foldstack compare")


@check("docs/guides/model-file.md")
def _(outputs, server, folder):
    assert outputs.of("foldstack.load") == "True\n"
    assert server.get("/models/churn-imported:2").json()["dataset_ids"] == []


@check("docs/guides/command-line.md")
def _(outputs, server, folder):
    scored, june = (pd.read_csv(folder / name) for name in ("scored.csv", "examples/june.csv"))
    assert scored.customer_id.equals(june.customer_id)
    assert json.loads(outputs.of("--json"))["predictions"][0]["label"] == "yes"


@check("docs/guides/http.md")
def _(outputs, server, folder):
    reply = last_reply(outputs.of("--json"))
    assert (reply["model_id"], reply["warnings"]) == ("churn-api:1", [])
    assert reply["predictions"][0]["probabilities"]["yes"] == pytest.approx(0.953, abs=0.03)
    report = json.loads((folder / "report.json").read_text())
    assert report["model_ids"] == ["churn-api:1", "churn-api:2"]
    assert len(pd.read_csv(folder / "scored.csv")) == report["row_count"]
    assert "'churned'" in last_reply(outputs.of("answers 422"))["detail"]


@check("docs/guides/related.md")
def _(outputs, server, folder):
    assert "of orders" in outputs.of("model.info.importance")
    assert json.loads(outputs.of('"model": "shop"'))["predictions"][0]["label"] == "no"
    assert len(rows_of(folder / "april-scores.csv")) == 600


@check("docs/guides/targets.md")
def _(outputs, server, folder):
    said = outputs.of('"team.label"')
    assert "logistics" in said or "accounts" in said
    assert "[damaged, refund]" in said and "[damaged, refund]" in outputs.of("tagger.predict")
    monitored = server.get("/models/tickets/monitoring").json()["targets"]
    assert [each["labelled_count"] for each in monitored.values()] == [1, 1, 1]
