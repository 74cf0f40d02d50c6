"""A new learner, column kind and metric each need only their own code and their registration."""

import io
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from foldstack.data.columns import KINDS
from foldstack.data.columns.base import ColumnKind, Profile
from foldstack.evaluation.page import render
from foldstack.interface.model import Model
from foldstack.model.file import read_model_file, write_model_file
from foldstack.model.lineage import Lineage
from foldstack.schemas.jobs import TrainRequest
from foldstack.settings import Limits
from foldstack.tasks.classification.metrics import METRICS
from foldstack.tasks.classification.metrics.labels import Counts
from foldstack.tasks.metrics import Metric
from foldstack.training.context import Context
from foldstack.training.learners.base import LEARNERS, FittedModel, Learner
from foldstack.training.stacking.pool import Pool
from foldstack.training.train import train
from tests.support.samples import as_csv, member, mixed, read


def trained_and_loaded(frame, algorithm, **request):
    request = TrainRequest(target="y", recipe={"members": [member(algorithm)]}, **request)
    with read(as_csv(frame)) as table:
        write_model_file(
            file := io.BytesIO(), train(request, Lineage([table]), Context(Limits(), Pool())), True
        )
    return Model(read_model_file(file, Limits()))


@dataclass
class Centroids(FittedModel):
    means: np.ndarray

    def predict(self, features):
        odds = np.exp(-((features[:, None] - self.means) ** 2).sum(axis=2) / 2)
        return odds / odds.sum(axis=1, keepdims=True)

    def export(self, features):
        return features.dense(self.means.T, -(self.means**2).sum(axis=1) / 2, "softmax")


class NearestCentroid(Learner):
    def fit(self, given):
        rows = given.rows
        return Centroids(pd.DataFrame(rows.matrix).groupby(rows.targets).mean().to_numpy())


def test_a_learner(monkeypatch):
    monkeypatch.setattr(NearestCentroid, "algorithm", "centroid", raising=False)
    monkeypatch.setitem(LEARNERS, "centroid", NearestCentroid)
    assert trained_and_loaded(mixed(300), "centroid").leaderboard.accuracy["centroid"] > 0.65


class Dimensions(ColumnKind):
    name, inputs = "dimensions", ("number", "number")
    fault = "not_dimensions", "is not a size such as 3x4"

    @classmethod
    def recognises(cls, cells):
        return cells.matching("^[0-9]+x[0-9]+$").all()

    @classmethod
    def profile(cls, name, cells):
        return Profile(cls.described(name, 0, len(cells.distinct)))

    def encode_cell(self, text):
        match = re.fullmatch("([0-9]+)x([0-9]+)", text)
        return match and (float(match[1]), float(match[2]))

    def typical_cell(self, values):
        return f"{values[0]:.0f}x1"


def test_a_column_kind_that_gives_two_numbers(monkeypatch):
    monkeypatch.setitem(KINDS, "dimensions", Dimensions)
    sides = np.random.default_rng(0).integers(1, 99, (200, 2))
    frame = pd.DataFrame({"size": [f"{a}x{b}" for a, b in sides], "noise": sides.sum(1) % 3})
    frame["y"] = np.where(sides[:, 0] > sides[:, 1], "wide", "tall")
    model = trained_and_loaded(frame, "logistic_regression", column_kinds={"size": "dimensions"})
    answers = model.predict(pd.DataFrame({"size": ["500x2", "2x500", "big"], "noise": 1}))
    assert list(answers.label[:2]) == ["wide", "tall"]
    assert "is not a size" in answers.warnings[2]


def kappa(answered):
    counts = answered.shared(Counts.of)
    chance = (counts.predicted * counts.actual).sum(axis=0) / counts.rows**2
    return (METRICS["accuracy"].of(answered) - chance) / (1 - chance)


def test_a_metric(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setitem(METRICS, "kappa", Metric("kappa", "Cohen's kappa", kappa, lowest=-1))
        model, new = trained_and_loaded(mixed(300), "knn"), mixed(100, seed=1)
        report = model.evaluate(new)
        expected = cohen_kappa_score(new.y, model.predict(new).label)
        assert report.entries[0].metrics["kappa"] == pytest.approx(expected)
        assert "kappa" in report.entries[0].intervals
        assert "kappa" in render(report)
    assert "kappa" not in render(model.report)
