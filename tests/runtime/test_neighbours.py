import numpy as np
import pytest
from scipy.spatial.distance import cdist

from foldstack.runtime.neighbours import NeighbourMean

random = np.random.default_rng(0)
PLAIN = random.normal(size=(900, 12))
TABLES = {
    "plain": PLAIN,
    "full of ties": (PLAIN > 1).astype(float),
    "far from the origin": 1e6 + PLAIN,
    "closer than single precision tells": 1 + 1e-9 * PLAIN,
    "huge": 1e28 * PLAIN,
    "tiny": 1e-25 * PLAIN,
    "with wild rows": PLAIN * np.where(random.random((900, 1)) < 0.02, 1e29, 1),
    "with one wild query": np.vstack([PLAIN[:1] * 1e25, PLAIN[1:]]),
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(("count", "stored"), [(1, 800), (7, 800), (300, 800), (3, 3)])
def test_the_shortlist_loses_no_neighbour(name, count, stored):
    rows, references = TABLES[name][:100], TABLES[name][100 : 100 + stored]
    amounts = np.random.default_rng(1).normal(size=stored)
    search = NeighbourMean(np.ascontiguousarray(references.T), amounts, count, False)
    nearest = cdist(rows, references, "sqeuclidean").argsort(axis=1, kind="stable")[:, :count]
    expected = amounts[nearest].mean(axis=1)
    np.testing.assert_allclose(search(rows)[:, 0], expected)
    np.testing.assert_allclose(search(rows[:1])[:, 0], expected[:1])
