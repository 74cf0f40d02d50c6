import io
import json
import pickle
import struct
import zipfile

import numpy as np
import pytest

import foldstack
from foldstack.errors import TooLarge
from foldstack.model.background import MOST_BACKGROUND_ROWS
from foldstack.model.file import read_model_file
from foldstack.model.histograms import MOST_CUTS
from foldstack.settings import Limits
from foldstack.training.stacking.presets import PRESETS
from tests.support.mutations import as_npy, edited, outcome, packed, sample_file, unpacked
from tests.support.samples import QUICK, as_rows, mixed, probabilities
from tests.support.server import as_file

NEW = mixed(100, 3, seed=1)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_model_answers_alike_in_python_in_a_file_and_in_the_service(server, preset, tmp_path):
    limit = 3 if PRESETS[preset].adapts_to_time_limit else None
    model = foldstack.train(mixed(120, 3), "y", preset=preset, time_limit=limit, progress=False)
    consent = {"include_training_rows": not PRESETS[preset].adapts_to_time_limit}
    model.save(tmp_path / "saved.foldstack", **consent)
    imported = server.import_model((tmp_path / "saved.foldstack").read_bytes(), name=f"i{preset}")
    (tmp_path / "exported.foldstack").write_bytes(server.export_model(imported["id"], **consent))
    loaded = foldstack.load(tmp_path / "exported.foldstack")
    expected = probabilities(model.predict(NEW))
    served = server.probabilities(imported["id"], as_rows(NEW))
    np.testing.assert_allclose(served, expected, atol=1e-9, rtol=0)
    np.testing.assert_allclose(probabilities(loaded.predict(NEW)), expected, atol=1e-9, rtol=0)
    np.testing.assert_array_equal(loaded.leaderboard.log_loss, model.leaderboard.log_loss)


def test_an_import_is_the_next_version_and_a_model_like_any_other(server):
    original = server.train(mixed(200), name="moved", metric="f1", recipe=QUICK)
    server.put("/models/moved/aliases/production", json={"version": 1})
    server.predict("moved", [{"a": 1}])
    copy = server.import_model(server.export_model("moved@production"))
    assert (copy["id"], copy["aliases"], copy["threshold"]) == (
        "moved:2",
        [],
        original["threshold"],
    )
    assert server.predict("moved", [{"a": 1}])["model_id"] == "moved:2"
    report = server.get(f"/reports/{copy['report_id']}").text
    assert "moved:2/lightgbm" in report
    assert "moved:1" not in report + json.dumps(copy)
    assert (
        "ties with moved:2" in server.evaluate(mixed(90, seed=2), "moved:1", "moved:2")["summary"]
    )
    refusal = server.post("/train", json={"from_model": "moved:2"})
    assert (refusal.status_code, "imported" in refusal.json()["detail"]) == (409, True)


def test_the_file_holds_only_the_background_rows_and_no_stray_cell_of_the_table(tmp_path):
    frame = mixed(200).assign(secret=np.random.default_rng(0).random(200).astype(object))
    values = frame.secret.copy()
    frame.loc[3, "secret"] = "Ada Lovelace"
    frame["customer"] = [f"private-{number}" for number in range(200)]
    model = foldstack.train(frame, "y", recipe=QUICK, progress=False)
    assert "Lovelace" in model.info.model_dump_json()
    model.save(tmp_path / "model.foldstack")
    content = b"".join(unpacked((tmp_path / "model.foldstack").read_bytes()).values())
    assert b"Lovelace" not in content
    assert b"private-" not in content
    found = [v for v in values if struct.pack("<d", v) in content or repr(v).encode() in content]
    assert len(found) <= MOST_BACKGROUND_ROWS + MOST_CUTS + 1  # And the median.


class Explosive:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def replaced(name, content):
    return packed(unpacked(sample_file()) | {name: content}, zipfile.ZIP_DEFLATED)


def with_model(**fields):
    return edited(sample_file(), lambda document: document["model"].update(fields))


def with_a_false_size():
    content = bytearray(replaced("model.json", bytes(1 << 24)))
    entry = content.rindex(b"PK\x01\x02")
    content[entry + 24 : entry + 28] = struct.pack("<I", 100)
    return bytes(content)


def with_a_newer_operator():
    return edited(sample_file(), lambda document: document["stack"]["head"][0].update(version=7))


FLOATS = as_npy(np.zeros(1))
REFUSALS = {
    "a table": (lambda: b"a,b\n1,2\n", 422, "not a .foldstack file"),
    "a pickle": (lambda: pickle.dumps(Explosive()), 422, "not a .foldstack file"),
    "another zip": (lambda: packed({"a.txt": "a"}), 422, "not a .foldstack file"),
    "cut short": (lambda: sample_file()[:-50], 422, "not a complete ZIP"),
    "a pickled array": (
        lambda: replaced("arrays/0.npy", as_npy(np.array([Explosive()]))),
        *(422, "type or layout"),
    ),
    "a false shape": (
        lambda: replaced(
            "arrays/0.npy", FLOATS.replace(b"(1,), }" + b" " * 11, b"(999999999999,), }")
        ),
        *(422, "cannot be read"),
    ),
    "a false size": (with_a_false_size, 422, "Bad CRC"),
    "other answers": (
        lambda: edited(sample_file(), lambda document: document["canary"]["rows"].reverse()),
        *(422, "does not give the answers"),
    ),
    "a path for a name": (lambda: with_model(name="../x", id="../x:1"), 422, "name is not valid"),
    "a newer format": (
        lambda: packed({"model.json": '{"format_version": 9999, "rules_version": 1}'}),
        422,
        "Upgrade Foldstack",
    ),
    "a newer task": (lambda: with_model(target={"task": "ranking"}), 422, "Upgrade Foldstack"),
    "a newer operator": (with_a_newer_operator, 422, "Upgrade Foldstack"),
    "too much JSON": (lambda: replaced("model.json", b"[]," * (6 << 20)), 413, "holds JSON"),
}


@pytest.mark.parametrize(("make", "status", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_a_bad_file_is_refused_with_its_cause_and_stores_nothing(server, make, status, cause):
    def stored():
        return server.files(), server.get("/models").json(), server.get("/reports").json()

    before = stored()
    reply = server.post("/models", files=as_file(make()))
    assert (reply.status_code, stored()) == (status, before)
    assert cause in reply.json()["detail"]


def test_a_file_that_unpacks_past_the_limit_is_refused():
    content = replaced("arrays/0.npy", as_npy(np.zeros(1 << 18)))
    with pytest.raises(TooLarge, match=r"unpacks to more than 1 MiB.*`FOLDSTACK_MAX_UPLOAD_MB`"):
        read_model_file(io.BytesIO(content), Limits(max_upload_mb=1))


@pytest.mark.slow
def test_a_mutated_file_is_refused_cleanly_or_works():
    assert {result for _, result in map(outcome, range(420))} == {"refused", "works"}
