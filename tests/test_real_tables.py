import pytest

from benchmarks.tables import load_tables


@pytest.mark.parametrize(
    ("table", "preset", "accuracy"),
    [
        pytest.param("pcos", "nair2022", 0.85, marks=pytest.mark.slow),
        ("pcos", "fast", 0.85),
        pytest.param("adult", "fast", 0.865, marks=pytest.mark.slow),
    ],
)
def test_presets_are_accurate_on_public_tables(server, data_dir, table, preset, accuracy):
    (table,) = load_tables(data_dir, [table])
    train, test = table.split(test_size=0.2)
    model = server.train(train, table.target, name=table.name, recipe={"preset": preset})
    assert server.evaluate(test, model["id"])["entries"][0]["metrics"]["accuracy"] >= accuracy


@pytest.mark.slow
def test_chen2017_is_near_perfect_on_mushroom_by_the_papers_protocol(server, data_dir):
    (table,) = load_tables(data_dir, ["mushroom"])
    folded = table.split(test_size=0.2)[0].sample(frac=1, random_state=0)
    candidates = [{"name": "chen", "recipe": {"preset": "chen2017"}}]
    report = server.compare(folded, table.target, candidates=candidates, baselines=[])
    assert report["entries"][0]["metrics"]["accuracy"] >= 0.999
