"""A year in production: the same customers monthly, outcomes 45 days late, and a shift in July."""

import io
import json
import subprocess
from contextlib import ExitStack, closing

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

from foldstack.server.store import Store
from foldstack.settings import Settings
from tests.support.samples import QUICK
from tests.support.server import FOLDSTACK, Server, as_file, environment, eventually
from tests.support.traffic import monitored
from tests.support.webhooks import Receiver

CUSTOMERS, SHIFT = 2000, 7
STARTS = pd.date_range("2026-01-01", periods=13, freq="MS")


def month_of(number):
    """From the shift on, prices are higher, and those on the family plan leave over them."""
    fixed, random = np.random.default_rng(0), np.random.default_rng(100 + number)
    plan, loyalty = (
        fixed.choice(["basic", "plus", "family"], CUSTOMERS),
        fixed.normal(size=CUSTOMERS),
    )
    usage = fixed.normal(size=CUSTOMERS) + 0.5 * random.normal(size=CUSTOMERS)
    tickets, is_shifted = random.poisson(1.2, CUSTOMERS), number >= SHIFT
    fee = random.normal(30 + 10 * is_shifted, 5, CUSTOMERS)
    risk = tickets - usage + (plan == "basic") - 0.5 * loyalty - 2.5
    risk += 3 * is_shifted * (plan == "family")
    columns = {"plan": plan, "usage": usage.round(3), "tickets": tickets, "fee": fee.round(2)}
    churned = np.where(risk + random.logistic(size=CUSTOMERS) > 0, "yes", "no")
    return pd.DataFrame({"id": [f"C{n:04}" for n in range(CUSTOMERS)], **columns, "y": churned})


@pytest.mark.slow
@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_year(database, tmp_path, request):
    shared = {}
    if database == "postgresql":
        shared["database_url"] = request.getfixturevalue("postgres").new_database()
        shared["artifact_url"] = str(tmp_path / "artifacts")
    with ExitStack() as stack:
        receiver = stack.enter_context(Receiver())
        one = other = stack.enter_context(Server(tmp_path, **shared, **receiver.settings))
        if shared:
            other = stack.enter_context(
                Server(tmp_path, "--no-worker", **shared, **receiver.settings)
            )
        store = stack.enter_context(closing(Store(Settings(store=tmp_path, **shared))))
        one.train(month_of(0).drop(columns="id"), name="churn", recipe=QUICK)
        one.put("/models/churn/aliases/live", json={"version": 1})

        def run(*command):
            done = subprocess.run(
                [*FOLDSTACK, *command, "churn@live", "--json"],
                env=environment(url=other.url),
                capture_output=True,
                text=True,
            )
            return done.returncode, json.loads(done.stdout or "null") or done.stderr

        def settle():
            """Wait until all traffic is assessed and every event is delivered."""
            monitored(one, "churn@live")
            eventually(lambda: not store.health.due(quiet_seconds=0) and not store.outbox.count())

        scored, promoted_in = {}, None
        for number in range(1, 13):
            form = {"model": "churn@live", "id_column": "id", "at": str(STARTS[number - 1].date())}
            file = as_file(month_of(number).drop(columns="y"))
            reply = one.post("/predict/file", files=file, data=form)
            answers = pd.read_csv(io.BytesIO(reply.content))
            scored[number] = reply.headers["foldstack-model-id"], answers
            if number > 1:  # In the middle of this month, the last month's rows are 45 days old.
                outcomes = month_of(number - 1)[["id", "y"]].assign(scored=STARTS[number - 2])
                counts = other.post(
                    "/models/churn/labels", files=as_file(outcomes), data={"at_column": "scored"}
                ).json()
                assert (counts["matched"], counts["replaced"]) == (CUSTOMERS, 0)
            if number <= SHIFT + 1:
                settle()
                alerts = receiver.of("monitoring.changed")
                assert bool(alerts) == (number >= SHIFT), (number, alerts)
            if number == SHIFT + 1:
                assert (alerts[0]["status"], alerts[0]["drifted"]) == ("drifted", ["fee"])
                assert (alerts[-1]["status"], run("monitor")[0]) == ("contradicted", 4)
                assert run("retrain")[0] == 0
                assert one.get("/models/churn:2").json()["row_count"] == (SHIFT + 1) * CUSTOMERS
                assert run("retrain")[0] == 3
            if number > SHIFT + 1 and not promoted_in:
                (won,) = receiver.awaited("challenger.won")
                assert (won["challenger"], won["labelled_count"]) == ("churn:2", CUSTOMERS)
                assert run("promote")[1]["id"] == "churn:2"
                eventually(
                    lambda: (
                        one.predict("churn@live", [{"fee": 1}], monitored=False)["model_id"]
                        == "churn:2"
                    )
                )
                promoted_in = number

        for number in range(1, 12):
            (model_id, answers), truth = scored[number], month_of(number).y
            assert model_id == ("churn:2" if number > promoted_in else "churn:1")
            found = monitored(other, model_id, since=STARTS[number - 1], until=STARTS[number])
            assert found["row_count"] == found["labelled_count"] == CUSTOMERS
            assert {
                m: found["realised"][m]["value"] for m in ("roc_auc", "log_loss", "accuracy")
            } == pytest.approx(
                {
                    "roc_auc": roc_auc_score(truth, answers.probability_yes),
                    "log_loss": log_loss(truth, answers.probability_yes),
                    "accuracy": accuracy_score(truth, answers.label),
                }
            )
        assert receiver.awaited("alias.moved", 2)[-1]["action"] == "promote"
        assert not any("C0" in body or "family" in body for body in receiver.bodies)
