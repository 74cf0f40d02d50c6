"""A challenger on an alias: in the shadow or with a share, compared, promoted and retrained."""

import io
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from foldstack.schemas.aliases import Alias
from foldstack.server.serving.split import Split
from tests.support.samples import QUICK, as_rows, mixed
from tests.support.server import as_file
from tests.support.traffic import copy_of, label, monitored, positives, remember

FRAME = mixed(600, seed=5)


@pytest.fixture(scope="module")
def weak(server):
    return server.train(mixed(200)[["b", "colour", "y"]], name="weak", recipe=QUICK)["id"]


def challenged(server, name, champion, challenger="mixed", share=0):
    for source in (champion, challenger):
        copy_of(server, name, source)
    path, contest = f"/models/{name}/aliases/live", {"version": 2, "share": share}
    assert (
        server.put(path, json={"version": 1, "challenger": contest}).json()["challenger"] == contest
    )
    return path


def test_a_shadow_scores_every_row_with_an_id_wins_and_is_promoted(server, model, weak):
    path = challenged(server, "shadowing", weak)
    assert server.get(f"{path}/challenge").json()["winner"] is None
    replies = [remember(server, "shadowing@live", part) for part in (FRAME[:1], FRAME[1:300])]
    assert {reply["model_id"] for reply in replies} == {"shadowing:1"}
    form = {"model": "shadowing@live", "id_column": "id"}
    server.post("/predict/file", files=as_file(FRAME[300:].reset_index(names="id")), data=form)
    server.predict("shadowing@live", [{"b": 1}])
    remember(server, "shadowing:1", FRAME[:9].set_axis(range(900, 909)))
    label(server, "shadowing", FRAME.y[:500])

    found = server.get(f"{path}/challenge").json()
    assert (found["row_count"], found["labelled_count"], found["winner"]) == (
        600,
        500,
        "shadowing:2",
    )
    for role, source in (("champion", weak), ("challenger", "mixed")):
        loss = log_loss(FRAME.y[:500], positives(server.predict(source, as_rows(FRAME[:500]))))
        assert found[f"{role}_scores"]["log_loss"]["value"] == pytest.approx(loss)
    shadow = monitored(server, "shadowing:2")
    assert (shadow["row_count"], shadow["realised"]["log_loss"]["value"]) == pytest.approx(
        (600, loss)
    )

    assert server.delete("/models/shadowing:2").status_code == 409
    for stale in (
        server.post(f"{path}/promote", json={"expected_version": 2}),
        server.post(f"{path}/promote", params={"expected_challenger": 3}),
        server.put(path, json={"version": 2, "expected_version": 2}),
    ):
        assert stale.status_code == 409
    assert (
        server.post(f"{path}/promote", json={"expected_version": 1}).json()["id"] == "shadowing:2"
    )
    assert server.predict("shadowing@live", [{"b": 1}])["model_id"] == "shadowing:2"
    assert server.get(f"{path}/challenge").status_code == 404
    assert server.post(f"{path}/promote").status_code == 409
    assert server.post(f"{path}/rollback", params={"expected_version": 1}).status_code == 409
    assert (
        server.post(f"{path}/rollback", json={"expected_version": 2}).json()["id"] == "shadowing:1"
    )
    history = server.get("/models/shadowing/history", params={"alias": "live"}).json()["items"]
    assert [(each["action"], each["version"], each["challenger"]) for each in history] == [
        ("roll_back", 1, None),
        ("promote", 2, None),
        ("challenge", 1, 2),
        ("move_alias", 1, None),
    ]


def test_outcomes_of_one_kind_name_no_winner(server, model):
    eager = mixed(1000).query("y == 'c1' or index % 20 == 0")
    path = challenged(server, "eager", "mixed", server.train(eager, recipe=QUICK)["id"])
    remember(server, "eager@live", FRAME)
    label(server, "eager", FRAME.y[(FRAME.y == "c1") | (FRAME.index < 40)])
    found = server.get(f"{path}/challenge").json()
    assert found["winner"] is None and "reported sooner than others" in found["summary"]
    label(server, "eager", FRAME.y)
    assert server.get(f"{path}/challenge").json()["winner"] == "eager:1"


def test_a_share_is_steady_for_each_id_however_its_row_is_sent(server, model, weak):
    path = challenged(server, "canary", weak, share=0.3)
    reply = remember(server, "canary@live", FRAME)
    theirs = np.array(["model_id" in each for each in reply["predictions"]])
    assert reply["model_id"] == "canary:1" and 0.24 < theirs.mean() < 0.36
    old, new = (positives(server.predict(f"canary:{v}", as_rows(FRAME))) for v in (1, 2))
    np.testing.assert_allclose(positives(reply), np.where(theirs, new, old))
    alone = [remember(server, "canary@live", FRAME[at : at + 1])["model_id"] for at in range(20)]
    assert alone == np.where(theirs, "canary:2", "canary:1")[:20].tolist()

    def scored(frame, **form):
        form |= {"model": "canary@live", "include_model_id": True}
        reply = server.post(
            "/predict/file", files=as_file(frame.reset_index(names="id")), data=form
        )
        return pd.read_csv(io.BytesIO(reply.content))

    table = scored(FRAME, id_column="id")
    assert (table.model_id == "canary:2").tolist() == theirs.tolist()
    np.testing.assert_allclose(table.probability_c1, positives(reply))
    assert 0.2 < (scored(FRAME).model_id == "canary:2").mean() < 0.4
    assert server.get(f"{path}/challenge").json()["row_count"] == 1220

    server.put(path, json={"challenger": {"version": 2, "share": 1}})
    cells = FRAME.drop(columns="y").dropna().iloc[0].astype(str).items()
    inputs = [{"name": k, "shape": [1], "datatype": "BYTES", "data": [v]} for k, v in cells]
    inferred = server.post("/v2/models/canary/versions/live/infer", json={"inputs": inputs})
    assert inferred.json()["model_version"] == "2"
    # The challenger needs columns that this table lacks.
    np.testing.assert_allclose(scored(FRAME[["b", "colour"]]).probability_c1, old)


