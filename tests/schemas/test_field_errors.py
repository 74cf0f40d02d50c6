"""A request that pydantic refuses is answered in plain sentences."""

import re
from typing import Literal, get_args

import pytest
from pydantic import Field
from pydantic_core.core_schema import ErrorType

from foldstack.errors import InvalidInput
from foldstack.field_errors import restated
from foldstack.schemas.base import Request, validated
from foldstack.schemas.datasets import ReadOptions
from foldstack.schemas.jobs import TrainRequest
from foldstack.schemas.monitoring import LabelsRequest, Window
from foldstack.schemas.reports import EvaluateRequest
from tests.support.samples import member, mixed, train


class Either(Request):
    size: Literal["auto"] | int = Field("auto")


def refusal(shape, data):
    with pytest.raises(InvalidInput) as caught:
        validated(shape, data)
    return caught.value


@pytest.mark.parametrize(
    ("shape", "data", "pointer", "message"),
    [
        (
            TrainRequest,
            {"seed": "x"},
            "/seed",
            "A value is not a whole number. Set `seed` to a whole number.",
        ),
        (
            TrainRequest,
            {"time_limit": 0.5},
            "/time_limit",
            "The value 0.5 is too small. Set `time_limit` to at least 1.",
        ),
        (
            TrainRequest,
            {"time_limit": "700000"},
            "/time_limit",
            "The value 700000 is too large. Set `time_limit` to at most 604,800.",
        ),
        (
            TrainRequest,
            {"validation": "x"},
            "/validation",
            "A value is not one of the choices. Set `validation` to 'auto' or 'random'.",
        ),
        (
            TrainRequest,
            {"decision": {"false_positive_cost": -1}},
            "/decision/false_positive_cost",
            "The value -1 is too small. Set `false_positive_cost` to a number above 0.",
        ),
        (
            TrainRequest,
            {"tagret": "y"},
            "/tagret",
            "Unknown field 'tagret'. Did you mean 'target'?",
        ),
        (
            TrainRequest,
            {"column_kinds": {"int": 3}},
            "/column_kinds/int",
            "A value has the wrong type. Set 'int' in `column_kinds` to a text.",
        ),
        (
            TrainRequest,
            {"recipe": {"members": [{}]}},
            "/recipe/members/0/algorithm",
            "A required value is missing. Set `algorithm` in item 1 of `members`.",
        ),
        (
            TrainRequest,
            {"rows": [{}, 3]},
            "/rows",
            "Row 2 is not an object of column names and values. Correct `rows`.",
        ),
        (
            EvaluateRequest,
            {"models": []},
            "/models",
            "A value has too few items. Set `models` to a list of at least 1.",
        ),
        (
            ReadOptions,
            {"decimal": ";"},
            "/decimal",
            "A value is not allowed. Set `decimal` to a point or a comma.",
        ),
        (
            Window,
            {"since": "2026-07", "until": "2026-06"},
            "",
            "The period ends before it begins. Set `since` before `until`.",
        ),
        (
            Either,
            {"size": "big"},
            "/size",
            "A value is not valid. Set `size` to 'auto', or to a whole number.",
        ),
    ],
)
def test_a_message_says_what_is_wrong_and_then_what_to_set(shape, data, pointer, message):
    error = refusal(shape, data)
    assert (str(error), error.fields) == (message, {pointer: message})


def test_each_faulty_field_has_its_own_sentences_and_no_text_is_repeated():
    error = refusal(LabelsRequest, {"ids": "a secret", "labels": [], "at": "a secret"})
    assert list(error.fields) == ["/ids", "/at"]
    assert str(error) == " ".join(error.fields.values())
    assert "secret" not in str(error)


def test_no_kind_of_error_shows_pydantics_words():
    bounds = dict.fromkeys(["gt", "ge", "lt", "le", "min_length", "max_length", "expected"], 1)
    for kind in set(get_args(ErrorType)) - {"value_error"}:
        error = {"type": kind, "loc": ("seed",), "msg": "Input should", "ctx": bounds, "input": 2}
        [message] = restated([error]).values()
        assert re.fullmatch(r"[A-Z][^`]+\.( (Set|Correct) `seed`.*\.)?", message), kind
        assert "Input should" not in message


def test_python_and_http_word_a_fault_alike(server):
    recipe = {"members": [member("lightgbm"), member("knn", n_neighbors=0)]}
    with pytest.raises(InvalidInput) as caught:
        train(mixed(60), recipe=recipe)
    expected = "The value 0 is too small. Set `n_neighbors` in item 2 of `members` to at least 1."
    assert str(caught.value) == server.submit(mixed(60), recipe=recipe).json()["detail"] == expected


def test_a_query_parameter_is_worded_like_a_field(server):
    reply = server.get("/reports", params={"limit": "many"}).json()
    assert reply["detail"] == "A value is not a whole number. Set `limit` to a whole number."
