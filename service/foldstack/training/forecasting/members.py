"""Level 0 of a forecasting stack: the statistical forecasters, and learners across all series."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from foldstack.errors import TrainingFailed, listed
from foldstack.runtime.features import Step
from foldstack.schemas.base import Notice
from foldstack.schemas.recipes import Member
from foldstack.training.context import Context
from foldstack.training.learners import LEARNERS
from foldstack.training.learners.statistical import Statistical
from foldstack.training.preprocessing.size import FoldSize
from foldstack.training.preprocessing.steps import Steps
from foldstack.training.search.budget import cut_to_fit
from foldstack.training.stacking.cross_fit import CrossFitter, FittedMember
from foldstack.training.stacking.fold_fit import MemberSpec

# Each fold's share of a member's time leaves this much over for the fit on all rows.
_REFIT, _SHARE_PLANNED = 1.6, 0.85
_FEWEST_ROWS_TO_LEARN = 40


def preset_members(preset: str | None, loss: str) -> list[Member]:
    def trees(name: str, **params: Any) -> Member:
        shared = {
            "n_estimators": 500,
            "early_stopping": True,
            "learning_rate": 0.06,
            "min_child_samples": 40,
            "colsample_bytree": 0.6,
            "max_bin": 63,
            "cat_smooth": 50,
            "loss": loss,
        }
        return Member(name=name, algorithm="lightgbm", params=shared | params)

    network = {
        "hidden_layer_sizes": [96, 64],
        "optimizer": "muon",
        "learning_rate": 0.01,
        "weight_decay": 0.3,
        "batch_size": 512,
        "activation": "smooth_relu",
        "scaling": 6,
        "max_iter": 150,
        "loss": loss,
    }
    statistical = [name for name, kind in LEARNERS.items() if issubclass(kind, Statistical)]
    members = [Member(name=name, algorithm=name) for name in statistical]
    members.append(trees("boosted_trees", n_estimators=150 if preset == "fast" else 500))
    members.append(Member(name="linear", algorithm="ridge", params={"loss": loss}))
    if preset != "fast":
        members.append(Member(name="network", algorithm="averaged_network", params=network))
        members.append(trees("random_trees", extra_trees=True, num_leaves=63, learning_rate=0.08))
    return members


def fit_members(
    specs: list[MemberSpec], fitter: CrossFitter, context: Context, deadline: float | None
) -> tuple[list[FittedMember], list[Notice]]:
    """Fit the members. With a deadline they adapt to it, and one that fails is left out."""
    fitted = {s.name: _picked(s, fitter) for s in specs if isinstance(s.learner, Statistical)}
    learners = [spec for spec in specs if spec.name not in fitted]

    def progress(share: float) -> None:
        context.progress(share, "fitting the base models")

    if deadline is None:
        fitted |= {each.spec.name: each for each in fitter.fit_all(learners, progress)}
        return [fitted[spec.name] for spec in specs], []
    sizes = [max(len(part) for part in parts) for parts in zip(*fitter.folds, strict=True)]
    size = FoldSize.of(fitter.rows, *sizes, fitter.seed)  # type: ignore[call-arg]
    jobs, width, warnings, late = len(fitter.folds) + _REFIT, fitter.pool.width, [], []
    learners = learners if size.rows >= _FEWEST_ROWS_TO_LEARN else []
    # As many at a time as keep the threads busy. Those that stop early leave their time to others.
    for first in range(0, len(learners), width):
        batch, left = learners[first : first + width], deadline - time.monotonic()
        share = len(batch) / (len(learners) - first)
        seconds = _SHARE_PLANNED * left * share * min(width / len(batch), len(fitter.folds)) / jobs
        sized = [replace(s, learner=s.learner.sized_for(size.rows, 1)) for s in batch]
        cut = [own for spec in sized if (own := cut_to_fit(spec, size, seconds))]
        results = fitter.fit(
            cut,
            lambda done: progress((first + done * len(batch)) / len(learners)),  # noqa: B023
            seconds,
            deadline,
        )
        for result in results:
            if not isinstance(result, TrainingFailed):
                fitted[result.spec.name] = result
            elif time.monotonic() < deadline:
                warnings.append(Notice(code="member_dropped", message=f"{result} It is left out."))
        late += [spec.name for spec in batch if spec.name not in fitted]
    if len(late) > len(warnings):
        message = (
            f"The time was too short for the base models {listed(late)}. The model is fit to use, "
            "and a longer `time_limit` may make it more accurate."
        )
        warnings.append(Notice(code="cut_short", message=message))
    return [fitted[spec.name] for spec in specs if spec.name in fitted], warnings


def _picked(spec: MemberSpec, fitter: CrossFitter) -> FittedMember:
    assert isinstance(spec.learner, Statistical)
    matrix, at = fitter.rows.matrix, spec.learner.feature
    out_of_fold = np.full((len(matrix), 1), np.nan)
    for fold in fitter.folds:
        out_of_fold[fold.held, 0] = matrix[fold.held, at]
    steps = Steps.over(matrix.shape[1])
    steps.emit(steps.add(Step.SCALE, at, c=0))  # A self-test has rows with nothing in them.
    return FittedMember(spec, steps.transform().graph, out_of_fold)
