"""Features of groups and learnt curves, on tables whose rule only they can find."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from foldstack.training.preprocessing import categories, fit_preprocessing
from foldstack.training.preprocessing.steps import Steps
from tests.support.samples import labelled, member, probabilities, train

ROWS = 4000
TREES = member("lightgbm", n_estimators=40, num_leaves=8)


def crossed(random):
    """Each pair of a shop and a product has its own odds, and neither tells anything alone."""
    shop, product = random.integers(0, 20, (2, ROWS))
    score = random.normal(0, 2, (20, 20))[shop, product] + random.logistic(size=ROWS)
    frame = pd.DataFrame({"shop": shop, "product": product}).map("no. {} x".format)
    return frame.assign(y=score > 0)


def dear_for_its_town(random):
    town, excess = random.integers(0, 80, ROWS), random.normal(size=ROWS)
    frame = pd.DataFrame({"town": town}).map("no. {} x".format)
    frame["price"] = random.normal(50, 10, 80)[town] + excess
    return frame.assign(y=3 * excess + random.logistic(size=ROWS) > 0)


def area_on_new_rows(frame, one):
    model = train(frame[:3000], recipe={"members": [one], "folds": 2})
    return roc_auc_score(frame.y[3000:], probabilities(model.predict(frame[3000:]))[:, 1])


@pytest.mark.parametrize("rule", [crossed, dear_for_its_town])
def test_features_of_groups_find_what_plain_trees_miss(rule):
    frame = rule(np.random.default_rng(0))
    plain, grouped = (
        area_on_new_rows(frame, TREES | {"preprocessing": name}) for name in ("ordinal", "grouped")
    )
    assert grouped > plain + 0.05


def test_labels_of_noise_get_no_features_of_groups():
    random = np.random.default_rng(0)
    _, rows = labelled(dear_for_its_town(random).assign(y=random.random(ROWS) < 0.5))
    plain, grouped = (fit_preprocessing(name, rows, 0)[1] for name in ("ordinal", "grouped"))
    np.testing.assert_array_equal(grouped, plain)


def test_a_level_of_one_training_row_is_as_rare_as_a_new_one():
    steps = Steps(np.array([[0.0], [0], [1], [np.nan]]))
    categories.frequency(steps, 0, categories.level_counts(steps, 0))
    transform, features = steps.finish()
    new, seen_once = transform(np.array([[-1.0], [1]]))[:, 0]
    np.testing.assert_allclose(features[:, 0], [seen_once, seen_once, new, new])


def test_a_network_with_curves_follows_a_wave():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((ROWS, 2)), columns=["a", "b"])
    frame["y"] = 3 * np.sin(50 * frame.a) + random.logistic(size=ROWS) > 0
    plain, curved = (
        area_on_new_rows(frame, member("averaged_network", max_iter=30, curves=count, smoothness=1))
        for count in (0, 4)
    )
    assert curved > max(0.85, plain + 0.05)
