"""What `help` shows is complete, and its examples run."""

import doctest
import inspect
import re

import pandas as pd
import pytest

import foldstack
from foldstack.schemas.datasets import ReadOptions
from foldstack.schemas.jobs import TrainRequest
from foldstack.sklearn import FoldstackClassifier, FoldstackRegressor
from tests.support.samples import member
from tests.support.tools import ROOT

_LOCAL = "predict", "explain", "evaluate", "forecast", "plot", "save"
METHODS = [getattr(foldstack.Model, name) for name in _LOCAL]
PUBLIC = [foldstack.train, foldstack.load, *METHODS, FoldstackClassifier, FoldstackRegressor]
PUBLIC += [foldstack.Query, foldstack.to_sql]
# Each example goes on from those before it.
_SERVED = (
    "train predict explain evaluate forecast plot labels monitor collect erase info push pull "
    "alias aliases challenge promote rollback retrain"
)
OF_THE_CLIENT = [foldstack.Client, *(getattr(foldstack.Client, name) for name in _SERVED.split())]


@pytest.fixture(scope="module")
def names():
    churn, june = (pd.read_csv(ROOT / "examples" / f"{name}.csv") for name in ("churn", "june"))
    model = foldstack.train(churn, "churned", preset="fast", time_limit=3, progress=False)
    sales = pd.read_csv(ROOT / "examples/demand/history.csv").query("item == 'soup'")
    options = {"horizon": 4, "series_columns": "shop", "recipe": {"members": [member("theta")]}}
    demand = foldstack.train(sales, "units", name="demand", progress=False, **options)
    tables = {"churn": churn, "june": june}
    return {"foldstack": foldstack, "pd": pd, "model": model, "demand": demand, **tables}


def run_example(public, names):
    text = inspect.getdoc(public)
    example = doctest.DocTestParser().get_doctest(text, names, public.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_each_parameter_is_documented():
    methods = [
        method
        for kind in (foldstack.Client, foldstack.Model, FoldstackClassifier, FoldstackRegressor)
        for name, method in inspect.getmembers(kind, inspect.isfunction)
        if name[0] != "_" and method.__module__.startswith("foldstack.")
    ]
    for public in [*PUBLIC, foldstack.Client, *methods]:
        text = inspect.getdoc(public)
        for name, parameter in inspect.signature(public).parameters.items():
            assert parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
            assert name == "self" or re.search(rf"(?m)^ +(\w+, )*{name}[,:]", text), name


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_the_example_runs(public, names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_example(public, names)


@pytest.mark.slow
def test_the_clients_examples_run_in_turn(names, server):
    foldstack.Client(server.url).push(names["demand"], include_training_rows=True)
    for public in OF_THE_CLIENT:
        run_example(public, names | {"url": server.url, "client": foldstack.Client(server.url)})


def test_the_signatures_have_every_option_of_the_service():
    def parameters(public):
        return inspect.signature(public).parameters.keys()

    of_training = TrainRequest.model_fields.keys() - {"dataset_id", "dataset_ids", "rows"}
    assert of_training <= parameters(foldstack.train)
    for local in (foldstack.train, *METHODS[:4]):
        served = getattr(foldstack.Client, local.__name__)
        assert ReadOptions.model_fields.keys() <= parameters(local) <= parameters(served)


def test_the_reference_page_has_every_public_name():
    page = (ROOT / "docs/reference/python.md").read_text()
    names = [*foldstack.__all__, *(f"sklearn.{name}" for name in foldstack.sklearn.__all__)]
    assert {f"foldstack.{name}" for name in names} <= set(re.findall(r"(?m)^::: (\S+)", page))
