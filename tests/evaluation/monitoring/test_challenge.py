"""Run this file with a number of runs to print the rates of false winners."""

import sys

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

from foldstack.evaluation.monitoring.challenge import compare, confidence_sequence, why_too_early
from foldstack.model.predictor import Predictor
from tests.support.samples import amounts, member, rare, train

LOOKS = 100


def log_loss(chances, outcomes):
    return -np.log(np.where(outcomes, chances, 1 - chances))


def noisy_classes(random, cases, base=0.0):
    """Each model misjudges each case in a way of its own, and a case's outcomes are alike."""
    scores, first, second = random.normal(size=(3, cases.max() + 1))[:, cases]
    luck = random.logistic(size=cases.max() + 1)[cases]
    luck = np.where(random.random(len(cases)) < 0.7, luck, random.logistic(size=len(cases)))
    outcomes = base + scores + luck > 0
    losses = [log_loss(expit(base + scores + own / 2), outcomes) for own in (first, second)]
    return losses[0] - losses[1], outcomes


def low_and_high(random, cases):
    """One model gains a little on each negative, and loses it all on the 2% of positives."""
    outcomes = random.random(len(cases)) < 0.02
    return outcomes - 0.02, outcomes


def long_tail(random, cases):
    """One model is as much too low as the other is too high, and the errors are skewed."""
    errors = random.lognormal(0, 1.5, len(cases)) - np.exp(1.5**2 / 2)
    return (errors - 1) ** 2 - (errors + 1) ** 2, errors


def heavy_tails(random, cases):
    errors, (first, second) = (
        random.standard_t(2.2, len(cases)),
        random.normal(size=(2, len(cases))),
    )
    return (errors - first) ** 2 - (errors - second) ** 2, errors


EQUALS = {
    "balanced": (noisy_classes, 100, None),
    "rare positives": (lambda *given: noisy_classes(*given, base=-4.4), 100, None),
    "low and high": (low_and_high, 100, None),
    "tiny batches": (low_and_high, 10, None),
    "long tail": (long_tail, 100, None),
    "long tail in tiny batches": (long_tail, 5, None),
    "heavy tails": (heavy_tails, 50, None),
    "recurring IDs": (noisy_classes, 100, 200),
    "ten IDs": (noisy_classes, 10, 10),
}


def false_winners(name, runs):
    (draw, batch, ids), random, named = EQUALS[name], np.random.default_rng(0), 0
    cases = np.arange(LOOKS * batch) % (ids or LOOKS * batch)
    for _ in range(runs):
        differences, outcomes = draw(random, cases)
        for stop in range(batch, len(cases) + 1, batch):
            found = confidence_sequence(differences[:stop], cases[:stop])
            if found.low * found.high > 0 and not why_too_early(outcomes[:stop], cases[:stop]):
                named += 1
                break
    return named / runs


@pytest.mark.parametrize("name", EQUALS)
def test_equal_models_seldom_give_a_winner_in_a_hundred_looks(name):
    assert false_winners(name, 40) <= 0.05


def fitted(frame, algorithm="logistic_regression", version=1, **options):
    model = train(frame, recipe={"members": [member(algorithm)]}, **options)
    return changed(model._trained.predictor, version=version)


def changed(predictor, **changes):
    spec = predictor.spec.model_copy(update=changes)
    return Predictor(spec, predictor.stack.graphs, predictor.canary, predictor.sample)


def outputs_of(predictor, frame):
    rows, _ = predictor.encoder.encode(frame.drop(columns="y").to_dict("records"), False)
    return predictor.score(rows).outputs


def compared(champion, challenger, frame, ids=None):
    outputs = outputs_of(champion, frame), outputs_of(challenger, frame)
    ids = list(map(str, frame.index if ids is None else ids))
    return compare(champion, challenger, outputs, list(map(str, frame.y)), ids)


def shifted(count, seed):
    frame = rare(count, 0.2, seed)
    return frame.assign(b=(frame.b + frame.c) / 2**0.5, c=(frame.b - frame.c) / 2**0.5)


@pytest.fixture(scope="module")
def pair():
    return fitted(rare(2000, 0.2)), fitted(shifted(2000, 1), version=2)


def test_a_retrained_model_wins_soon_after_a_shift(pair):
    (old, new), frame = pair, shifted(3000, 2)
    found = compared(old, new, frame)
    losses = [metrics.log_loss(frame.y, outputs_of(each, frame)) for each in pair]
    assert (found.winner, found.loss, found.labelled_count) == (new.id, "log loss", 3000)
    assert found.difference.value == pytest.approx(losses[0] - losses[1])
    assert [each["log_loss"].value for each in found.scores] == pytest.approx(losses)
    assert compared(new, old, frame).winner == new.id


def test_the_same_cases_again_are_no_more_evidence(pair):
    frame = shifted(150, 2)
    again = frame.loc[np.tile(frame.index, 40)]
    assert compared(*pair, again).winner is None
    assert compared(*pair, again, range(len(again))).winner


def test_no_winner_without_a_difference_or_without_both_outcomes(pair):
    frame = shifted(3000, 2)
    assert compared(pair[0], changed(pair[0], version=2), frame).winner is None
    positives = compared(*pair, frame[frame.y == "yes"])
    assert positives.winner is None and "not the most common one" in positives.summary
    assert compared(*pair, frame[:5].assign(y="typo")).difference is None
    assert compare(*pair, (pair[0].no_outputs, pair[1].no_outputs), [], []).labelled_count == 0


@pytest.mark.parametrize(
    ("metric", "oracle"),
    [
        ("accuracy", metrics.accuracy_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
    ],
)
def test_classes_are_matched_by_name_and_each_model_keeps_its_threshold(pair, metric, oracle):
    frame = rare(1000, 0.2, 3)
    frame.loc[frame.c > 1.5, "y"] = "maybe"
    champion = changed(pair[0], metric=metric, target=pair[0].target.with_threshold(0.2))
    models = champion, fitted(frame[:500], version=2)
    scores = [
        oracle(frame.y, each.target.fields(outputs_of(each, frame))["label"]) for each in models
    ]
    assert compared(*models, frame).difference.value == pytest.approx(scores[1] - scores[0])


def test_a_bad_threshold_loses_by_f1(pair):
    good, bad = (
        changed(pair[0], metric="f1", version=at, target=pair[0].target.with_threshold(threshold))
        for at, threshold in ((1, 0.3), (2, 0.8))
    )
    assert compared(good, bad, rare(2000, 0.2, 3)).winner == good.id


def test_an_amount_goes_by_the_champions_metric():
    frame, good = amounts(500, 1), fitted(amounts(300), "ridge")
    bad = fitted(amounts(300).assign(y=lambda own: own.y + 60), "ridge", 2)
    values = [outputs_of(each, frame)[:, 0] for each in (bad, good)]
    for metric, oracle in {
        "rmse": metrics.mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "mape": metrics.mean_absolute_percentage_error,
        "rmsle": metrics.mean_squared_log_error,
    }.items():
        found = compared(changed(bad, metric=metric), good, frame)
        expected = oracle(frame.y, values[0]) - oracle(frame.y, values[1])
        assert (found.winner, found.difference.value) == (good.id, pytest.approx(expected))


if __name__ == "__main__":
    for each in EQUALS:
        print(f"{each}: {false_winners(each, int(sys.argv[1])):.1%}")
