"""Graphs from outside: the stored ones pass, and each kind of fault is refused by name."""

import json
from copy import deepcopy
from pathlib import Path

import joblib
import numpy as np
import pytest

from foldstack.data.columns.encoder import Encoder
from foldstack.errors import NewerFormat
from foldstack.model.predictor import stack_columns
from foldstack.model.specification import Specification
from foldstack.model.upgrade import arrays, documents
from foldstack.runtime.checks import InvalidGraph
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Program, check_graph
from foldstack.runtime.neighbours import MOST_NEIGHBOURS
from foldstack.runtime.operators import OPERATORS
from foldstack.runtime.trees import MOST_LEAF_WIDTH

FIXTURES = Path(__file__).parents[1] / "fixtures"
JUNK = [None, True, -1, 10**5000, np.nan, "x" * 10_000, [[]], {"a": 1}, np.zeros((1,) * 9, "U1")]


def stored_graphs():
    for path in sorted(FIXTURES.glob("format_*/store/artifacts/models/*/*/model.joblib")):
        manifest = json.loads(path.with_name("manifest.json").read_text())
        stack, spec = joblib.load(path), Specification(**documents.specification(manifest["model"]))
        if not documents.is_current(manifest):
            stack, *_ = arrays.upgraded(spec, stack, manifest["canary"], None)
        width = len(Encoder(stack_columns(spec)[0]).inputs)
        of_a_member, of_the_stack = spec.target.widths
        for member in stack["members"]:
            yield member["graph"], [width], of_a_member
        yield stack["head"], [width] + [of_a_member] * len(stack["members"]), of_the_stack


def first_steps():
    """Each operator's first stored step, as its parameters and its inputs' widths."""
    found = {}
    for graph, input_widths, _ in GRAPHS:
        widths = list(input_widths)
        for at, each in enumerate(graph):
            found.setdefault(each["op"], (each["params"], [widths[i] for i in each["inputs"]]))
            widths.append(check_graph(graph[: at + 1], input_widths))
    return found


GRAPHS = list(stored_graphs())
STEPS = first_steps()


def step(operator, inputs=(0,), **params):
    return {"op": operator, "version": 1, "inputs": list(inputs), "params": params}


def alone(operator):
    params, widths = STEPS[operator]
    return step(operator, range(len(widths)), **deepcopy(params)), widths


def assert_refused(graph, widths, message=""):
    with pytest.raises(InvalidGraph, match=message or None) as refusal:
        check_graph(graph, widths)
    assert len(str(refusal.value)) < 200


def test_stored_graphs_pass_and_run_on_any_rows():
    random = np.random.default_rng(0)
    awkward = [np.nan, np.inf, -np.inf, 1e30, -1e30, -1, 0, 1, 63, 2.0**64]
    for graph, widths, classes in GRAPHS:
        assert check_graph(graph, widths) == classes
        for count in (0, 1, 5, 200):
            with np.errstate(all="ignore"):
                output = Program(graph)(
                    *(random.choice(awkward, (count, w)) for w in widths),
                    texts=[b"\x80 a", b"\xff" * 9],
                )
            assert output.shape == (count, classes)


def test_every_operator_is_covered():
    assert set(STEPS) == {name for name, _ in OPERATORS}


@pytest.mark.parametrize("junk", JUNK, ids=lambda junk: type(junk).__name__)
def test_junk_is_refused_wherever_it_is(junk):
    assert_refused(junk, [1])
    assert_refused([junk], [1], "Step 0")
    assert_refused([step("join", [junk])], [1, 1], "`inputs`")
    for key in ("version", "inputs", "params", "extra"):
        assert_refused([step("join") | {key: junk}], [1])
    for operator in STEPS:
        valid, widths = alone(operator)
        for name in [*valid["params"], "extra"]:
            if not (name == "by_distance" and junk is True):
                assert_refused([valid | {"params": valid["params"] | {name: junk}}], widths)


def test_steps_must_connect():
    assert_refused([], [1], "one or more steps")
    assert_refused([step("join")], [0], "needs a column")
    assert_refused([step("join") | {"op": ["join"]}], [1], "`op`")
    assert_refused([step("join", [])], [1], "`inputs`")
    assert_refused([step("join"), step("mean", [2])], [1], r"Step 1 \(mean\): `inputs`")
    assert_refused([step("mean", [0, 1])], [2, 3], "equally wide")


