"""Work that must follow the cells that were sent. Calls are counted, since time would vary."""

import json
import random

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pytest

from foldstack.data.columns import encoder as encoding
from foldstack.data.columns.encoder import Encoder
from foldstack.data.parsing import json_text
from foldstack.data.parsing.json_text import parse_json
from foldstack.errors import InvalidInput, TooLarge
from foldstack.schemas.models import ModelColumn
from tests.support.samples import as_rows, labelled, mixed


def counting(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(1) or original(*a, **k))
    return calls


def test_absent_cells_cost_one_message_a_column(monkeypatch):
    encoder = Encoder(
        ModelColumn(name=f"c{n}", kind="number", missing=0, distinct=9) for n in range(1000)
    )
    messages = counting(monkeypatch, encoding, "quoted")
    (matrix, _), warnings = encoder.encode([{f"C{n}": n} for n in range(500)], strict=False)
    np.testing.assert_array_equal(np.argwhere(~np.isnan(matrix)), np.arange(500)[:, None] * [1, 1])
    assert sorted(each.count for each in warnings) == [499] * 500 + [500] * 500
    assert len(messages) == 1000


def test_a_wide_table_does_not_pay_for_each_pattern_in_each_column(monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 500))).assign(y=["a", "b"] * 15)
    searches = counting(monkeypatch, pc, "match_substring_regex")
    assert labelled(frame)[1].matrix.shape == (30, 500)
    assert len(searches) < 50


def test_a_long_request_gives_the_answers_of_its_parts(server, model):
    rows = as_rows(mixed(25_000, seed=2))
    rows[20_000]["colour"] = rows[24_000]["colour"] = "mauve"
    whole = server.predict("mixed", rows, include_members=True)
    part = server.probabilities("mixed", rows[-30:])
    ours = [list(each["probabilities"].values()) for each in whole["predictions"]]
    np.testing.assert_allclose(ours[-30:], part, atol=1e-12)
    assert (len(ours), [each["count"] for each in whole["warnings"]]) == (25_000, [2])
    refusal = server.post("/predict", json={"model": "mixed", "rows": rows, "strict": True})
    assert refusal.json()["errors"][0]["pointer"] == "/rows/20000/colour"


@pytest.mark.parametrize("seed", range(30))
def test_json_in_pieces_equals_json_in_one(seed, monkeypatch):
    monkeypatch.setattr(json_text, "_PIECE", 200)
    draw = random.Random(seed)
    cells = [1, None, "},{", '"},{"a":', [{"a": 1}, {"b": 2}], {"x": {}}, "\\"]
    rows = [{"k": draw.choice(cells), "n": n} for n in range(draw.randrange(100, 300))]
    shapes = [rows, {"rows": rows, "model": "m"}, {"a": [{"b": "[{"}], "rows": rows, "more": rows}]
    text = json.dumps(draw.choice(shapes), indent=draw.choice([None, 1]))
    assert parse_json(text.encode(), 32) == json.loads(text)
    broken = text.replace('"n": 90', '"n": @')
    with pytest.raises(json.JSONDecodeError) as theirs:
        json.loads(broken)
    with pytest.raises(
        InvalidInput, match=f"line {theirs.value.lineno} column {theirs.value.colno}"
    ):
        parse_json(broken.encode(), 32)


def test_json_that_would_swell_is_refused_unparsed():
    with pytest.raises(TooLarge, match="objects and lists"):
        parse_json(b"[" + b"{}," * 3_100_000 + b"{}]", 32)
