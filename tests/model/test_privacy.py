"""What a model file gives away of its training rows."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import foldstack
from foldstack.errors import Conflict
from foldstack.runtime.graph import Program
from foldstack.runtime.terms import cases_with_each_term, joined_texts
from foldstack.training.search.candidates import candidates
from tests.support.samples import member, mixed, reviews, train, words
from tests.support.secrets import numbers_in, opened
from tests.support.server import Server

FIXTURES = Path(__file__).parents[1] / "fixtures"
TREES = {"members": [member("lightgbm", n_estimators=30)], "folds": 2}


def all_of_auto(task):
    """A member for each algorithm and each preprocessing that `auto` may choose."""
    every = candidates(large=True) + candidates(large=False)
    members = {(each.algorithm, each.preprocessing): each for each in every}
    renamed = {"kernel_logistic": "kernel_ridge", "tuned_logistic": "ridge"}
    shorter = {"n_estimators": 15, "max_iter": 3, "landmarks": 100}
    return {
        "folds": 2,
        "members": [
            {
                "name": each.name,
                "algorithm": renamed.get(each.algorithm, each.algorithm)
                if task == "regression"
                else each.algorithm,
                "preprocessing": each.preprocessing,
                "params": {k: shorter.get(k, v) for k, v in each.params.items() if k != "loss"},
            }
            for each in members.values()
        ],
    }


@pytest.fixture
def saved(tmp_path):
    def save(model, **options):
        model.save(tmp_path / "model.foldstack", **options)
        return tmp_path / "model.foldstack"

    return save


def nearness(points, rows):
    """The least distance of a point from a row, over the usual distance between nearest rows."""
    return cdist(points, rows).min() / np.median(np.sort(cdist(rows, rows), axis=1)[:, 1])


def landmarks_of(graph, rows):
    """Each set of landmarks, with the training rows as its kernel sees them."""
    for step in graph:
        if step["op"] == "landmarks":
            yield step["params"]["references"].T, Program(graph[: step["inputs"][0]])(rows)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_file_of_numbers_holds_no_cell_and_no_row(task, saved):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.lognormal(10, 1, (300, 8)), columns=list("abcdefgh"))
    y = frame.a + frame.b * frame.c / frame.d + random.normal(0, 5000, 300)
    table = frame.assign(y=y if task == "regression" else y > y.median())
    path = saved(train(table, recipe=all_of_auto(task)))

    cells, held = table.select_dtypes(float).to_numpy().ravel(), numbers_in(path)
    at = held.searchsorted(cells).clip(1, len(held) - 1)
    assert np.minimum(abs(held[at] / cells - 1), abs(held[at - 1] / cells - 1)).min() > 1e-10

    rows, blocks = (
        frame.to_numpy().copy(),
        [a for a in opened(path)[1] if a.ndim == 2 and 8 in a.shape],
    )
    scaled = rows / rows.std(axis=0)
    for block in (each if each.shape[1] == 8 else each.T for each in blocks):
        assert nearness(np.nan_to_num(block / rows.std(axis=0)), scaled) > 0.25
    graphs = foldstack.load(path)._predictor.stack.graphs.members.values()
    kernels = [pair for graph in graphs for pair in landmarks_of(graph, rows)]
    assert len(kernels) >= 2 and all(nearness(*pair) > 0.1 for pair in kernels)


def test_a_file_of_categories_holds_no_rare_value_and_no_row(saved):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.choice(["ab", "cd", "ef", "gh"], (400, 7)), columns=list("ijklmno"))
    frame["tags"] = [";".join(random.permutation(list("pqrs"))[:2]) for _ in range(400)]
    frame["y"] = (frame.i == "ab") ^ (frame.j == "cd")
    frame.loc[0, "i"], frame.loc[1:2, "j"], frame.loc[5:6, "tags"] = (
        "Zebulon",
        "Quixote",
        "p;Xanadu",
    )
    model = train(frame, recipe=all_of_auto("classification"))
    path = saved(model)
    assert not any(rare in opened(path)[0] for rare in ("Zebulon", "Quixote", "Xanadu"))
    loaded = foldstack.load(path)
    rows = loaded._predictor.encoder.encode(frame.to_dict("records"), False)[0].matrix
    assert cdist(loaded._predictor.sample.background.matrix, rows).min() > 0
    # So no key can tell a rare value of training from one that never occurred.
    asked = [loaded.predict(frame[:1].assign(j=value)) for value in ("Quixote", "Quixotl")]
    assert asked[0].equals(asked[1].replace("Quixotl", "Quixote", regex=True))
    assert loaded.predict(frame, strict=True).equals(model.predict(frame))
    assert loaded.explain(frame[:2]).equals(model.explain(frame[:2]))


def test_a_file_of_texts_holds_no_text_and_no_rare_word(saved):
    frame = reviews(300)
    frame.loc[:1, "review"] += " zyxxqwj"
    path = saved(train(frame, recipe={"members": [member("tuned_logistic")], "folds": 2}))
    text, arrays = opened(path)
    runs = {" ".join(cell.split()[at : at + 4]) for cell in frame.review for at in range(8)}
    assert "zyxxqwj" not in text and not any(run in text for run in runs)
    terms = np.flatnonzero(
        cases_with_each_term(*joined_texts(np.zeros(1), [b"zyxxqwj"]), np.zeros(1, int))
    )
    vocabularies = [each for each in arrays if each.dtype == np.int64 and each.max(initial=0) > 1e6]
    assert vocabularies and not any(np.isin(terms, each).any() for each in vocabularies)


def test_customers_keep_their_effects_and_their_names_stay_out(saved):
    random = np.random.default_rng(0)
    who, names = np.repeat(range(80), 8), np.array(words(random, 80))
    frame = pd.DataFrame({"customer_id": [f"K{n:05}" for n in who], "family": names[who // 2]})
    frame["x"] = random.normal(size=640)
    frame["y"] = random.normal(0, 3, 80)[who] + frame.x
    model = train(frame, recipe=TREES)
    path = saved(model)
    assert model.info.validation.group_column == "customer_id"
    text, _ = opened(path)
    assert not any(value in text for value in {*frame.customer_id, *frame.family})
    loaded = foldstack.load(saved(foldstack.load(path)))
    for asked in (frame, frame.assign(customer_id=frame.customer_id.str.lower())):
        assert loaded.predict(asked).equals(model.predict(frame))
    assert [column.categories for column in loaded.info.columns] == [[], [], None]
    assert "K00000" in opened(saved(model, include_training_rows=True))[0]


@pytest.mark.parametrize(
    "recipe",
    [
        {"members": [member("knn")]},
        {"members": [member("svm")]},
        TREES | {"combiner": {"algorithm": "knn"}},
    ],
)
def test_a_model_that_needs_its_rows_is_saved_only_with_consent(recipe, saved, tmp_path):
    model = train(frame := mixed(100), recipe=recipe)
    with pytest.raises(Conflict, match=r"'(knn|svm|combiner)'.*include_training_rows"):
        saved(model)
    assert not list(tmp_path.iterdir())
    for copy in (
        foldstack.load(saved(model, include_training_rows=True)),
        pickle.loads(pickle.dumps(model)),
    ):
        assert copy.predict(frame).equals(model.predict(frame))


def test_the_service_exports_such_a_model_only_with_consent(server):
    server.train(mixed(100), name="neighbourly", recipe={"members": [member("knn")]})
    refusal = server.get("/models/neighbourly/export")
    assert refusal.status_code == 409 and "include_training_rows" in refusal.json()["detail"]
    assert server.import_model(server.export_model("neighbourly", include_training_rows=True))


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("format_2*/*.foldstack")), ids=lambda path: path.stem
)
def test_a_model_of_an_earlier_format_is_saved_without_its_rows(path, saved):
    model = foldstack.load(path)
    if {each.algorithm for each in model.info.recipe.members} & {
        "knn",
        "svm",
        "kernel_logistic",
        "kernel_ridge",
    }:
        with pytest.raises(Conflict, match="include_training_rows"):
            saved(model)
        return
    private = foldstack.load(saved(model))._predictor
    real, invented = model._predictor.sample.background, private.sample.background
    assert cdist(np.nan_to_num(real.matrix), np.nan_to_num(invented.matrix)).min() > 0
    long_texts = {text for text in real.texts if text.count(b" ") > 3}
    assert not long_texts & set(invented.texts)
    np.testing.assert_array_equal(private.score(real).outputs, model._predictor.score(real).outputs)


@pytest.mark.slow
def test_a_key_that_may_only_predict_gets_no_explanation_from_real_rows(tmp_path):
    shutil.copytree(FIXTURES / "format_2_in_use" / "store", tmp_path / "store")
    with Server(tmp_path / "store", "--no-worker", key="all", api_keys="all,few:predict") as server:
        rows = [server.get("/models/kinds").json()["example_row"]]
        copy = server.import_model(server.export_model("kinds"), name="copy")

        def explained(model, key):
            asked, headers = {"model": model, "rows": rows}, {"authorization": f"Bearer {key}"}
            return server.post("/explain", json=asked, headers=headers).json()["explanations"]

        assert (
            explained("kinds", "few") == explained(copy["id"], "all") != explained("kinds", "all")
        )