def test_a_challenger_that_cannot_score_harms_no_answer(server, model):
    other = mixed(200).rename(columns={"a": "other"})[["other", "y"]]
    path = challenged(server, "broken", "mixed", server.train(other, recipe=QUICK)["id"], share=1)
    rows = as_rows(FRAME[:5])
    rows[3]["other"] = 1
    expected = server.predict("mixed", rows)["predictions"]
    assert server.predict("broken@live", rows, ids=[*range(5)])["predictions"] == expected
    found = server.get(f"{path}/challenge").json()
    assert (found["row_count"], found["failed_count"]) == (1, 4)


@pytest.mark.parametrize("work", [lambda _: time.sleep(3), lambda _: 1 / 0])
def test_a_challenger_that_hangs_or_crashes_is_not_waited_for_again(work):
    alias = Alias(name="m", alias="live", version=1, challenger={"version": 2, "share": 1})
    split = Split(SimpleNamespace(get=lambda _: SimpleNamespace(predictor=None)))
    assert split.chosen(alias, ["a"], 1).all()
    assert split.attempt(alias, lambda _: work(_) or "late", -0.09) is None
    assert split.chosen(alias, ["a"], 1) is None


def test_a_shadow_reads_a_file_in_a_local_notation_as_its_champion_did(server):
    frame = mixed(200).assign(a=lambda own: (own.a + 5).round(3), id=range(200))
    frame.loc[0, "a"] = 1234.567
    local = frame.assign(a=frame.a.map("{:,.3f}".format).str.translate(str.maketrans(".,", ",.")))
    file = local.to_csv(index=False, sep=";", decimal=",").encode()
    source = server.train(file, name="local", recipe=QUICK, ignore=["id"])["id"]
    path = challenged(server, "commas", source, source)
    server.post(
        "/predict/file", files=as_file(file), data={"model": "commas@live", "id_column": "id"}
    )
    label(server, "commas", frame.y)
    assert server.get(f"{path}/challenge").json()["difference"]["value"] == 0


def test_only_a_comparable_version_can_challenge(server, model):
    renamed = server.train(mixed(99).rename(columns={"y": "z"}), "z", recipe=QUICK)["id"]
    for source in ("mixed", renamed):
        copy_of(server, "unlike", source)
    for version, status in ((1, 422), (2, 422), (3, 404)):
        asked = {"version": 1, "challenger": {"version": version}}
        assert server.put("/models/unlike/aliases/live", json=asked).status_code == status
    assert server.get("/models/unlike/aliases").json()["items"] == []


def test_retraining_learns_each_labelled_row_once_and_enters_a_challenger(server):
    def retrain(outcome):
        found = server.post(f"{path}/retrain", params={"wait": 300}).json()
        assert found["outcome"] == outcome, found
        if job := found["job"]:
            assert job["status"] == "succeeded", job
            return server.get(f"/models/{job['model_id']}").json()["row_count"], job["warnings"]
        return found["summary"]

    server.train(mixed(400), name="cron", recipe=QUICK)
    server.put(path := "/models/cron/aliases/live", json={"version": 1})
    retrain("nothing_new")
    for month in (5, 6):
        remember(server, "cron@live", mixed(200, seed=month), at=f"2026-0{month}-01")
    remember(server, "cron@live", mixed(400)[:100], at="2026-04-01")
    label(server, "cron", mixed(400).y[:100], at="2026-04-01")
    may = mixed(200, seed=5).y
    label(server, "cron", may[may == "c1"], at="2026-05-01")
    assert "100 labels are left out" in retrain("nothing_new")
    label(server, "cron", may, at="2026-05-01")
    row_count, (entered, *_) = retrain("started")
    assert row_count == 600 and "On 50 labelled rows" in entered["message"]
    assert server.get(path).json()["challenger"] == {"version": 2, "share": 0}
    assert server.get(f"{path}/challenge").json()["row_count"] == 200  # June, and not May.
    retrain("nothing_new")

    label(server, "cron", mixed(200, seed=6).y[:5], at="2026-06-01")
    assert "still being compared" in retrain("challenger_kept")
    label(server, "cron", mixed(200, seed=6).y, at="2026-06-01")
    label(server, "cron", mixed(200, seed=5).y[:1].map({"c0": "c1", "c1": "c0"}), at="2026-05-01")
    assert retrain("started")[0] == 800
    assert server.post(f"{path}/promote").json()["id"] == "cron:3"
    retrain("nothing_new")


def test_a_revision_notices_a_move_there_and_back_and_an_alias_made_meanwhile(server, model):
    path = "/models/revised/aliases/live"
    for _ in range(3):
        copy_of(server, "revised", "mixed")
    assert server.put(path, json={"version": 1, "expected_revision": 0}).status_code == 200
    assert server.put(path, json={"version": 2, "expected_revision": 0}).status_code == 409
    server.put(path, json={"version": 2})
    seen = server.get(path).json()
    for version in (3, 2):
        server.put(path, json={"version": version})
    stale = {"expected_revision": seen["revision"]}
    assert server.post(f"{path}/rollback", json=stale).status_code == 409
    assert server.delete(path, params=stale).status_code == 409
    now = server.get(path).json()
    assert (seen["previous_version"], now["previous_version"], now["version"]) == (1, 3, 2)
    fresh = {"expected_revision": now["revision"]}
    assert server.post(f"{path}/rollback", json=fresh).json()["version"] == 3
