import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from tests.support.oracles import SEED, prepared
from tests.support.samples import as_rows, member, mixed


def twins():
    """Each of our members beside the pipeline that it should equal."""
    seeded = {"random_state": SEED}
    forest, network = {"n_estimators": 15}, {"hidden_layer_sizes": [8], "max_iter": 30}
    return [
        (member("logistic_regression"), prepared(LogisticRegression())),
        (member("svm", C=2), prepared(CalibratedClassifierCV(SVC(C=2), ensemble=False))),
        (member("knn"), prepared(KNeighborsClassifier())),
        (member("mlp", **network), prepared(MLPClassifier(**network, **seeded))),
        (member("random_forest", **forest), prepared(RandomForestClassifier(**forest, **seeded))),
        (member("extra_trees", **forest), prepared(ExtraTreesClassifier(**forest, **seeded))),
        (member("decision_tree"), prepared(DecisionTreeClassifier(**seeded))),
        (member("adaboost", **forest), prepared(AdaBoostClassifier(**forest, **seeded))),
        (member("naive_bayes"), prepared(MultinomialNB(), MinMaxScaler(clip=True))),
        (
            member("naive_bayes", "gaussian", distribution="gaussian")
            | {"preprocessing": "standard"},
            prepared(GaussianNB()),
        ),
        (
            member("lightgbm", **forest) | {"preprocessing": "standard"},
            prepared(LGBMClassifier(**forest, **seeded, verbosity=-1, n_jobs=1)),
        ),
    ]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("classes", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_the_served_stack_equals_a_stacking_classifier(server, classes):
    train, test = mixed(300, classes), mixed(120, classes, seed=1)
    test.loc[:5, "town"] = "never seen"
    ours, theirs = zip(*twins(), strict=True)
    model = server.train(train, name="oracle", seed=SEED, recipe={"members": ours})
    oracle = StackingClassifier(
        [(f"m{at}", pipeline) for at, pipeline in enumerate(theirs)],
        LogisticRegression(),
        cv=StratifiedKFold(5, shuffle=True, random_state=SEED),
    ).fit(train.drop(columns="y"), train.y)

    answers = server.predict(model["id"], as_rows(test), include_members=True)["predictions"]
    for name, pipeline in zip(answers[0]["members"], oracle.estimators_, strict=True):
        served = pd.DataFrame(answer["members"][name] for answer in answers)
        np.testing.assert_allclose(served, pipeline.predict_proba(test), atol=1e-6, err_msg=name)
    served = pd.DataFrame(answer["probabilities"] for answer in answers)
    np.testing.assert_allclose(served, oracle.predict_proba(test), atol=1e-6)
    assert [answer["label"] for answer in answers] == list(oracle.predict(test))
