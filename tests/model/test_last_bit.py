"""The last bit of an encoded number, which may depend on the processor, decides no answer."""

import numpy as np
import pandas as pd
import pytest

from foldstack.arrays import Encoded
from foldstack.data.columns import KINDS
from foldstack.runtime.rounding import Rounding
from tests.fixtures.make import WITH_EDGES, notes
from tests.support.samples import as_rows, kinds, member, train

ROWS = 500
WITH_THRESHOLDS = {
    "members": [
        member("symmetric_boosting", n_estimators=20) | {"preprocessing": "grouped"},
        member("random_forest", n_estimators=5),
        member("knn"),
    ],
    "folds": 2,
}


def every_kind(seed):
    """The target jumps with each column, so that edges and look-up tables earn their place."""
    random, frame = np.random.default_rng(seed), notes(ROWS, seed)
    hours, minutes = random.integers(0, 24 * 60, ROWS), random.integers(1, 40, ROWS)
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(hours // 6 * 6, "h")
    frame["took"] = [f"{each} min" for each in minutes]
    frame["colour"] = random.choice(["red", "green", "blue"], ROWS)
    frame["travel"] = [";".join(random.choice([*"abcde"], 1 + n % 3, False)) for n in range(ROWS)]
    frame["pair"] = [f"{n % 7}/{n % 11}.1" for n in range(ROWS)]
    frame["sum"] = random.integers(0, 9, ROWS) * 0.1 + random.integers(0, 9, ROWS) * 0.1
    frame["y"] += minutes % 2 + frame.day.dt.day_of_week % 2 + (frame["sum"] * 10).round() % 2
    return frame.assign(y=frame.y + (frame.colour == "red") + frame.travel.str.contains("a"))


@pytest.mark.parametrize(
    ("options", "as_classes"),
    [
        ({"recipe": {"preset": "auto"}, "time_limit": 8}, False),
        ({"recipe": {"preset": "fast"}, "time_limit": 4}, True),
        ({"recipe": WITH_EDGES}, False),
        ({"recipe": WITH_THRESHOLDS}, True),
    ],
)
def test_no_answer_moves_with_the_last_bit_of_a_training_value(options, as_classes):
    frame = every_kind(seed=0)
    frame["y"] = frame.y > frame.y.median() if as_classes else frame.y
    task = "classification" if as_classes else "regression"
    model = train(
        frame,
        task=task,
        column_kinds={"note": "text", "travel": "list", "took": "duration", "pair": "vector"},
        **options,
    )
    assert set(kinds(model).values()) == set(KINDS), kinds(model)
    predictor = model._trained.predictor
    (matrix, texts), _ = predictor.encoder.encode(as_rows(frame.astype({"day": str})), True)
    expected = predictor.score(Encoded(matrix, texts)).outputs
    random = np.random.default_rng(0)
    for towards in (-np.inf, np.inf, *random.choice([-np.inf, np.inf], (3, *matrix.shape))):
        moved = predictor.score(Encoded(np.nextafter(matrix, towards), texts)).outputs
        assert np.abs(moved - expected).max() <= 1e-6 * frame.y.std()


def test_rounding_keeps_whole_numbers_and_eleven_digits():
    random = np.random.default_rng(0)
    whole = random.integers(-(2**53), 2**53, 999) // 10 ** random.integers(0, 16, 999) * 1.0
    fractions = random.normal(size=999) * 10.0 ** random.integers(-30, 30, 999)
    rounded = Rounding(["number", "number"])(np.column_stack([whole, fractions]))
    np.testing.assert_array_equal(rounded[:, 0], whole)
    np.testing.assert_allclose(rounded[:, 1], fractions, rtol=1e-11)
