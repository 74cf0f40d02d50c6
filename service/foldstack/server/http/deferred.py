"""Operations that bring in heavy libraries, which a server that only predicts never loads.

Each is imported and called in the route's lane, so that neither holds up the event loop.
"""

from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Executor
from typing import ParamSpec, TypeVar

from foldstack.schemas.datasets import Dataset, Upload
from foldstack.schemas.jobs import CompareRequest, Job, TrainRequest
from foldstack.schemas.monitoring import LabelCounts, LabelsForm, LabelsRequest, Monitoring, Window
from foldstack.schemas.predictions import PredictFileForm
from foldstack.schemas.recipes import AlgorithmPage, PresetPage
from foldstack.schemas.reports import EvaluateRequest, Report
from foldstack.server.http.admission import in_lane
from foldstack.server.serving.model_cache import LoadedModel, ModelCache
from foldstack.server.serving.recorder import Recorder
from foldstack.server.store import Store
from foldstack.threads import importing

P = ParamSpec("P")
R = TypeVar("R")


def _deferred(load: Callable[[], Callable[P, R]]) -> Callable[P, Awaitable[R]]:
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        with importing:
            operation = load()
        return operation(*arguments, **options)

    return lambda *arguments, **options: in_lane(call, *arguments, **options)


@_deferred
def create_dataset() -> Callable[[Store, Upload], Dataset]:
    from foldstack.server.operations.datasets import create_dataset

    return create_dataset


@_deferred
def submit_training() -> Callable[
    [Store, TrainRequest, Upload | None, str | None, str | None], Job
]:
    from foldstack.server.operations.submit import submit_training

    return submit_training


@_deferred
def submit_comparison() -> Callable[[Store, CompareRequest, str | None], Job]:
    from foldstack.server.operations.submit import submit_comparison

    return submit_comparison


@_deferred
def predict_file() -> Callable[
    [Store, LoadedModel, Upload, PredictFileForm, Executor, Recorder],
    tuple[Iterator[bytes], list[str]],
]:
    from foldstack.server.operations.predict_file import predict_file

    return predict_file


@_deferred
def evaluate_models() -> Callable[[Store, ModelCache, EvaluateRequest, Upload | None], Report]:
    from foldstack.server.operations.evaluate import evaluate_models

    return evaluate_models


@_deferred
def render() -> Callable[[Report], str]:
    from foldstack.evaluation.page import render

    return render


@_deferred
def algorithms() -> Callable[[], AlgorithmPage]:
    from foldstack.training.stacking.catalogue import algorithms

    return algorithms


@_deferred
def presets() -> Callable[[], PresetPage]:
    from foldstack.training.stacking.catalogue import presets

    return presets


@_deferred
def out_of_fold_csv() -> Callable[[LoadedModel], Iterator[bytes]]:
    from foldstack.server.operations.out_of_fold import out_of_fold_csv

    return out_of_fold_csv


@_deferred
def monitoring() -> Callable[[Store, Recorder, LoadedModel, Window], Monitoring]:
    from foldstack.server.operations.monitoring import monitoring

    return monitoring


@_deferred
def add_labels() -> Callable[
    [Store, Recorder, str, LabelsRequest | tuple[LabelsForm, Upload]], LabelCounts
]:
    from foldstack.server.operations.labels import add_labels

    return add_labels


@_deferred
def labelled_dataset() -> Callable[[Store, str, Window], Dataset]:
    from foldstack.server.operations.labels import labelled_dataset

    return labelled_dataset


@_deferred
def submit_again() -> Callable[[Store, str, str | None, str | None], Job]:
    from foldstack.server.operations.submit import submit_again

    return submit_again


@_deferred
def dataset_csv() -> Callable[[Store, str], Iterator[bytes]]:
    from foldstack.server.operations.datasets import dataset_csv

    return dataset_csv
