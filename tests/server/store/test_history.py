from datetime import UTC, datetime

import pytest

from foldstack.errors import Misconfigured
from foldstack.server.http.access import Access
from foldstack.settings import Settings
from tests.support.samples import QUICK, mixed
from tests.support.server import Server

KEYS = "s3cret-one:full:ada,s3cret-two,s3cret-three:predict:shop"
SECOND_KEY = {"authorization": "Bearer s3cret-two"}


@pytest.mark.slow
def test_each_change_is_recorded_with_its_cause_and_can_be_rolled_back(tmp_path):
    with Server(tmp_path, key="s3cret-one", api_keys=KEYS) as server:
        alias = "/models/m/aliases/live"

        def history(**query):
            return server.get("/models/m/history", params=query).json()["items"]

        def roll_back():
            reply = server.post(f"{alias}/rollback", params={"reason": "worse"}).json()
            return reply.get("id") or reply["detail"]

        server.train(mixed(100), name="m", recipe=QUICK, description="first")
        for _ in range(3):
            server.import_model(server.export_model("m"), reason="again")
        for version in (1, 2, 3, 3):
            server.put(alias, json={"version": version})
        then = datetime.now(UTC).isoformat()
        server.put(alias, json={"version": 4, "reason": "better"}, headers=SECOND_KEY)
        assert server.put(alias, json={"version": 9}).status_code == 404
        server.delete("/models/m:1", params={"reason": "old"})
        assert [roll_back(), roll_back()] == ["m:3", "m:2"]
        assert server.predict("m@live", [{"a": 1}])["model_id"] == "m:2"
        assert "m:1 has been deleted" in roll_back()
        server.delete(alias)

        fields = "action", "version", "previous_version", "reason", "by"
        entries = [tuple(map(entry.get, fields)) for entry in history()]
        assert entries[:5] == [
            ("delete_alias", None, 2, None, "ada"),
            ("roll_back", 2, 3, "worse", "ada"),
            ("roll_back", 3, 4, "worse", "ada"),
            ("delete", 1, None, "old", "ada"),
            ("move_alias", 4, 3, "better", "key 2"),
        ]
        assert entries[-2:] == [
            ("import", 2, None, "again", "ada"),
            ("publish", 1, None, "first", "ada"),
        ]
        assert history(alias="live", until=then)[0]["version"] == 3
        assert server.get("/models/absent/history").status_code == 404
        of_the_shop = {"authorization": "Bearer s3cret-three"}
        assert server.get("/models/m/history", headers=of_the_shop).status_code == 403
        assert "s3cret" not in server.log()
    assert not any(b"s3cret" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@pytest.mark.parametrize("entry", ["hush:ada", "hush:full:", ":full", "hush:full:a:b"])
def test_a_misspelt_key_is_refused_without_being_shown(entry):
    with pytest.raises(Misconfigured, match="KEY:full:NAME") as refusal:
        Access(Settings(api_keys=entry))
    assert "hush" not in str(refusal.value)
