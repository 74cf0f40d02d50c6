import numpy as np
import pytest

from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.tasks.classification.predicting import ClassTarget
from foldstack.tasks.classification.training import Classification
from foldstack.training.learners import svm
from foldstack.training.preprocessing import fit_preprocessing
from foldstack.training.validation import folds
from tests.support.samples import fit, member

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(0, 2, 300)
TASK = Classification(ClassTarget("y", ["a", "b"]))
GROUPS = np.repeat(np.arange(60), 5)
SPLITS = [lambda rows: folds.k_folds(rows, 5, 0), lambda rows: folds.holdout(rows, 0.3, 0)]


def rows_with(**extras):
    return TrainingData(RANDOM.normal(size=(300, 2)), ["number"] * 2, LABELS, TASK, **extras)


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("times", [None, GROUPS + RANDOM.normal(0, 2, 300), np.arange(300.0) % 5])
def test_a_group_is_never_on_both_sides(split, times):
    made = split(rows_with(groups=GROUPS, times=times))
    assert made
    assert all(set(GROUPS[fit]).isdisjoint(GROUPS[held]) for fit, held in made)


@pytest.mark.parametrize("split", SPLITS)
def test_time_folds_only_look_forward_even_with_ties(split):
    times = RANDOM.integers(0, 12, 300).astype(float)
    made = split(rows_with(times=times))
    assert made
    assert all(times[fit].max() < times[held].min() for fit, held in made)


def test_the_inner_folds_of_an_svm_keep_groups_whole(monkeypatch):
    shared = []

    def spying(rows, *arguments, **options):
        made = folds.k_folds(rows, *arguments, **options)
        shared.extend(set(rows.groups[fit]) & set(rows.groups[held]) for fit, held in made)
        return made

    monkeypatch.setattr(svm, "k_folds", spying)
    fit(rows_with(groups=GROUPS), members=[member("svm")])
    assert len(shared) == 30
    assert not any(shared)


def test_the_combiner_sees_only_rows_that_got_a_prediction():
    times = np.arange(300.0)
    trained = fit(rows_with(times=times), members=[member("logistic_regression")])
    predicted = ~np.isnan(trained.member_outputs["logistic_regression"][:, 0])
    assert times[predicted].min() == 90
    assert times[trained.scored].min() > 90


def test_target_means_do_not_leak_a_rows_own_label():
    codes = RANDOM.integers(0, 150, (300, 1)).astype(float)
    transform, training = fit_preprocessing(
        "robust", TrainingData(codes, ["category"], LABELS, TASK), 0
    )
    assert np.corrcoef(transform(codes)[:, -2], LABELS)[0, 1] > 0.5
    assert abs(np.corrcoef(training[:, -2], LABELS)[0, 1]) < 0.2


def test_a_sample_keeps_every_class_and_their_proportions():
    labels = np.repeat([0, 1, 2], [900, 99, 1])
    assert np.bincount(labels[sample(labels, 101, 0)]).tolist() == [90, 10, 1]
