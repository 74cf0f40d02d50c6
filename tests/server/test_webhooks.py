import json
from contextlib import closing

import pytest
import sqlalchemy as sa

from foldstack.errors import Misconfigured
from foldstack.server.store import Store, schema
from foldstack.settings import Settings
from tests.support.samples import QUICK, SLOW, mixed
from tests.support.server import Server, eventually
from tests.support.webhooks import SECRET, Receiver


@pytest.mark.slow
def test_every_event_arrives_after_an_outage_and_a_kill(tmp_path):
    late, gone = Receiver(500, 302), Receiver(410)
    # The second secret is the one that is being rotated out.
    settings = {"webhook_urls": f"{late.url}, {gone.url}", "webhook_secret": f"{'A' * 32},{SECRET}"}
    with Server(tmp_path, **settings) as server:
        for _ in range(2):
            server.train(mixed(200), recipe=QUICK)
        failed = server.finished(server.submit(mixed(2000), recipe=SLOW, time_limit=1))
        for version in (1, 1, 2):
            server.put("/models/model/aliases/live", json={"version": version})
        server.post("/models/model/aliases/live/rollback", params={"reason": "Worse"})
        eventually(lambda: "did not reach 127.0.0.1" in server.log())
        assert "foldstack_webhooks_waiting 12.0" in server.get("/metrics").text
        assert "TOKEN" not in server.log()
    assert not any(b"TOKEN" in file.read_bytes() for file in tmp_path.glob("registry*"))

    with late, gone, Server(tmp_path, "--no-worker", **settings) as server:
        eventually(lambda: "foldstack_webhooks_waiting 0.0" in server.get("/metrics").text)
    assert [each["model_id"] for each in late.of("job.succeeded")] == ["model:1", "model:2"]
    assert [(each["job_id"], each["error_type"]) for each in late.of("job.failed")] == [
        (failed["id"], failed["error"]["type"])
    ]
    moves = [(m["previous_version"], m["version"], m["reason"]) for m in late.of("alias.moved")]
    assert moves == [(None, 1, None), (1, 2, None), (2, 1, "Worse")]
    assert len(late.refused) == 2 and set(late.refused) < set(late.events)
    assert (len(gone.refused), gone.events) == (1, {})


def test_an_alarm_is_announced_when_it_begins_grows_and_ends(tmp_path):
    looks = ["ok", "drifted a", "drifted a", "drifted a b", "drifted b", "drifted a b", "ok", "ok"]
    with closing(Store(Settings(store=tmp_path))) as store:
        store.outbox.register(["http://127.0.0.1/"])
        with store.database.writing() as connection:
            connection.execute(
                schema.health.insert().values(model_id="m:1", changed=0, assessed_change=0)
            )
        for change, (status, *columns) in enumerate(map(str.split, looks), 1):
            store.health.keep("m:1", change, {"status": status, "drifted": columns}, [])
        payloads = store.database.values(sa.select(schema.outbox.c.payload))
    assert [json.loads(each)["data"]["drifted"] for each in payloads] == [["a"], ["a", "b"], []]


@pytest.mark.parametrize(
    ("urls", "secret", "cause"),
    [
        ("http://127.0.0.1/TOKEN", None, "SECRET"),
        ("http://127.0.0.1/TOKEN", "whsec_TOKENAAA", "SECRET"),
        ("http://127.0.0.1/TOKEN", "TOKEN!" * 8, "SECRET"),
        ("127.0.0.1/TOKEN", SECRET, "URLS"),
    ],
)
def test_webhooks_that_could_not_be_sent_or_signed_are_refused_at_the_start(urls, secret, cause):
    with pytest.raises(Misconfigured, match=f"FOLDSTACK_WEBHOOK_{cause}") as refusal:
        Settings(webhook_urls=urls, webhook_secret=secret).webhooks()
    assert "TOKEN" not in str(refusal.value)