@pytest.mark.parametrize("change", [{"version": 2}, {"op": "x" * 10_000}])
def test_an_unknown_operator_is_from_a_newer_release(change):
    with pytest.raises(NewerFormat) as refusal:
        check_graph([step("join") | change], [1])
    assert len(str(refusal.value)) < 200


@pytest.mark.parametrize("operator", sorted(set(STEPS) - {"join", "mean"}))
def test_an_operator_needs_its_one_input_and_every_parameter(operator):
    valid, (width,) = alone(operator)
    assert_refused([valid | {"inputs": [0, 0]}], [width], "exactly one input")
    if operator != "tf_idf":  # A text may be as narrow as it likes.
        assert_refused([valid], [1])
    for name in valid["params"]:
        rest = {key: value for key, value in valid["params"].items() if key != name}
        assert_refused([valid | {"params": rest}], [width], f"`{name}` is missing")


def misfits(array):
    other_float = np.float64 if array.dtype == np.float32 else np.float32
    yield from (array.tolist(), array[None], array.astype(other_float), np.ma.array(array))
    yield np.repeat(array, 2, axis=-1)[..., ::2]
    yield array[:0]
    if array.itemsize > 1:
        yield array.astype(array.dtype.newbyteorder())
        yield np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize("operator", STEPS)
def test_arrays_must_be_as_kernels_take_them(operator):
    valid, widths = alone(operator)
    for name, array in valid["params"].items():
        if isinstance(array, np.ndarray) and array.size > 1:
            for misfit in misfits(array):
                assert_refused([valid | {"params": valid["params"] | {name: misfit}}], widths)


@pytest.mark.parametrize(
    ("operator", "name", "place", "value", "message"),
    [
        ("dense", "link", None, "logistic", "one column"),
        ("dense", "bias", None, np.zeros(4), r"`bias` must have the shape \(3\)"),
        ("features", "steps", (0, 0), len(Step), "unknown kind"),
        ("features", "steps", (0, 1), -1, "already filled"),
        ("features", "steps", (0, 2), 20, "already filled"),
        ("features", "steps", (0, 3), -1, "within `tables`"),
        ("features", "steps", (0, 4), 2**63 - 1, "within `tables`"),
        ("features", "steps", 0, [Step.LOOKUP, 0, 0, 2, 1], "within `tables`"),
        ("features", "steps", 0, [Step.CURVE, 0, 0, 0, 2], "two or more points"),
        ("features", "steps", 0, [Step.CURVE, 0, 0, 0, 5], "two or more points"),
        ("features", "steps", 0, [Step.BETWEEN, 0, 0, 0, 1], "two or more values"),
        ("features", "outputs", 0, 1000, "`outputs`"),
        ("gaussians", "variances", (0, 0), 0, "positive"),
        ("kernel_machine", "references", (0, 0), np.inf, "finite"),
        ("kernel_machine", "segments", 0, 1, "must rise"),
        ("kernel_machine", "segments", 1, 0, "must rise"),
        ("kernel_machine", "segments", -1, 31, "must rise"),
        ("neighbours", "labels", 0, 3, "`labels`"),
        ("neighbours", "classes", None, 10**9, "`classes`"),
        ("neighbours", "count", None, 0, "`count`"),
        ("neighbours", "count", None, 31, "`count`"),
        ("neighbours", "by_distance", None, 1, "true or false"),
        ("pairwise_votes", "classes", None, 4, "against each other"),
        ("symmetric_trees", "features", (0, 0), 25, "`features`"),
        ("symmetric_trees", "features", None, np.zeros((0, 2**40), np.int64), "`features`"),
        ("symmetric_trees", "values", None, np.zeros((3, 3, 3)), "`values`"),
        ("tf_idf", "vocabulary", 1, 0, "must rise"),
        ("tf_idf", "vocabulary", -1, 2**22, "`vocabulary`"),
        ("tf_idf", "idf", None, np.ones(1), "`idf`"),
        ("trees", "roots", 1, -1, "must rise"),
        ("trees", "outputs", 0, 3, "`outputs`"),
        ("trees", "values", None, np.zeros((126, 4)), "`values`"),
        ("trees", "categorical", None, np.full(15, 2, np.uint8).view(bool), "only 0 and 1"),
        ("winners", "classes", None, 3, "multiple"),
    ],
)
def test_a_faulty_parameter_is_named(operator, name, place, value, message):
    faulty, widths = alone(operator)
    if place is None:
        faulty["params"][name] = value
    else:
        faulty["params"][name][place] = value
    assert_refused([faulty], widths, rf"Step 0 \({operator}\): .*{message}")


