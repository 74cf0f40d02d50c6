"""What a repeated Idempotency-Key gives."""

import sqlite3
from contextlib import closing

import pytest

from foldstack.server.store.database import SQLITE_FILE
from tests.support.samples import QUICK, mixed
from tests.support.server import as_file

pytestmark = pytest.mark.slow


def send(server, key, path="/train", **request):
    return server.post(path, headers={"Idempotency-Key": key}, **request)


def cancelled(server, reply):
    assert reply.status_code == 202, reply.text
    server.post(f"/jobs/{reply.json()['id']}/cancel")
    return reply.json()["id"]


def test_a_key_is_tied_to_its_file_and_options(server):
    file, form = as_file(mixed(100)), {"target": "y", "name": "keyed", "time_limit": 5}
    first = cancelled(server, send(server, "form", files=file, data=form))
    assert send(server, "form", files=file, data=form).json()["id"] == first
    for files, data in [
        (as_file(mixed(101)), form),
        (file, form | {"missing_values": "?"}),
        (file, form | {"name": "other"}),
    ]:
        refusal = send(server, "form", files=files, data=data)
        assert (refusal.status_code, first in refusal.json()["detail"]) == (422, True)


def test_a_key_is_tied_to_its_route_unless_the_job_has_no_record_of_its_request(server):
    request = {"dataset_id": server.upload(mixed(100))["id"], "target": "y"}
    first = cancelled(server, send(server, "route", json=request | {"name": "keyed"}))
    reordered = {"name": "keyed", "seed": None} | request
    assert send(server, "route", json=reordered).json()["id"] == first
    comparison = request | {"candidates": [{"name": "a", "recipe": QUICK}]}
    assert send(server, "route", "/compare", json=comparison).status_code == 422
    with closing(sqlite3.connect(server.store / SQLITE_FILE)) as database, database:
        database.execute("UPDATE jobs SET request_digest = NULL WHERE id = ?", [first])
    assert send(server, "route", "/compare", json=comparison).json()["id"] == first


def test_a_repeated_restack_gives_the_first_job_whatever_its_reference_now_means(server):
    server.train(mixed(100), name="moving", recipe=QUICK)
    first = server.finished(send(server, "restack", json={"from_model": "moving"}))
    assert first["model_id"] == "moving:2"
    assert send(server, "restack", json={"from_model": "moving"}).json() == first
    for version in (1, 2):
        assert server.delete(f"/models/moving:{version}").status_code == 204
    assert send(server, "restack", json={"from_model": "moving"}).json() == first
