"""Learning from text: against scikit-learn, inside the folds, and served from plain arrays."""

import re

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

from foldstack.data.columns.encoder import Encoder
from foldstack.runtime.stack import Stack
from foldstack.schemas.models import LONGEST_TEXT
from foldstack.training.learners import LEARNERS
from foldstack.training.preprocessing import fit_preprocessing, text_scores
from foldstack.training.preprocessing.text_scores import telling_texts
from tests.support.samples import QUICK, as_rows, fit, labelled, member, reviews, train, warned
from tests.support.server import codes

CHINESE = [chr(0x4E00 + n) for n in range(300)]


def test_the_terms_are_weighed_as_scikit_learn_weighs_them():
    def words_and_pairs(text):
        found = text.split()
        return found + [f"{a} {b}" for a, b in zip(["^", *found], found, strict=False)]

    def runs(text):
        return re.findall("(?=(...))", f" {text} ") + re.findall("(?=(....))", f" {text} ")

    frame = reviews(150)
    _, rows = labelled(frame)
    (text,) = telling_texts(rows, 0)
    ours = text.vocabulary.tf_idf(rows.matrix[:, text.column], rows.texts)
    theirs = [
        TfidfVectorizer(analyzer=cut, min_df=3, sublinear_tf=True).fit_transform(frame.review)
        for cut in (words_and_pairs, runs)
    ]
    # The terms stand in another order, and a few of them share a hash.
    likeness = sum((each @ each.T).toarray() for each in theirs) / 2
    assert np.quantile(np.abs(ours @ ours.T - likeness), 0.9) < 1e-3


def test_the_scores_are_a_ridge_regression():
    _, rows = labelled(reviews(300, classes=3))
    (text,) = telling_texts(rows, 0)
    terms = text.vocabulary.tf_idf(rows.matrix[:, text.column], rows.texts)
    signals = np.eye(3)[rows.targets]
    signals = (signals - signals.mean(axis=0)) / signals.std(axis=0)
    expected = Ridge(fit_intercept=False).fit(terms.toarray(), signals).predict(terms)
    np.testing.assert_allclose(terms @ text.weights, expected, atol=0.02)


@pytest.mark.parametrize("options", [{}, {"vocabulary": CHINESE, "space": ""}, {"classes": 4}])
def test_each_way_of_reading_a_text_learns_and_its_folds_are_honest(options):
    roles, rows = labelled(reviews(500, **options))
    new = reviews(1000, seed=1, **options)
    members = [member(name) for name in ("logistic_regression", "tuned_logistic", "lightgbm")]
    fitted = fit(rows, members=members, folds=3)
    scores = Stack(fitted.graphs).score(Encoder(roles.columns).encode(as_rows(new), False)[0])
    for out_of_fold, outputs in zip(fitted.member_outputs.values(), scores.members, strict=True):
        accuracy = (np.array(roles.task.classes)[outputs.argmax(axis=1)] == new.y).mean()
        assert accuracy > 0.8
        assert (out_of_fold.argmax(axis=1) == rows.targets).mean() < accuracy + 0.04


def test_linear_members_get_the_terms_and_others_a_few_numbers():
    _, rows = labelled(reviews(300))
    takers = {name for name, learner in LEARNERS.items() if learner.takes_sparse}
    assert takers == {"logistic_regression", "tuned_logistic", "ridge"}
    assert fit_preprocessing("standard", rows, 0, sparse=True)[1].shape[1] > 1000
    assert fit_preprocessing("standard", rows, 0)[1].shape[1] == 3


def test_random_words_change_no_answer():
    frame = reviews(400).drop(columns="review")
    with_noise, without = (fit(labelled(f)[1], **QUICK) for f in (frame, frame[["x", "y"]]))
    np.testing.assert_allclose(with_noise.outputs, without.outputs)
    assert fit(labelled(frame[["noise", "y"]])[1], **QUICK).outputs.std() < 0.1


@pytest.mark.parametrize("preset", ["auto", "fast"])
def test_a_table_with_nothing_but_random_words_gives_the_mean(preset):
    frame = reviews(240)[["noise"]].assign(y=np.random.default_rng(0).normal(5, 1, 240))
    model = train(frame, recipe={"preset": preset}, time_limit=2)
    np.testing.assert_allclose(model.predict(frame).value, frame.y.mean(), atol=0.1)


def test_copies_do_not_make_random_words_tell():
    frame = reviews(200).drop(columns="review")
    assert telling_texts(labelled(frame.loc[frame.index.repeat(4)])[1], 0) == []


def test_rows_beyond_the_sample_are_scored_too(monkeypatch):
    monkeypatch.setattr(text_scores, "MOST_BYTES", 30_000)
    _, rows = labelled(reviews(1500))
    (text,) = telling_texts(rows, 0)
    assert ((text.in_training[:, 0] > 0) == rows.targets).mean() > 0.85


def test_text_reaches_the_upper_layers_with_weights_and_in_time_order():
    frame = reviews(400).assign(weight=[1, 3] * 200, day=range(400))
    recipe = {"members": [member("naive_bayes")], "passthrough": True}
    model = train(frame, recipe=recipe, weight_column="weight", time_column="day")
    assert model.leaderboard.accuracy.max() > 0.85


def test_auto_serves_a_text_and_reads_only_the_beginning_of_a_long_one(server):
    frame = reviews(300)
    model = server.train(frame, name="reviews", recipe={"preset": "fast"})
    assert model["recipe"]["final_fit"] == "refit"
    assert not set(model["example_row"].values()) & set(frame.review)
    long = " ".join([frame.review[0]] * LONGEST_TEXT)
    rows = [{"review": text, "noise": "", "x": 0} for text in (long, long + " more", "\ud7ff\0")]
    reply = server.predict("reviews", rows)
    assert codes(reply) == {"long_text"}
    assert reply["predictions"][0] == reply["predictions"][1]
    assert "long_text" in warned(train(frame.assign(review=[long, *frame.review[1:]])))
