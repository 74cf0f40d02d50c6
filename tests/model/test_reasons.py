import re

import numpy as np
import pandas as pd
import pytest

import foldstack
from foldstack.errors import InvalidInput, TooLarge
from tests.support.samples import loans, member, reviews, train, words

LINEAR = {"members": [member("tuned_logistic")], "folds": 3}


def test_reasons_speak_for_the_answer_with_the_rows_values_locally_and_served(server, monkeypatch):
    ways = {"income": "decreasing", "debt_ratio": "increasing", "late_payments": "increasing"}
    model = train(loans(800), "defaulted", recipe=LINEAR, monotone=ways, protected=["sex"])
    new = loans(30, seed=1)
    new.loc[0, ["income", "debt_ratio"]] = 9000, 0.91234567891
    answers, shares = model.predict(new, reasons=2), model.explain(new)
    assert {answers.reason_1_text[0], answers.reason_2_text[0]} == {
        "Income is 9000, which is lower than usual.",
        "Debt ratio is 0.9123, which is higher than usual.",
    }
    support = shares.mul(np.where(answers.label == "yes", 1, -1), axis=0)
    assert (
        answers.reason_1.tolist()
        == support.idxmax(axis=1).where(support.max(axis=1) > 0, "").tolist()
    )
    for at, row in answers[answers.reason_2 != ""].iterrows():
        assert row.reason_2_value == str(new.loc[at, row.reason_2]).removesuffix(".0")
        if row.reason_2 in ways:  # No letter gives a high income as the reason for a refusal.
            is_risk = (row.label == "yes") == (ways[row.reason_2] == "increasing")
            assert ("lower" if is_risk else "higher") not in row.reason_2_text

    client = foldstack.Client(server.url)
    served = client.push(model, "reasoned").id
    pd.testing.assert_frame_equal(client.predict(served, new, reasons=2), answers)
    pd.testing.assert_frame_equal(model.predict(new[:0], reasons=2), answers[:0])
    with pytest.raises(InvalidInput, match="reasons"):
        model.predict(new, reasons=-1)
    monkeypatch.setenv("FOLDSTACK_MAX_EXPLAINED_CELLS", "30")
    with pytest.raises(TooLarge, match="MAX_EXPLAINED_CELLS"):
        model.predict(new, reasons=1)


def test_a_text_gives_the_words_that_counted():
    model, vocabulary = train(reviews(600), recipe=LINEAR), words(np.random.default_rng(0), 300)
    answers = model.predict(reviews(25, seed=1), reasons=1).query("reason_1 == 'review'")
    telling = {"c0": vocabulary[:5], "c1": vocabulary[5:10]}
    firsts = answers.reason_1_value.str.split(", ").str[0]
    hits = [word in telling[label] for word, label in zip(firsts, answers.label, strict=True)]
    assert len(hits) > 15 and np.mean(hits) > 0.9
    assert re.fullmatch(f"Review contains .*“{firsts.iloc[0]}”.*", answers.reason_1_text.iloc[0])
