"""Generated features and learnt curves, on tables whose rule only they can find."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from foldstack.training.preprocessing import categories, fit_preprocessing
from foldstack.training.preprocessing.generation import generated_features
from foldstack.training.preprocessing.steps import Steps
from tests.support.samples import fit, labelled, member, probabilities, train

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
    plain, grouped = (
        fit_preprocessing(name, rows, 0, generates=name == "grouped")[1]
        for name in ("ordinal", "grouped")
    )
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


def accounts(random, rows=ROWS):
    """All twelve columns grow with a firm's size, and only three of their ratios tell."""
    columns = np.exp(random.normal(0, 0.6, (rows, 12)) + random.normal(0, 1.5, (rows, 1)))
    ratios = columns[:, [0, 2, 4]] / columns[:, [1, 3, 5]]
    labels = 2.5 * np.sin(2.5 * np.log(ratios)).sum(axis=1) + random.logistic(size=rows) > 0
    return pd.DataFrame(columns).add_prefix("x").assign(y=labels), ratios


def test_the_search_finds_the_ratios_that_make_the_target_and_little_else():
    frame, ratios = accounts(np.random.default_rng(0))
    rows = labelled(frame)[1]
    found = generated_features(rows, 0)(rows.matrix)
    agreement = np.abs(spearmanr(ratios, found).statistic[:3, 3:])
    np.testing.assert_allclose(agreement.max(axis=1), 1)
    assert found.shape[1] <= 8


def test_it_builds_on_what_it_has_found():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(1, 9, (ROWS, 6))).add_prefix("x")
    unit_price = frame.x0 / frame.x1 / frame.x2
    rows = labelled(frame.assign(y=np.log(unit_price) + random.normal(0, 0.05, ROWS)))[1]
    found = generated_features(rows, 0)(rows.matrix)
    assert np.abs(spearmanr(unit_price, found).statistic[0, 1:]).max() == pytest.approx(1)


@pytest.mark.parametrize("learner", [TREES, member("averaged_network", max_iter=15, curves=4)])
def test_any_learner_gains_from_them_and_is_explained_by_the_tables_columns(learner):
    frame, _ = accounts(np.random.default_rng(1))
    generating = learner | {"generate_features": True}
    model = train(frame[:3000], recipe={"members": [generating], "folds": 2})
    area = roc_auc_score(frame.y[3000:], probabilities(model.predict(frame[3000:]))[:, 1])
    assert area > max(0.9, area_on_new_rows(frame, learner) + 0.05)
    assert set(pd.Series(model.info.importance).nlargest(6).index) == {f"x{at}" for at in range(6)}


def test_features_that_fit_noise_do_not_reach_the_leaderboard():
    """Chosen once on all the rows, the best of thousands of features would seem to have skill."""
    areas = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        rows = labelled(pd.DataFrame(random.normal(size=(400, 30))).assign(y=np.arange(400) % 2))[1]
        stack = fit(rows, members=[TREES | {"name": "m", "preprocessing": "engineered"}], folds=3)
        areas.append(roc_auc_score(rows.targets, stack.member_outputs["m"][:, 1]))
    assert np.mean(areas) < 0.53
