"""Related tables through the service, its client and the command line."""

import io
import json
import subprocess

import pandas as pd
import pytest

import foldstack
from tests.support.related import as_json, brought_along, by_name, shoppers
from tests.support.samples import QUICK, as_csv
from tests.support.server import FOLDSTACK, environment
from tests.support.traffic import label, monitored

SHOP = shoppers(400)
TABLES, EARLY, LATE = by_name(SHOP), SHOP["data"][:800], SHOP["data"][800:]
ROWS = brought_along(LATE[:120].drop(columns="churned"), **TABLES)


def files(main, tables=TABLES):
    return {"file": as_csv(main)} | {f"related.{k}": as_csv(v) for k, v in tables.items()}


def trained(server, name, main=EARLY, **config):
    config = {"time_column": "cutoff", "recipe": QUICK} | config
    form = {"target": "churned", "name": name, "config": json.dumps(config)}
    return server.model_of(server.post("/train", files=files(main), data=form))


@pytest.fixture(scope="module")
def shop(server):
    return trained(server, "shop")


def test_a_row_gets_the_same_answer_from_a_frame_a_file_and_json(server, shop):
    expected = [yes for _, yes in server.probabilities("shop:1", ROWS)]
    assert server.probabilities("shop:1", ROWS[:1])[0][1] == pytest.approx(expected[0], abs=1e-12)
    reply = server.post("/predict/file", files=files(LATE[:120]), data={"model": "shop:1"})
    stored = [
        {"name": each["name"], "dataset_id": each["dataset_ids"][0]} for each in shop["related"]
    ]
    with foldstack.Client(server.url) as client:
        local = client.pull("shop:1")
        for scored in (
            pd.read_csv(io.BytesIO(reply.content)),
            client.predict("shop:1", LATE[:120], related=TABLES),
            client.predict("shop:1", LATE[:120], related=stored),
            local.predict(LATE[:120], related=TABLES),
        ):
            assert scored.probability_yes.tolist() == pytest.approx(expected, abs=1e-12)
        explained = client.explain("shop:1", LATE[:1], related=TABLES).iloc[0].to_dict()
        loss = client.evaluate("shop:1", LATE[:120], related=TABLES).entries[0].metrics["log_loss"]
    reply = server.post("/explain", json={"model": "shop:1", "rows": ROWS[:1]}).json()
    assert reply["explanations"][0]["contributions"] == pytest.approx(explained)
    labelled = [row | {"churned": y} for row, y in zip(ROWS, LATE.churned, strict=False)]
    for request in ({"rows": labelled}, {"rows": as_json(LATE[:120]), "related": stored}):
        report = server.post("/evaluate", json={"models": ["shop:1"], **request}).json()
        assert report["entries"][0]["metrics"]["log_loss"] == pytest.approx(loss)


def test_a_forgotten_table_is_refused_and_leaves_nothing_behind(server, shop):
    operation = server.get("/models/shop:1/openapi.json").json()["paths"]["/predict"]["post"]
    example = operation["requestBody"]["content"]["application/json"]["example"]
    assert example["rows"][0]["orders"] == [] and server.post("/predict", json=example).is_success
    plain, before = as_json(LATE[:1]), server.get("/datasets").json()
    for reply in (
        server.post("/predict", json={"model": "shop:1", "rows": plain}),
        server.post("/explain", json={"model": "shop:1", "rows": plain}),
        server.post("/evaluate", json={"models": ["shop:1"], "rows": plain}),
        server.post("/predict/file", files=files(LATE, {}), data={"model": "shop:1"}),
        server.submit(LATE, "churned", from_model="shop:1"),
        server.submit(EARLY, "churned", related=[{"name": "orders"}]),
        server.post("/train", files=files(EARLY), data={"target": "churned"}),
    ):
        assert reply.status_code == 422 and "related table 'orders'" in reply.json()["detail"]
    assert server.get("/datasets").json() == before


def test_the_preview_suggests_the_keys_and_compare_takes_them(server):
    found = server.post("/preview", files=files(EARLY)).json()["related"]
    assert [(e["name"], e["parent"], e["on"], e["time_column"]) for e in found] == [
        ("orders", None, {"customer_id": "customer_id"}, "ordered_at"),
        ("products", "orders", {"product_id": "product_id"}, None),
    ]
    bare, config = EARLY[:400].drop(columns="plan"), json.dumps({"time_column": "cutoff"})
    reply = server.post("/preview", files=files(bare), data={"target": "churned", "config": config})
    assert reply.json()["task"] == "classification"
    related = [{"name": "orders", "dataset_id": server.upload(TABLES["orders"])["id"]}]
    asked = {"candidates": [{"name": "quick", "recipe": QUICK}], "baselines": [], "folds": 2}
    report = server.compare(EARLY, "churned", time_column="cutoff", related=related, **asked)
    losses = {each["name"]: each["metrics"]["log_loss"] for each in report["entries"]}
    assert losses["quick"] < 0.8 * losses["no_skill"]


def test_logged_rows_serve_monitoring_a_challenger_and_retraining(server):
    first = trained(server, "loyal", ignore=["orders.quantity"])
    second = trained(server, "loyal", ignore=["orders.amount"])
    assert set(second["example_row"]) - set(first["example_row"])
    path = "/models/loyal/aliases/production"
    server.put(path, json={"version": 1, "challenger": {"version": 2}}).raise_for_status()
    server.predict("loyal@production", ROWS[:1], ids=[0])
    form = {"model": "loyal@production", "id_column": "customer_id"}
    server.post("/predict/file", files=files(LATE[1:]), data=form).raise_for_status()
    label(server, "loyal", LATE.set_index("customer_id").churned)
    assert server.get(f"{path}/challenge").json()["labelled_count"] == len(LATE)
    assert "count of orders" in {each["name"] for each in monitored(server, "loyal:1")["columns"]}
    job = server.post(f"{path}/retrain").json().get("job") or {}
    collected = server.post("/models/loyal/datasets").json()
    assert "orders" not in {each["name"] for each in collected["columns"]}
    from_the_log = server.restack("loyal:1", dataset_id=collected["id"])
    from_files = trained(server, "loyal", LATE, from_model="loyal:1", recipe={})
    assert from_the_log["row_count"] == from_files["row_count"] == 1200
    ours, theirs = (
        server.probabilities(each["id"], ROWS[:9]) for each in (from_the_log, from_files)
    )
    assert [yes for _, yes in ours] == pytest.approx([yes for _, yes in theirs], abs=0.02)
    assert not job or server.get(f"/jobs/{job['id']}", params={"wait": 300}).json()["model_id"]


def test_the_command_line_names_tables_after_their_files(server, tmp_path):
    for name, frame in {"customers": EARLY, **TABLES}.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)

    def run(*arguments):
        related = ["--related", "orders.csv", "--related", "goods=products.csv"]
        command = [*FOLDSTACK, *arguments, "customers.csv", *related]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment(url=server.url), capture_output=True, text=True
        )
        assert not done.returncode, done.stderr
        return done.stdout

    options = ["--target", "churned", "--time-column", "cutoff", "--on", "goods=orders.product_id"]
    shown = run("train", "--name", "typed", "--config", json.dumps({"recipe": QUICK}), *options)
    assert "goods" in shown and "ordered_at" in shown
    assert len(json.loads(run("predict", "--model", "typed", "--json"))["predictions"]) == 800
