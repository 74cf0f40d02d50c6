"""Several targets and tags through the service, its client and the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import foldstack
from tests.support.samples import as_rows
from tests.support.server import as_file, codes
from tests.support.targets import JOINT, TAGS, TARGETS, marks_of, several, with_tags
from tests.support.traffic import copy_of, monitored

EVERY = [*TARGETS, "tags"]
LATER = several(400, seed=1)
ROWS, IDS = as_rows(LATER.drop(columns=EVERY)), [f"r{n}" for n in range(400)]


@pytest.fixture(scope="module")
def joint(server):
    return server.train(several(600), EVERY, name="joint", recipe=JOINT, protected=["colour"])


@pytest.fixture(scope="module")
def tagged(server):
    rows = [
        row | {"tags": [*filter(None, row["tags"].split(";"))]} for row in as_rows(with_tags(600))
    ]
    request = {"rows": rows, "target": "tags", "name": "tagged", "recipe": JOINT}
    return server.model_of(server.post("/train", json=request))


def send(server, name, labels, ids=IDS):
    return server.post(f"/models/{name}/labels", json={"ids": ids, "labels": labels})


def test_json_a_file_a_client_and_a_pulled_model_agree(server, joint):
    first = server.predict("joint", ROWS[:1], include_members=True, monitored=False)["predictions"][
        0
    ]
    assert {name: list(own) for name, own in first["targets"].items()} == {
        "y": ["label", "probabilities", "members"],
        "kind": ["label", "probabilities", "members"],
        "amount": ["value", "low", "high", "members"],
        "tags": ["labels", "probabilities", "members"],
    }
    reply = server.post("/predict/file", files=as_file(LATER[:9]), data={"model": "joint"})
    scored = pd.read_csv(io.BytesIO(reply.content))
    assert scored["amount.high"][0] == pytest.approx(first["targets"]["amount"]["high"])
    assert json.loads(scored["tags.labels"][0]) == first["targets"]["tags"]["labels"]
    with foldstack.Client(server.url) as client:
        local, options = client.pull("joint"), {"coverage": 0.8, "reasons": 1}
        pd.testing.assert_frame_equal(
            client.predict("joint", LATER[:2], **options), local.predict(LATER[:2], **options)
        )
        served, own = (
            client.explain("joint", LATER[:2], target="kind"),
            local.explain(LATER[:2], target="kind"),
        )
    pd.testing.assert_frame_equal(served, own)
    assert served.attrs["base"] == pytest.approx(own.attrs["base"])


def test_the_inference_protocol_has_tensors_for_each_target(server, joint):
    inputs = [
        {"name": name, "datatype": "FP64", "shape": [2, 1], "data": LATER[name][:2].tolist()}
        for name in "abcd"
    ]
    reply = server.post("/v2/models/joint/infer", json={"inputs": inputs}).json()
    outputs = {each["name"]: each for each in reply["outputs"]}
    expected = server.predict("joint", ROWS[:2], monitored=False)["predictions"]
    assert outputs["amount.predict"]["data"] == pytest.approx(
        [e["targets"]["amount"]["value"] for e in expected]
    )
    assert (
        outputs["tags.predict"]["data"]
        == marks_of(e["targets"]["tags"]["labels"] for e in expected).ravel().tolist()
    )
    assert json.loads(reply["parameters"]["tags.classes"]) == TAGS
    assert [each["name"] for each in server.get("/v2/models/joint").json()["outputs"]] == list(
        outputs
    )


def test_labels_come_apart_and_each_target_is_monitored(server, joint):
    name = "joint-watched"
    copy_of(server, name, "joint")
    assert send(server, name, [{"kind": LATER.kind[0]}], IDS[:1]).json()["unknown"] == 1
    send(server, name, [{"y": LATER.y[0]}], IDS[:1])
    answers = server.predict(name, ROWS, ids=IDS)["predictions"]
    assert monitored(server, name)["targets"]["kind"]["labelled_count"] == 1
    counts = send(server, name, [{"y": each} for each in LATER.y]).json()
    assert (counts["matched"], counts["replaced"], counts["warnings"]) == (400, 1, [])
    outcomes = LATER[["amount", "tags"]].assign(
        id=IDS, amount=LATER.amount.sample(frac=1, random_state=0).values
    )
    assert server.post(f"/models/{name}/labels", files=as_file(outcomes)).json()["replaced"] == 0

    found = monitored(server, name)
    own = found["targets"]
    assert {k: (v["status"], v["labelled_count"]) for k, v in own.items()} == {
        "y": ("ok", 400), "kind": ("ok", 1), "amount": ("contradicted", 400), "tags": ("ok", 400)
    }  # fmt: skip
    assert (found["status"], found["summary"][:13]) == ("contradicted", "For 'amount':")
    accuracy = np.mean([each["targets"]["y"]["label"] for each in answers] == LATER.y)
    assert own["y"]["realised"]["accuracy"]["value"] == pytest.approx(accuracy)
    assert all(each["fairness"] for each in own.values())
    refused = send(server, name, ["yes"], IDS[:1])
    assert (refused.status_code, "must be an object" in refused.text) == (422, True)


def test_logged_rows_retrain_a_challenger_that_is_compared(server, joint):
    server.put("/models/joint/aliases/production", json={"version": 1}).raise_for_status()
    server.predict("joint@production", ROWS, ids=IDS)
    send(
        server, "joint", as_rows(LATER[TARGETS])[:200] + as_rows(LATER[EVERY])[200:]
    ).raise_for_status()
    job = server.post("/models/joint/aliases/production/retrain", json={}).json()["job"]
    job = server.get(f"/jobs/{job['id']}", params={"wait": 300}).json()
    report = server.get(f"/reports/{server.get('/models/joint:2').json()['report_id']}").json()
    assert [each["row_count"] for each in report["targets"].values()] == [1000, 1000, 1000, 800]
    newer, ids = several(150, seed=4), [f"n{n}" for n in range(150)]
    server.predict("joint@production", as_rows(newer), ids=ids)
    send(server, "joint", as_rows(newer[EVERY]), ids).raise_for_status()
    assert server.get("/models/joint/aliases/production/challenge").json()["labelled_count"] == 150
    both = server.evaluate(newer, "joint:1", "joint:2")["targets"]["amount"]["comparisons"]
    assert ("joint:1", "joint:2", "rmse") in {(e["a"], e["b"], e["metric"]) for e in both}


def test_tags_are_predicted_labelled_and_monitored(server, tagged):
    reply = server.predict("tagged", ROWS, ids=IDS)
    assert reply["classes"] == list(tagged["thresholds"]) == TAGS
    send(
        server, "tagged", [[*filter(None, each.split(";"))] for each in LATER.tags]
    ).raise_for_status()
    found, predicted = (
        monitored(server, "tagged"),
        marks_of(each["labels"] for each in reply["predictions"]),
    )
    assert (found["status"], found["labelled_count"]) == ("ok", 400)
    expected = metrics.hamming_loss(marks_of(LATER.tags), predicted)
    assert found["realised"]["hamming_loss"]["value"] == pytest.approx(expected)
    assert found["estimated"]["hamming_loss"]["value"] == pytest.approx(expected, abs=0.03)
    send(server, "tagged", LATER.tags[::-1].tolist()).raise_for_status()
    assert monitored(server, "tagged")["status"] == "contradicted"


def test_a_challenger_learns_a_new_tag_from_the_labels(server):
    name = server.train(with_tags(400), "tags", name="new-tag", recipe=JOINT)["name"]
    server.put(f"/models/{name}/aliases/production", json={"version": 1}).raise_for_status()
    server.predict(f"{name}@production", ROWS, ids=IDS)
    send(server, name, (LATER.tags + np.where(LATER.c > 0, ";new", "")).tolist()).raise_for_status()
    job = server.post(f"/models/{name}/aliases/production/retrain", json={}).json()["job"]
    assert server.get(f"/jobs/{job['id']}", params={"wait": 300}).json()["status"] == "succeeded"
    challenge = f"/models/{name}/aliases/production/challenge"
    assert server.get(challenge).json()["labelled_count"] == 0
    newer, ids = several(300, seed=4), [f"n{n}" for n in range(300)]
    server.predict(f"{name}@production", as_rows(newer), ids=ids)
    send(server, name, (newer.tags + np.where(newer.c > 0, ";new", "")).tolist(), ids)
    assert server.get(challenge).json()["winner"] == f"{name}:2"


def test_a_file_of_labels_loses_nothing_to_an_empty_or_misspelt_column(server, joint):
    name = copy_of(server, "relabelled", "joint").split(":")[0]
    server.predict(name, ROWS, ids=IDS)
    send(server, name, as_rows(LATER[["tags"]])).raise_for_status()
    later = pd.DataFrame({"id": IDS, "y": LATER.y, "amont": LATER.amount, "tags": ""})
    reply = server.post(f"/models/{name}/labels", files=as_file(later)).json()
    assert [(w["code"], w["column"]) for w in reply["warnings"]] == [
        ("absent_column", "amount"),
        ("empty_column", "tags"),
    ]
    assert monitored(server, name)["targets"]["tags"]["status"] == "ok"


def test_numbered_tags_survive_a_stored_table_and_a_file_of_labels(server):
    def numbered(frame):
        lists = ([str(8 + TAGS.index(tag)) for tag in own.split(";") if tag] for own in frame.tags)
        return frame.assign(tags=list(map(",".join, lists)))

    model = server.train(numbered(with_tags(400)), "tags", name="numbered", recipe=JOINT)
    assert model["classes"] == ["8", "9", "10", "11", "12"]
    server.predict("numbered", ROWS, ids=IDS)
    labels = numbered(LATER)[["tags"]].assign(id=IDS)
    assert server.post("/models/numbered/labels", files=as_file(labels)).json()["warnings"] == []
    assert monitored(server, "numbered")["status"] == "ok"


def test_versions_with_other_tags_are_compared_on_all_of_them(server, tagged):
    fewer = with_tags(300).assign(tags=lambda own: own.tags.str.replace("size", "other"))
    server.train(fewer, "tags", name="fewer-tags", recipe=JOINT)
    report = server.evaluate(LATER, "tagged", "fewer-tags")
    recalls = [
        {each["label"]: each["recall"] for each in entry["per_class"]}
        for entry in report["entries"]
        if entry["kind"] == "stack"
    ]
    assert recalls[0]["size"] > 0.6
    assert recalls[1]["size"] == 0
    assert "training_rows" not in codes(report)


def test_recipes_are_compared_on_several_targets(server):
    candidates = [{"name": "mine", "recipe": {"members": JOINT["members"][:1], "folds": 2}}]
    report = server.compare(
        several(150), EVERY, candidates=candidates, folds=2, baselines=["bagging"]
    )
    losses = {each["id"]: each["metrics"]["loss"] for each in report["entries"]}
    assert losses["mine"] < losses["no_skill"]
