import io
import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from tests.support.samples import QUICK, QUICK_AMOUNTS, customers
from tests.support.server import Server, as_file, eventually
from tests.support.structured import sales
from tests.support.traffic import copy_of


def kept(server, content, **query):
    reply = server.post("/uploads", files=as_file(content), params=query)
    assert reply.status_code == 201
    return reply.json()


def as_form(**fields):
    return {name: (None, value) for name, value in fields.items()}


def test_a_preview_finds_what_training_then_does_and_stores_nothing(server):
    frame = sales()
    stored = len(server.get("/datasets", params={"limit": 200}).json()["items"])
    form = {"target": "units", "config": json.dumps({"recipe": QUICK_AMOUNTS})}
    found = server.post("/preview", files=as_file(frame), data=form).json()
    assert len(server.get("/datasets", params={"limit": 200}).json()["items"]) == stored
    model = server.train(frame, "units", name="previewed", recipe=QUICK_AMOUNTS)
    assert (found["task"], found["validation"]) == (model["task"], model["validation"])
    assert [column["name"] for column in found["columns"]] == list(frame)
    kinds = {column["name"]: column["kind"] for column in model["columns"]}
    assert {column["name"]: column["kind"] for column in found["columns"][:-1]} == kinds


@pytest.mark.parametrize(("decimal", "read"), [(",", "3.46"), (".", "3460")])
def test_samples_are_the_values_as_they_were_read(server, decimal, read):
    content = (
        "paid;on;note\n3,460;31.01.2026;" + "x" * 500 + "\n1,200;01.02.2026;\n7;02.02.2026;b\n"
    )
    reply = server.post("/preview", files=as_file(content.encode()), data={"decimal": decimal})
    paid, on, note = (column["samples"] for column in reply.json()["columns"])
    assert (paid[0], on[:2]) == (read, ["2026-01-31", "2026-02-01"])
    assert [len(each) for each in note] == [81, 1]
    assert reply.json()["validation"] is None


def test_a_preview_refuses_what_training_would(server):
    request = {"rows": json.loads(customers(50).to_json(orient="records")), "target": "chruned"}
    previewed, trained = (server.post(path, json=request) for path in ("/preview", "/train"))
    assert (previewed.status_code, previewed.json()) == (422, trained.json())


def test_a_kept_file_is_scored_exactly_as_if_it_were_sent(server):
    server.train(customers(200), "churned", name="kept-file", recipe=QUICK)
    content = customers(30, seed=1).to_csv(index=False, sep=";", decimal=",").encode()
    upload, fields = kept(server, content), {"model": "kept-file", "keep": "monthly_fee"}
    sent = server.post("/predict/file", files=as_file(content), data=fields)
    named = as_form(upload_id=upload["id"], **fields)
    assert server.post("/predict/file", files=named).content == sent.content
    assert server.delete(f"/uploads/{upload['id']}").status_code == 204
    assert "Choose it again" in server.post("/predict/file", files=named).json()["detail"]


def test_an_upload_lists_its_sheets_and_its_id_names_no_other_file(server):
    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        for sheet in ("May", "June"):
            customers(5).to_excel(writer, sheet_name=sheet)
    assert kept(server, book.getvalue())["sheets"] == ["May", "June"]
    assert kept(server, book.getvalue()[:200])["sheets"] == []
    for id_ in ("../datasets/0123456789abcdef-" + "0" * 64, "0" * 16 + "-" + "0" * 64):
        assert server.post("/preview", files=as_form(upload_id=id_)).status_code == 404


def test_an_erasure_deletes_the_files_that_were_chosen_for_its_model(server, model):
    copy_of(server, "erased_one", "mixed")
    own, other = (kept(server, b"a,b\n1,2\n", model=name) for name in ("erased_one", "erased-one"))
    assert server.post("/models/erased_one/erase", json={"ids": ["1"]}).status_code == 200
    replies = (server.post("/preview", files=as_form(upload_id=x["id"])) for x in (own, other))
    assert [reply.status_code for reply in replies] == [404, 200]


@pytest.mark.slow
def test_an_upload_that_nobody_used_is_swept_when_its_time_is_up(tmp_path):
    with Server(tmp_path) as server:
        kept(server, b"a,b\n1,2\n")
    assert len(server.files()) == 1
    with closing(sqlite3.connect(tmp_path / "registry.sqlite")) as database, database:
        database.execute("UPDATE loose_folders SET expires = expires - 12 * 3600")
    with Server(tmp_path) as server:
        eventually(lambda: not server.files())
