"""Operations that bring in heavy libraries, which a server that only predicts never loads.

Each is imported and called in the route's lane, so that neither holds up the event loop.
"""

import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Executor
from typing import ParamSpec, TypeVar

from foldstack.api.admission import in_lane
from foldstack.contracts.datasets import Dataset, Upload
from foldstack.contracts.jobs import CompareRequest, Job, TrainRequest
from foldstack.contracts.predictions import PredictFileForm
from foldstack.contracts.recipes import AlgorithmPage, PresetPage
from foldstack.contracts.reports import EvaluateRequest, Report
from foldstack.operations.serving import LoadedModel, ModelCache
from foldstack.predictor.predictor import Predictor
from foldstack.store import Store

P = ParamSpec("P")
R = TypeVar("R")

# Two threads that import different parts of one library at once can each see half of it.
_importing = threading.Lock()


def _deferred(load: Callable[[], Callable[P, R]]) -> Callable[P, Awaitable[R]]:
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        with _importing:
            operation = load()
        return operation(*arguments, **options)

    return lambda *arguments, **options: in_lane(call, *arguments, **options)


@_deferred
def create_dataset() -> Callable[[Store, Upload], Dataset]:
    from foldstack.operations.datasets import create_dataset

    return create_dataset


@_deferred
def submit_training() -> Callable[[Store, TrainRequest, Upload | None, str | None], Job]:
    from foldstack.operations.submit import submit_training

    return submit_training


@_deferred
def submit_comparison() -> Callable[[Store, CompareRequest, str | None], Job]:
    from foldstack.operations.submit import submit_comparison

    return submit_comparison


@_deferred
def predict_file() -> Callable[
    [Store, Predictor, Upload, PredictFileForm, Executor], Iterator[bytes]
]:
    from foldstack.operations.predict_file import predict_file

    return predict_file


@_deferred
def evaluate_models() -> Callable[[Store, ModelCache, EvaluateRequest, Upload | None], Report]:
    from foldstack.operations.evaluate import evaluate_models

    return evaluate_models


@_deferred
def render() -> Callable[[Report], str]:
    from foldstack.evaluation.page import render

    return render


@_deferred
def algorithms() -> Callable[[], AlgorithmPage]:
    from foldstack.stacking.catalogue import algorithms

    return algorithms


@_deferred
def presets() -> Callable[[], PresetPage]:
    from foldstack.stacking.catalogue import presets

    return presets


@_deferred
def out_of_fold_csv() -> Callable[[LoadedModel], Iterator[bytes]]:
    from foldstack.operations.out_of_fold import out_of_fold_csv

    return out_of_fold_csv