def split(child, feature=0, threshold=0.5):
    return np.float64(threshold).view(np.uint64), child << 32 | 1 + 2 * feature


def leaf(position, line=0):
    return line, position << 32


def forest(nodes, roots=(0,), classes=2):
    return step(
        "trees",
        nodes=np.array(nodes, np.uint64),
        roots=np.array([*roots, len(nodes)]),
        values=np.ones((1, classes)),
        outputs=np.zeros(len(roots), np.int64),
        categorical=np.zeros(1, bool),
        bias=np.zeros(classes),
        link="identity",
    )


@pytest.mark.parametrize(
    ("nodes", "roots", "message"),
    [
        ([split(0), leaf(1), leaf(2)], [0], "come after it"),
        ([split(1), leaf(1), split(0)], [0], "come after it"),
        ([split(2), leaf(1), leaf(2)], [0], "come after it"),
        ([split(2**32 - 1), leaf(1), leaf(2)], [0], "come after it"),
        ([split(1), leaf(1), leaf(2)], [0, 2], "same tree"),
        ([split(1), split(3), split(3), leaf(3), leaf(4)], [0], "one parent"),
        ([split(1), split(2), leaf(2), leaf(3), leaf(4)], [0], "one parent"),
        ([leaf(0), leaf(1)], [0], "one parent"),
        ([split(1), leaf(0), leaf(2)], [0], "own first child"),
        ([leaf(0, line=1)], [0], "not in `values`"),
        ([leaf(0, line=2**64 - 1)], [0], "not in `values`"),
        ([split(1, feature=1), leaf(1), leaf(2)], [0], "not in the input"),
        ([split(1, threshold=np.nan), leaf(1), leaf(2)], [0], "threshold"),
        ([split(1, threshold=np.inf), leaf(1), leaf(2)], [0], "threshold"),
    ],
)
def test_trees_must_be_trees(nodes, roots, message):
    assert_refused([forest(nodes, roots)], [1], message)


def test_a_small_graph_cannot_ask_for_much():
    assert_refused([step("join", [at, at]) for at in range(60)], [1], "too much memory")
    assert_refused([step("mean", [at]) for at in range(1000)], [1], "too much memory")
    assert_refused([step("mean", [0] * 10_000)], [5000], "too much time")
    layer = step("dense", weights=np.eye(100), bias=np.zeros(100), link="relu")
    assert_refused([layer] * 100, [100], "too much memory")
    assert_refused([forest([leaf(0)], classes=MOST_LEAF_WIDTH + 1)], [1], "`values`")
    count = MOST_NEIGHBOURS + 1
    rows = {"references": np.zeros((1, count)), "labels": np.zeros(count, np.int64)}
    search = step("neighbours", **rows, classes=1, count=count, by_distance=False)
    assert_refused([search], [1], "`count`")


def test_many_voters_pass():
    voters = [
        step("dense", weights=np.ones((1, 1)), bias=np.zeros(1), link="logistic")
        for _ in range(2000)
    ]
    tally = [step("join", range(1, 2001)), step("winners", [2001], classes=2)]
    assert check_graph(voters + tally, [1]) == 4000


def test_many_tiny_bags_of_a_wide_table_pass():
    no_steps = {"steps": np.zeros((0, 5), np.int64), "constants": np.zeros((0, 3))}
    graph = []
    for bag in range(2000):
        graph.append(step("features", **no_steps, tables=np.zeros(0), outputs=np.array([bag])))
        graph.append(forest([leaf(0)]) | {"inputs": [len(graph)]})
    assert check_graph([*graph, step("mean", range(2, 4001, 2))], [5000]) == 2


def test_the_stored_models_use_every_operator():
    used = {(step["op"], step["version"]) for graph, _, _ in GRAPHS for step in graph}
    assert used == set(OPERATORS)
