"""What the pages' examples must give, beyond running without an error."""

import csv
import json

import foldstack

CHECKS = {}


def check(page):
    return lambda function: CHECKS.setdefault(page, function)


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@check("README.md")
def _(outputs, server, folder):
    assert json.loads(outputs.of('"demo"'))["predictions"][0]["label"] == "versicolor"
    scores = rows_of(folder / "scores.csv")
    april = rows_of(folder / "examples/customers/april.csv")
    assert [row["customer_id"] for row in scores] == [row["customer_id"] for row in april]
    for name in ("churn", "churn-python"):
        model = server.get(f"/models/{name}@production").json()
        found = model["validation"]["time_column"], model["validation"]["group_column"]
        assert (model["id"], found) == (f"{name}:1", ("month", "customer_id"))
        monitoring = server.get(f"/models/{name}@production/monitoring").json()
        assert (monitoring["status"], monitoring["labelled_count"]) == ("ok", len(april))
        assert monitoring["realised"]["roc_auc"]["value"] > 0.75
    assert monitoring["summary"] in outputs.of("client.monitor")
    assert "[96 rows x 6 columns]" in outputs.of("demand.forecast")
    assert "of orders" in outputs.of("shop.predict")
    assert "label_set" in outputs.of("lender.predict")
    local = next(each for each in outputs if "model.save" in each.code)
    assert local.stdout.count("probability_yes") == 1
    assert "fitting" in local.stderr
    assert foldstack.load(folder / "churn.foldstack").info.classes == ["no", "yes"]


@check("docs/tutorial.md")
def _(outputs, server, folder):
    trained = outputs.of("foldstack train")
    assert "forward in time by 'month' and into whole groups by 'customer_id'" in trained
    assert all(f"on {rows}" in trained for rows in ("new groups", "later rows", "known groups"))
    assert "tickets" in outputs.of("foldstack explain")
    assert len(rows_of(folder / "april-scores.csv")) == 500
    april, may, labelled_may = (outputs.of("foldstack monitor", at) for at in range(3))
    assert "customers:1: ok (500 rows, 500 with a label)" in april
    assert "customers:1: drifted" in may and "'monthly_fee' is far above" in may
    assert "customers:1: contradicted" in labelled_may
    monitoring = server.get("/models/customers:1/monitoring", params={"until": "2026-05-01"})
    assert f"{monitoring.json()['realised']['accuracy']['value']:.4f}" in april
    assert "customers:2 now challenges" in outputs.of("foldstack retrain")
    assert "The winner is customers:2" in outputs.of("foldstack challenge")
    assert "It won on June" in outputs.of("foldstack history")
    last = server.get("/models/customers/history").json()["items"][0]
    assert (last["action"], last["previous_version"], last["version"]) == ("promote", 1, 2)
    after = server.get("/models/customers@production/monitoring").json()
    assert (after["status"], after["columns"][0]["name"]) == ("drifted", "monthly_fee")


@check("docs/guides/python.md")
def _(outputs, server, folder):
    assert "probability_yes" in outputs.of("model.predict")
    assert outputs.of("row_count") == "800\n"
    assert float(outputs.of("metric=cost").split()[0]) < 0.4
    assert outputs.of("client.monitor") == "ok\n"
    accuracies = outputs.of("cross_val_score").strip("[]\n").split()
    assert len(accuracies) == 2 and min(map(float, accuracies)) > 0.6


@check("docs/guides/validation.md")
def _(outputs, server, folder):
    found = outputs.of("client.train")
    assert found.startswith("week shop\n")
    assert "forward in time by 'week' and into whole groups by 'shop'" in found
    lines = [line.split() for line in outputs.of("sales.expected").splitlines()]
    assert [line[0] for line in lines] == ["new_groups", "later", "known_groups"]
    new, later, known = (int(line[2].rstrip(",")) for line in lines)
    assert new > later > known


@check("docs/guides/monitoring.md")
def _(outputs, server, folder):
    assert "retention:1: ok (200 rows, 0 with a label)" in outputs.of("foldstack monitor", 0)
    assert "retention:1: ok (200 rows, 200 with a label)" in outputs.of("foldstack monitor", 1)
    counts = json.loads(outputs.of("curl"))
    assert (counts["matched"], counts["replaced"], counts["unknown"]) == (2, 2, 0)
    assert "200 rows" in outputs.of("foldstack collect")
    assert "1 row" in outputs.of("foldstack erase")


@check("docs/guides/releasing.md")
def _(outputs, server, folder):
    assert "200 labelled rows" in outputs.of("foldstack challenge")
    assert "renewals:3 now challenges" in outputs.of("foldstack retrain")
    assert "Too many false positives" in outputs.of("foldstack history")
    alias = server.get("/models/renewals/aliases/production").json()
    assert (alias["version"], alias["challenger"]) == (1, {"version": 3, "share": 0})


@check("docs/guides/webhooks.md")
def _(outputs, server, folder):
    assert outputs.of("signature") == "churn:1 is now drifted\n"
