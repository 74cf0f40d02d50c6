"""Telling an amount from classes, and reading it."""

import numpy as np
import pandas as pd
import pytest

from foldstack.errors import InvalidInput
from foldstack.evaluation.dataset.reading import new_rows
from foldstack.evaluation.dataset.roles import assign_roles
from foldstack.schemas.jobs import TrainRequest
from foldstack.settings import Settings
from foldstack.training.rows import training_rows
from tests.support.samples import as_csv, mixed, read

FRAME = mixed(300)[["a", "colour"]]
WHOLE = np.arange(300) * 10 + 900


def recognised(target, reading=None, **request):
    with read(as_csv(FRAME.assign(y=target)), **reading or {}) as table:
        roles, warnings = assign_roles(table, TrainRequest(target="y", **request), Settings())
        rows, of_rows = training_rows(table, roles)
    return roles, rows.targets, {each.code: each.message for each in warnings + of_rows}


def with_cells(*cells):
    return [*cells, *WHOLE[len(cells) :]]


@pytest.mark.parametrize(
    ("target", "request_", "task", "is_noted"),
    [
        (WHOLE, {}, "regression", False),
        (np.arange(300) % 13 / 2, {}, "regression", False),
        (np.arange(300) % 7, {}, "classification", True),
        (np.arange(300) % 3 / 2, {}, "classification", True),
        ([f"{n % 30} kg" for n in range(300)], {}, "regression", False),
        (np.arange(300) % 3, {}, "classification", False),
        (np.arange(300) % 7, {"task": "classification"}, "classification", False),
        (np.arange(300) % 7, {"task": "regression"}, "regression", False),
        (np.arange(300) % 7, {"metric": "mae"}, "regression", False),
        (np.arange(300) % 13 / 2, {"task": "classification"}, "classification", False),
    ],
)
def test_what_can_be_classes_is_classes_unless_the_request_differs(
    target, request_, task, is_noted
):
    roles, _, warnings = recognised(target, **request_)
    assert (roles.task.target.task, "amount_as_classes" in warnings) == (task, is_noted)


@pytest.mark.parametrize(
    "spell",
    [
        "${:,}".format,
        "{:,} €".format,
        "USD {}".format,
        "{} kg".format,
        lambda n: f"{n:,.2f}".translate(str.maketrans(".,", ",.")),
        lambda n: f"{n // 60} min {n % 60} s",
    ],
)
def test_a_target_is_read_as_other_amounts_are(spell):
    roles, targets, _ = recognised([spell(n) for n in WHOLE])
    assert roles.task.target.task == "regression"
    np.testing.assert_array_equal(targets, WHOLE)


def test_a_later_table_has_its_target_read_as_in_training():
    roles, *_ = recognised([f"{n:,}.5".translate(str.maketrans(".,", ",.")) for n in WHOLE])
    with read("a,colour,y\n1,red,45.000\n") as table:
        assert new_rows(table, roles)[0].targets.tolist() == [45_000]


def test_a_few_words_are_left_out_and_named():
    _, targets, warnings = recognised(with_cells("ask", "sold", None, "n/a"))
    np.testing.assert_array_equal(targets, WHOLE[4:])
    assert "In 2 of the rows" in warnings["unreadable_target"]
    assert "'ask', 'sold'" in warnings["unreadable_target"]
    assert warnings["unlabelled_rows"].startswith("2 of the rows")
    assert len(recognised(with_cells("inf"), {"missing_values": ["inf"]})[1]) == 299


@pytest.mark.parametrize(
    ("target", "request_", "message"),
    [
        (7.5, {}, "is 7.5 in every row"),
        (0, {"task": "regression"}, "is 0 in every row"),
        (
            with_cells(1, "inf", "-Infinity"),
            {},
            "infinite .* in 2 of the rows, such as 'inf' in row 2",
        ),
        (with_cells("1e400"), {}, "infinite or beyond"),
        (with_cells(*["ask"] * 40), {}, "40 cells that are not numbers, such as 'ask'"),
        (FRAME.colour, {"task": "regression"}, "regression needs numbers"),
        (WHOLE, {"metric": "f1"}, "'f1' is for classification.*'rmse'"),
        (FRAME.colour, {"metric": "mae"}, "'mae' is for regression"),
        (WHOLE, {"decision": {"threshold": 0.5}}, "decision rule is only for two classes"),
        (WHOLE - 900, {"metric": "mape"}, "always above 0"),
        (WHOLE - 901, {"metric": "rmsle"}, "never negative"),
    ],
)
def test_a_target_that_cannot_be_learnt_is_refused_with_the_cause(target, request_, message):
    with pytest.raises(InvalidInput, match=message):
        recognised(target, **request_)


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_a_typed_duration_is_its_seconds_and_so_is_a_later_plain_number(unit):
    frame = FRAME.assign(y=pd.to_timedelta(WHOLE // 20, "s").as_unit(unit))
    with read(frame.to_parquet()) as table:
        roles, _ = assign_roles(table, TrainRequest(target="y"), Settings())
        np.testing.assert_array_equal(training_rows(table, roles)[0].targets, WHOLE // 20)
    with read("a,colour,y\n1,red,208\n2,red,2 min\n") as table:
        assert new_rows(table, roles)[0].targets.tolist() == [208, 120]


def test_a_placeholder_that_would_rule_the_model_is_named():
    assert "is 999999, far" in recognised(with_cells(999_999, 999_999))[2]["placeholder_target"]
    assert "800000 in 2 of" in recognised(with_cells(800_000, 800_000))[2]["extreme_target"]
    assert "extreme_target" not in recognised(with_cells(20_000))[2]
