import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from foldstack.schemas.predictions import Predictions
from tests.support.samples import as_rows, mixed
from tests.support.server import as_file, codes

ROW = {"a": 0.5, "b": -1, "gappy": 0.2, "whole": 2, "colour": "red", "town": "town 3"}


def test_the_reply_is_what_the_contract_declares(server, model):
    reply = server.predict("mixed", [ROW], include_members=True)
    assert Predictions.model_validate(reply).model_dump(exclude_none=True) == reply
    assert list(reply["predictions"][0]["members"]) == ["logistic_regression", "lightgbm"]


@pytest.mark.parametrize(
    "spelling",
    [
        dict(reversed(ROW.items())),
        {f" {name.upper()} ": value for name, value in ROW.items()},
        ROW | {"whole": "2.0", "a": " 5e-1", "colour": " red "},
        ROW | {"A": 99, "extra": [1]},
    ],
)
def test_other_spellings_of_a_row_give_the_same_answer(server, model, spelling):
    assert server.predict("mixed", [spelling], strict=True) == server.predict("mixed", [ROW])


@pytest.mark.parametrize(
    ("row", "code", "column"),
    [
        (ROW | {"colour": "rde"}, "unseen_category", "colour"),
        (ROW | {"a": "many"}, "not_a_number", "a"),
        (ROW | {"a": 10**400}, "not_a_number", "a"),
        ({k: v for k, v in ROW.items() if k != "b"}, "absent_key", "b"),
    ],
)
def test_an_unusable_cell_draws_a_warning_or_with_strict_an_error(server, model, row, code, column):
    assert codes(server.predict("mixed", [ROW, row])) == {code}
    refusal = server.post("/predict", json={"model": "mixed", "rows": [ROW, row], "strict": True})
    assert refusal.status_code == 422
    assert refusal.json()["errors"][0]["pointer"] == f"/rows/1/{column}"


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"model": "mixd", "rows": [{"a": 1}]}', 404, "Did you mean 'mixed'"),
        ('{"model": "mixed:99", "rows": [{"a": 1}]}', 404, "newest version"),
        ('{"model": "mixed@live", "rows": [{"a": 1}]}', 404, "no alias 'live'"),
        ('{"model": "../x", "rows": [{"a": 1}]}', 422, "not a model reference"),
        ('{"model": "mixed", "rows": [{"z": 1}]}', 422, "none of the model's columns"),
        ('{"model": "mixed", "row": []}', 422, "Did you mean 'rows'"),
        ('{"model": "mixed", "rows": [', 422, "not valid JSON"),
        ("[]", 422, "JSON object"),
    ],
)
def test_a_bad_request_gets_a_problem_that_names_the_cause(server, model, body, status, cause):
    reply = server.post("/predict", content=body)
    assert (reply.status_code, reply.json()["status"]) == (status, status)
    assert cause in reply.json()["detail"]


def test_an_offer_of_http2_does_not_cost_the_request_its_body(server, model):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    for _ in range(2):
        reply = server.post("/predict", json={"model": "mixed", "rows": [ROW]}, headers=offer)
        assert reply.json() == server.predict("mixed", [ROW])


def test_a_row_scores_the_same_alone_in_a_batch_and_among_other_requests(server, model):
    rows = as_rows(mixed(300, seed=2))
    batch = server.probabilities("mixed", rows)

    def ask(at):
        if at % 10 == 9:
            return server.post("/predict", json={"model": "mixed", "rows": [{}]}).status_code
        return server.probabilities("mixed", [rows[at]])[0]

    with ThreadPoolExecutor(16) as pool:
        for at, answer in enumerate(pool.map(ask, range(300))):
            assert answer == (422 if at % 10 == 9 else pytest.approx(batch[at], abs=1e-12))


def test_a_file_is_scored_row_for_row_like_json(server, model):
    frame = mixed(40_000, seed=3).assign(ref=[f"00{n}" for n in range(40_000)])
    frame.loc[39_000, "colour"] = "mauve"
    reply = server.post(
        "/predict/file", files=as_file(frame), data={"model": "mixed", "keep": "ref"}
    )
    scored = pd.read_csv(io.BytesIO(reply.content), dtype={"ref": str, "warnings": str})
    assert reply.headers["foldstack-model-id"] == "mixed:1"
    assert list(scored) == ["ref", "label", "probability_c0", "probability_c1", "warnings"]
    assert scored.ref.tolist() == frame.ref.tolist()
    expected = server.probabilities("mixed", as_rows(frame[::100]))
    np.testing.assert_allclose(scored.filter(like="probability")[::100], expected, atol=1e-12)
    assert scored.warnings.dropna().index.tolist() == [39_000]


@pytest.mark.parametrize(
    ("output_format", "load"), [("parquet", pd.read_parquet), ("arrow", pd.read_feather)]
)
def test_a_file_is_scored_into_a_typed_file(server, model, output_format, load):
    frame = mixed(60_000, seed=3).assign(ref="=1+1")
    form = {"model": "mixed", "keep": "ref", "output_format": output_format}
    reply = server.post("/predict/file", files=as_file(frame), data=form)
    assert output_format in reply.headers["content-type"]
    scored = load(io.BytesIO(reply.content))
    assert list(scored) == ["ref", "label", "probability_c0", "probability_c1", "warnings"]
    assert scored.ref.tolist() == frame.ref.tolist()
    expected = server.probabilities("mixed", as_rows(frame[::100]))
    np.testing.assert_allclose(scored.filter(like="probability")[::100], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("frame", "form", "cause"),
    [
        (mixed(5).drop(columns="town"), {}, "lacks columns that the model needs: 'town'"),
        (mixed(5).assign(label=1), {"keep": "label"}, "which the output has already"),
        (mixed(3).assign(colour=["red", "red", "x"]), {"strict": True}, "Row 3: 'x'"),
    ],
)
def test_a_file_that_cannot_be_scored_is_refused_up_front(server, model, frame, form, cause):
    reply = server.post("/predict/file", files=as_file(frame), data={"model": "mixed"} | form)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


def test_starting_and_predicting_import_no_learning_library(server, model):
    script = """
import asyncio, sys, httpx
from foldstack.server import serve
from foldstack.server.http.app import create_app
from foldstack.settings import Settings
transport = httpx.ASGITransport(create_app(Settings(store=sys.argv[1])))
client = httpx.AsyncClient(transport=transport, base_url="http://localhost")
reply = asyncio.run(client.post("/predict", json={"model": "mixed", "rows": [{"a": 1}]}))
print(reply.status_code, sorted({"sklearn", "lightgbm", "pandas", "pyarrow"} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", script, server.store], capture_output=True)
    assert result.stdout.strip() == b"200 []", result.stderr
