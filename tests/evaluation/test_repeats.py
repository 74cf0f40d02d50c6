import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from foldstack.training.learners import svm
from foldstack.training.validation import folds
from tests.support.samples import (
    fit,
    labelled,
    member,
    mixed,
    probabilities,
    restack,
    train,
    warned,
)

MEMORISERS = {"members": [member("extra_trees", n_estimators=30), member("knn"), member("svm")]}


def noise(count=500, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 6)).round(2), columns=list("abcdef"))
    return frame.assign(y=np.where(random.random(count) < 0.15, "yes", "no"))


def oversampled(frame):
    rare, common = frame[frame.y == "yes"], frame[frame.y == "no"]
    return pd.concat([frame, rare.sample(len(common) - len(rare), replace=True, random_state=0)])


def lookup(count, levels, seed, noisy=True):
    """Each combination of categories has a probability of its own, which only its rows teach."""
    random = np.random.default_rng(seed)
    codes = random.integers(levels, size=(count, len(levels)))
    chances = np.random.default_rng(0).beta(0.5, 0.5, levels)[tuple(codes.T)]
    frame = "v" + pd.DataFrame(codes).astype(str).add_prefix("c")
    return frame.assign(y=np.where(chances > (random.random(count) if noisy else 0.5), "yes", "no"))


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (oversampled(noise()), {"recipe": MEMORISERS}),
        (oversampled(noise()), {"recipe": {"preset": "fast"}}),
        (pd.concat([noise()] * 3), {"recipe": MEMORISERS | {"scheme": "holdout"}}),
        (
            oversampled(noise()).assign(g=lambda f: np.arange(len(f)) // 2),
            {"recipe": MEMORISERS, "group_column": "g"},
        ),
    ],
    ids=["oversampled", "fast", "tripled", "across groups"],
)
def test_repeated_noise_scores_as_noise_and_the_copies_are_counted(frame, options):
    model = train(frame, **options)
    assert model.leaderboard.roc_auc.max() < 0.62
    assert warned(model)["repeated_rows"].count == len(frame) - 500
    assert "possible_leak" not in warned(model)


def test_copies_stay_together_in_inner_folds_too(monkeypatch):
    parted = []

    def spying(rows, *arguments, **options):
        made = folds.k_folds(rows, *arguments, **options)
        parted.extend(
            set(map(bytes, rows.matrix[a])) & set(map(bytes, rows.matrix[b])) for a, b in made
        )
        return made

    monkeypatch.setattr(svm, "k_folds", spying)
    fit(labelled(oversampled(noise(150)))[1], members=[member("svm")], folds=2)
    assert parted
    assert not any(parted)


def test_a_table_with_many_repeats_keeps_its_promise_on_new_rows():
    new = mixed(3000, seed=1)
    model = train(mixed(400).sample(2000, replace=True, random_state=0), recipe={"preset": "fast"})
    on_new_rows = log_loss(new.y, probabilities(model.predict(new)))
    assert model.leaderboard.log_loss["model:1"] == pytest.approx(on_new_rows, rel=0.25)


@pytest.mark.parametrize("noisy", [True, False])
def test_natural_repeats_lose_no_accuracy_and_their_scores_stay_true(noisy):
    old, new = (lookup(2500, (4, 5, 6), seed, noisy) for seed in (1, 2))
    model = train(
        old, recipe={"members": [member("lightgbm", early_stopping=True, n_estimators=300)]}
    )
    by_cell = old.groupby(["c0", "c1", "c2"]).y.agg(lambda labels: labels.mode()[0])
    best = (new.join(by_cell.rename("usual"), on=["c0", "c1", "c2"]).usual == new.y).mean()
    accuracy = (model.predict(new).label == new.y).mean()
    assert accuracy > best - 0.02
    assert model.leaderboard.accuracy["model:1"] == pytest.approx(accuracy, abs=0.03)
    assert "repeated_rows" not in warned(model) | warned(model.evaluate(new))


def places(count):
    city = np.random.default_rng(0).integers(150, size=count)
    frame = "v" + pd.DataFrame({"city": city, "state": city // 5, "land": city // 30}).astype(str)
    return frame.assign(y=np.where(city % 3 == 0, "yes", "no"))


@pytest.mark.parametrize(
    ("frame", "are_copies"),
    [
        (lookup(200, (4, 5, 6), 1), False),
        (lookup(1000, (2,) * 10, 1, noisy=False), False),
        (lookup(3000, (20, 20, 10), 1), False),
        (lookup(500, (30,), 1), False),
        (places(3000), False),
        (pd.concat([noise(), noise()[:1].sample(200, replace=True)]), False),
        (pd.concat([noise(), noise()[:25]]), True),
        (pd.concat([lookup(80, (3, 4, 4), 1)] * 3), True),
        (pd.concat([mixed(300)[["a", "y"]]] * 3), True),
        (oversampled(lookup(500, (5, 6, 7), 1).assign(y=noise().y)), True),
        (pd.concat([lookup(500, (20, 20, 10), 1)] * 2), True),
    ],
)
def test_copies_are_told_from_rows_that_are_alike_by_chance(frame, are_copies):
    assert (labelled(frame)[1].groups is not None) == are_copies


def test_copies_do_not_narrow_an_evaluations_intervals():
    model, new = train(mixed(200)), mixed(300, seed=1)
    once, often = (
        model.evaluate(each).entries[0].intervals["log_loss"]
        for each in (new, pd.concat([new] * 9))
    )
    assert often.high - often.low == pytest.approx(once.high - once.low, rel=0.2)


def test_a_parent_whose_folds_parted_copies_is_fitted_again():
    parent = train(oversampled(noise(200)), recipe=MEMORISERS)
    parent._trained.predictor.spec.groups_copies = False  # As format 1 has it.
    for outputs in parent._trained.out_of_fold.members.values():
        outputs[:] = np.eye(2)[parent._trained.out_of_fold.targets]
    assert restack(parent, recipe={"passthrough": True}).leaderboard.roc_auc.max() < 0.7
