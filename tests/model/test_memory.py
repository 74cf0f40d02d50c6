"""What models take in memory. The oracle is tracemalloc, which sees NumPy's arrays too."""

import gc
import io
import tracemalloc
from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

import foldstack
from foldstack.arrays import Encoded
from foldstack.errors import TooLarge
from foldstack.model.file import read_model_file
from foldstack.runtime.checks import InvalidGraph
from foldstack.runtime.graph import Node, Program, check_graph, flatten
from foldstack.server.operations.models import import_model
from foldstack.server.serving.model_cache import ModelCache
from foldstack.server.store import Store
from foldstack.server.store.history import Cause
from foldstack.settings import MEBIBYTE, Limits, Settings
from foldstack.training.preprocessing import PREPROCESSING, fit_preprocessing, size
from tests.support.mutations import with_idle_trees
from tests.support.samples import labelled, many_categories, member, probabilities, train

FRAME = many_categories(4, 1500)


@contextmanager
def traced():
    memory = SimpleNamespace()
    tracemalloc.start()
    try:
        yield memory
        gc.collect()
        memory.kept, memory.peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    recipe = {"members": [member("lightgbm", n_estimators=5)], "folds": 2}
    model, path = (
        train(FRAME, recipe=recipe, validation="random"),
        tmp_path_factory.mktemp("m") / "m",
    )
    model.save(path)
    return model, path


@pytest.fixture
def store(tmp_path):
    with closing(Store(Settings(store=tmp_path))) as opened:
        yield opened


def imported(store, content):
    return import_model(store, io.BytesIO(content), "m", Cause(None, None))


def test_an_import_holds_its_model_once(store):
    content, size = with_idle_trees(1024, 2048), 64 * MEBIBYTE
    with traced() as memory:
        imported(store, content)
    assert size < memory.peak < 1.6 * size


@pytest.mark.parametrize("bulk", ["categories", "numeric trees", "categorical trees"])
def test_the_cache_counts_what_a_model_takes_in_use(store, saved, bulk):
    if bulk == "categories":
        model = imported(store, saved[1].read_bytes())
    else:
        model = imported(store, with_idle_trees(1000, 64, bulk == "categorical trees"))
    with closing(ModelCache(store)) as cache, traced() as memory:
        predictor = (loaded := cache.get("m")).predictor
        rows, _ = predictor.encoder.encode([dict.fromkeys(model.example_row, "007")] * 100, False)
        predictor.score(Encoded(*rows))
    assert 0.75 < loaded.size / memory.kept < 1.5


def test_a_file_whose_trees_would_swell_is_refused():
    content = with_idle_trees(2000, 64, on_categories=True)
    with pytest.raises(TooLarge, match="would fill more than twice 8 MiB"):
        read_model_file(io.BytesIO(content), Settings(max_upload_mb=8))


def widening(width, copies):
    """A graph of one input whose results are as wide as its few arrays allow."""
    wide = (source := Node()).dense(np.ones((1, width)))
    joined = Node("join", [wide] * copies)
    steps = {"steps": np.zeros((0, 5), np.int64), "constants": np.zeros((0, 3))}
    last = joined.then("features", **steps, tables=np.zeros(0), outputs=np.array([width]))
    return flatten(last, [source])


def test_a_wide_graph_runs_in_a_fixed_room():
    graph, rows = widening(10_000, 20), np.arange(300.0)[:, None]
    assert check_graph(graph, [1]) == 1
    with traced() as memory:
        np.testing.assert_array_equal(Program(graph)(rows), rows)
    assert memory.peak < 140 * MEBIBYTE  # All rows at once would take 480.
    with pytest.raises(InvalidGraph, match="too much memory for one row"):
        check_graph(widening(250_000, 20), [1])


def test_what_is_saved_is_loaded_though_it_passes_the_limits_of_requests(saved, monkeypatch):
    model, path = saved
    for name in ("max_upload_mb", "max_json_mb"):
        monkeypatch.setattr(Limits, name.replace("mb", "bytes"), 10_000)
    with path.open("rb") as file, pytest.raises(TooLarge):
        read_model_file(file, Settings())
    answers = [probabilities(each.predict(FRAME[:50])) for each in (model, foldstack.load(path))]
    np.testing.assert_array_equal(*answers)


def test_a_service_imports_more_categories_than_a_request_may_hold(saved):
    with saved[1].open("rb") as file:
        columns = read_model_file(file, Settings(max_json_mb=0.1)).predictor.spec.columns
    assert [len(column.categories) for column in columns] == [1500] * 4


@pytest.mark.parametrize("name", sorted(set(PREPROCESSING) - {"engineered", "grouped"}))
def test_many_categories_make_few_features_that_still_tell_the_target(name, monkeypatch):
    monkeypatch.setattr(size, "_FLAGS_OF_ANY_TABLE", 50)
    monkeypatch.setattr(size, "_MOST_FLAG_CELLS", 1)
    _, rows = labelled(many_categories(10, 80, rows_each=10))
    transform, features = fit_preprocessing(name, rows, 0)
    assert features.shape[1] <= 50 + 2 * 10
    with np.errstate(invalid="ignore"):
        assert np.nanmax(np.abs(np.corrcoef(rows.targets, transform(rows.matrix).T)[0, 1:])) > 0.9


def test_a_list_of_versions_leaves_out_many_categories_and_reads_them_once(store, saved):
    few = imported(store, with_idle_trees(1, 2))
    many = imported(store, saved[1].read_bytes())
    listed = store.registry.page(None, 50, None)
    with traced() as memory:
        assert store.registry.page("m", 1, None).items == listed.items[:1]
    assert listed.items[1] == store.registry.get(few.id)
    whole = store.registry.get(many.id)
    assert memory.peak < len(whole.model_dump_json())
    for column in whole.columns:
        assert len(column.categories) == 1500
        column.categories = None
    assert listed.items[0] == whole
