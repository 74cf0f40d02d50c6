import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from foldstack.arrays import Encoded
from foldstack.errors import NewerFormat
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Program
from foldstack.runtime.stack import Stack
from foldstack.training.preprocessing.steps import Steps
from tests.support.samples import fit, labelled, member, mixed


@pytest.fixture(scope="module")
def trained():
    _, rows = labelled(mixed(1200, 3))
    members = [member(name) for name in ("svm", "knn", "lightgbm", "logistic_regression")]
    return fit(rows.take(np.arange(400)), members=members).graphs, rows.matrix


def test_members_overlap_in_time_on_a_large_batch(trained):
    graphs, matrix = trained
    stack = Stack(graphs)
    alone = stack.score(Encoded(matrix[:500])).outputs
    # Neither member can get past the barrier unless the other one is running too.
    both_running = threading.Barrier(2, timeout=20)

    def meeting(program):
        return lambda rows, texts: (both_running.wait(), program(rows))[1]

    stack.members[:2] = map(meeting, stack.members[:2])
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(stack.score(Encoded(matrix[:500]), pool).outputs, alone)


def test_a_row_scores_the_same_alone_and_in_any_batch(trained):
    graphs, matrix = trained
    stack = Stack(graphs)
    whole = stack.score(Encoded(matrix)).outputs
    for chosen in (slice(0, 1), slice(1100, 1101), slice(5, 21), slice(100, 200)):
        part = stack.score(Encoded(matrix[chosen])).outputs
        np.testing.assert_allclose(part, whole[chosen], atol=1e-12, rtol=0)


def test_date_parts_equal_those_of_pandas():
    seconds = np.random.default_rng(0).integers(-(2**33), 2**33, 3000)
    dates, steps = pd.to_datetime(seconds, unit="s"), Steps(seconds[:, None] / 86_400)
    for part, name in enumerate(["year", "month", "day", "day_of_week", "hour"]):
        ours = steps.values(steps.add(Step.DATE_PART, 0, a=part))
        np.testing.assert_array_equal(ours, getattr(dates, name))


def test_finding_a_value_equals_the_index_of_pandas():
    random = np.random.default_rng(0)
    known, values = np.unique(random.integers(-20, 20, 25)) / 2, random.integers(-25, 25, 300) / 2
    steps = Steps(np.append(values, np.nan)[:, None])
    ours = steps.values(steps.add(Step.FIND, 0, table=known))
    np.testing.assert_array_equal(ours, [*pd.Index(known).get_indexer(values), np.nan])


def test_an_operator_from_a_newer_release_is_named():
    with pytest.raises(NewerFormat, match="Version 2 of the operator 'dense'"):
        Program([{"op": "dense", "version": 2, "inputs": [0], "params": {}}])
