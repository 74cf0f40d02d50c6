"""The HTTP layer, against a stand-in that can hang up."""

import socket

import pytest

import foldstack
from foldstack import errors
from foldstack.client import connection, jobs
from foldstack.schemas.base import Problem
from tests.support.samples import mixed
from tests.support.web import web_server

OURS = {"x-request-id": "1", "content-type": "application/json"}


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """On a busy machine, the time between two requests could pass for idleness."""
    monkeypatch.setattr(connection, "_IDLE_SECONDS", 600)


def test_requests_share_a_connection_and_carry_the_key(monkeypatch):
    monkeypatch.setenv("FOLDSTACK_API_KEY", "s3cret\n")
    with (
        web_server(lambda _: (200, OURS, b"1")) as (url, requests),
        foldstack.Client(url) as client,
    ):
        assert [client.connection.call(each, "/") for each in ("GET", "POST", "GET")] == [1, 1, 1]
    assert len({each["port"] for each in requests}) == 1
    assert {each["headers"]["authorization"] for each in requests} == {"Bearer s3cret"}


def test_a_connection_that_the_server_has_closed_is_replaced():
    with (
        web_server(lambda _: (200, OURS, b"1")) as (url, requests),
        foldstack.Client(url) as client,
    ):
        client.connection.call("POST", "/")
        requests[0]["socket"].shutdown(socket.SHUT_RDWR)
        assert client.connection.call("POST", "/") == 1
    assert len({each["port"] for each in requests}) == len(requests) == 2


def test_after_a_hang_up_only_what_is_safe_to_repeat_is_sent_again():
    def answer(request):
        is_reused = [each["port"] for each in requests].count(request["port"]) > 1
        return None if is_reused else (200, OURS, b"1")

    with web_server(answer) as (url, requests), foldstack.Client(url) as client:
        assert [client.connection.get("/") for _ in range(2)] == [1, 1]
        assert jobs.start_training(client.connection, {}, [mixed(5)], None) == 1
        first, second = requests[-2:]
        assert first["headers"]["idempotency-key"] == second["headers"]["idempotency-key"]
        assert first["body"].count(b"PAR1") == second["body"].count(b"PAR1") == 2
        with pytest.raises(errors.Unavailable):
            client.rollback("churn@production")
        assert sum("rollback" in each["path"] for each in requests) == 1


def test_ctrl_c_cancels_the_job():
    def interrupt(*_):
        raise KeyboardInterrupt

    job = {"id": "7", "finished_at": None, "progress": 0, "stage": "queued"}
    with (
        web_server(lambda _: (200, OURS, b"1")) as (url, requests),
        pytest.raises(KeyboardInterrupt),
    ):
        jobs.outcome(foldstack.Client(url).connection, job, interrupt)
    assert [(each["method"], each["path"]) for each in requests] == [("POST", "/jobs/7/cancel")]


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (errors.NewerFile("Why.", {"/file": "Why."}), 422),
        (errors.NewerFormat("Why."), 503),
        (errors.Unavailable("Why."), 503),
        (errors.Busy("Why."), 503),
        (errors.OutOfTime.past(3), None),
        (errors.FoldstackError("Why."), 500),
    ],
)
def test_an_error_keeps_its_class_and_its_words(error, status):
    found = connection.error_of(Problem.of(error, status).model_dump())
    assert (type(found), str(found), found.fields) == (type(error), str(error), error.fields)


def test_a_proxys_password_is_in_no_message_or_log(caplog):
    caplog.set_level("DEBUG")
    with web_server(lambda _: (502, {}, b"")) as (url, requests):
        client = foldstack.Client(url.replace("//", "//ada:s3cret@"))
        with pytest.raises(errors.Unavailable, match="502") as raised:
            client.info("churn")
    assert requests[0]["headers"]["authorization"].startswith("Basic ")
    assert "s3cret" not in f"{raised.value} {client} {caplog.text}"
