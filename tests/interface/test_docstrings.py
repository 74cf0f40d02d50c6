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
from tests.support.tools import ROOT

METHODS = [getattr(foldstack.Model, name) for name in ("predict", "explain", "evaluate", "save")]
PUBLIC = [foldstack.train, foldstack.load, *METHODS, FoldstackClassifier, FoldstackRegressor]


@pytest.fixture(scope="module")
def names():
    churn, june = (pd.read_csv(ROOT / "examples" / f"{name}.csv") for name in ("churn", "june"))
    model = foldstack.train(churn, "churned", preset="fast", time_limit=3, progress=False)
    return {"foldstack": foldstack, "pd": pd, "churn": churn, "june": june, "model": model}


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_each_parameter_is_documented_and_the_example_runs(public, names, tmp_path, monkeypatch):
    text = inspect.getdoc(public)
    for name, parameter in inspect.signature(public).parameters.items():
        assert parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        assert name == "self" or re.search(rf"(?m)^ +(\w+, )*{name}[,:]", text), name
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(text, names, public.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_the_signatures_have_every_option_of_the_service():
    of_training = TrainRequest.model_fields.keys() - {"dataset_id", "dataset_ids", "rows"}
    assert of_training <= inspect.signature(foldstack.train).parameters.keys()
    for public in (foldstack.train, *METHODS[:3]):
        assert ReadOptions.model_fields.keys() <= inspect.signature(public).parameters.keys()
