"""The planner on a made-up clock with made-up fits, so that no test depends on speed."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from foldstack.errors import TrainingFailed
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.schemas.recipes import Recipe
from foldstack.tasks.classification.predicting import ClassTarget
from foldstack.tasks.classification.training import Classification
from foldstack.training.learners import lightgbm
from foldstack.training.search.agenda import LEADING_MEMBERS
from foldstack.training.search.candidates import candidates
from foldstack.training.search.planner import Planner
from foldstack.training.stacking.cross_fit import FittedMember
from foldstack.training.stacking.recipes import make_stack_spec
from foldstack.training.validation.folds import k_folds

FOLDS, THREADS = 4, 2


class Machine:
    """A member takes `seconds`, or its allowance if that is less, and knows `skill(n)` as nth."""

    refit, seed, pool, extrapolations = False, 0, SimpleNamespace(width=THREADS), ()

    def __init__(self, row_count=2000, seconds=0.1, skill=lambda nth: 1, failing=(), rounds=None):
        self.random = np.random.default_rng(0)
        labels = self.random.integers(0, 2, row_count)
        task = Classification(ClassTarget("y", ["a", "b"]))
        self.rows = TrainingData(np.zeros((row_count, 10)), ["number"] * 10, labels, task)
        self.folds = k_folds(self.rows, FOLDS, 0)
        self.now, self.fitted, self.rounds = 0.0, [], rounds
        self.seconds, self.skill, self.failing = seconds, skill, failing

    def fit(self, specs, seconds_per_job, deadline):
        (spec,) = specs
        self.now += min(self.seconds, seconds_per_job * FOLDS / THREADS)
        self.fitted.append(spec)
        if spec.learner.algorithm in self.failing:
            return [TrainingFailed(f"{spec.name} broke.")]
        noise = np.random.default_rng(0).normal(size=len(self.rows))
        score = self.skill(len(self.fitted)) * (2 * self.rows.targets - 1) + noise
        spec = replace(spec, rounds=self.rounds)
        return [FittedMember(spec, [], self.rows.task.loss.outputs(score[:, None]))]

    def plan(self, limit, preset="auto", is_awaited=False):
        planner = Planner(
            make_stack_spec(Recipe(preset=preset), 200), self, limit, is_awaited, lambda: self.now
        )
        planner.run(lambda share, stage: None)
        return planner


def improving(nth):
    return nth / 10


@pytest.mark.parametrize("limit", [5, 60, 600])
def test_members_that_use_all_their_time_still_end_within_the_limit(limit):
    machine = Machine(20_000, seconds=math.inf, skill=improving)
    planner = machine.plan(limit)
    assert len(planner.members) > 1
    assert 0.5 * limit < machine.now + planner.seconds_to_finish < limit


def test_it_goes_beyond_its_portfolio_only_while_the_stack_improves():
    names = [each.spec.name for each in Machine().plan(600).members]
    portfolio = {each.name for each in candidates(large=False)}
    assert portfolio <= set(names) and names[-1] in portfolio
    planner = Machine(8000, skill=lambda nth: improving(min(nth, 20))).plan(600)
    assert 40 <= len(planner.members) < 100


def test_more_time_buys_more_members():
    short, long = (Machine(20_000, seconds=4, skill=improving).plan(limit) for limit in (30, 100))
    assert len(long.members) >= 2.5 * len(short.members)


def test_a_search_that_gains_nothing_yields_to_one_that_waits():
    assert len(Machine(8000).plan(600, is_awaited=True).members) == LEADING_MEMBERS
    gaining = Machine(8000, skill=lambda nth: improving(min(nth, 12))).plan(600, is_awaited=True)
    assert 12 < len(gaining.members) < 20


def test_the_search_for_features_costs_no_member_its_rows():
    machine = Machine(30_000, seconds=1)
    machine.plan(20)
    generating = [spec for spec in machine.fitted if spec.generates]
    assert [spec.max_rows for spec in generating[:3]] == [None] * 3


def test_boosters_are_hurried_only_as_far_as_the_first_one_had_to_go():
    def rates(rounds):
        (machine := Machine(30_000, seconds=math.inf, rounds=[rounds])).plan(40)
        return [each.learner.learning_rate for each in machine.fitted[2:4]]

    assert rates(rounds=10) == [0.08, 0.06]
    assert min(rates(rounds=500)) > 0.1


def test_a_search_says_if_time_cut_it_short():
    assert Machine().plan(600).warnings == []
    (warning,) = Machine(20_000, seconds=math.inf, skill=improving).plan(3).warnings
    assert (warning.code, "longer `time_limit`" in warning.message) == ("cut_short", True)


def test_a_short_search_tells_skipped_members_from_reduced_ones():
    planner = Machine(200_000).plan(0.01)
    (only,), (warning,) = planner.members, planner.warnings
    _, skipped, reduced, verdict, *_ = warning.message.split(". ")
    assert skipped.startswith("There was no time to fit")
    assert skipped.count("'") == 2 * (LEADING_MEMBERS - 1)
    assert reduced == f"Fewer rows or rounds were used for '{only.spec.name}'"
    assert "fit to use" in verdict


def test_a_small_table_is_not_searched_for_long():
    assert len(Machine(500, seconds=2, skill=improving).plan(600).members) == LEADING_MEMBERS


def test_with_no_time_one_member_is_fitted_on_a_sample():
    (only,) = Machine(200_000).plan(0.01).members
    assert only.spec.max_rows == 1000


def test_a_failed_member_is_dropped_and_only_the_failure_of_all_is_fatal():
    planner = Machine(failing=["lightgbm"]).plan(60, "fast")
    assert [each.spec.name for each in planner.members] == ["smooth_network", "linear"]
    (warning,) = planner.warnings
    assert warning.message.startswith("boosted_trees broke. It was left out")
    assert all(each in warning.message for each in ("more time would not", "fit to use"))
    with pytest.raises(TrainingFailed, match=r"No base model could be fitted\. linear broke"):
        Machine(failing=["lightgbm", "averaged_network", "tuned_logistic"]).plan(60, "fast")


def test_a_learner_that_cannot_be_loaded_is_left_out_with_one_warning(monkeypatch):
    monkeypatch.setattr(lightgbm, "_why_unavailable", lambda: "no OpenMP")
    planner = (machine := Machine()).plan(60)
    assert "lightgbm" not in {spec.learner.algorithm for spec in machine.fitted}
    (warning,) = planner.warnings
    assert warning.code == "no_lightgbm"
    assert all(each in warning.message for each in ("'lightgbm'", "fit to use", "no OpenMP"))
