"""What training claims holds on later rows and new groups, with no option set."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, recall_score, roc_auc_score, root_mean_squared_error

import foldstack
from tests.support.samples import QUICK, as_rows, mixed, restack, train, warned
from tests.support.structured import str_of, structured

FAST = {"recipe": {"preset": "fast"}}


def expected(model, metric=None):
    return {each.rows: each.metrics[metric or model.info.metric] for each in model.info.expected}


def rmse_and_coverage(model, frame, target="y"):
    answers, truth = model.predict(frame), frame[target]
    return root_mean_squared_error(truth, answers.value), truth.between(
        answers.low, answers.high
    ).mean()


def customers(first, name, seed):
    random = np.random.default_rng(seed)
    number = random.integers(1000, size=5000)
    columns = {"noise": random.normal(size=5000), "y": (random.random(1000) < 0.3)[number]}
    return pd.DataFrame({name: first + number, **columns})


@pytest.fixture(scope="module", params=["customer_id", "c7"])
def keyed(request):
    frame = customers(0, request.param, 0)
    return train(frame, **FAST), frame, request.param


def test_a_label_for_each_customer_says_nothing_of_new_ones(keyed):
    model, frame, key = keyed
    claims = expected(model, "roc_auc")
    assert list(claims) == ["new_groups", "known_groups"]
    assert claims["new_groups"].value == pytest.approx(0.5, abs=0.05)
    assert (
        claims["new_groups"].value
        == model.leaderboard.roc_auc[model.leaderboard.kind == "stack"].item()
    )
    new = model.predict(customers(1000, key, 1))
    assert new.probability_true.between(0.2, 0.4).mean() > 0.99
    assert roc_auc_score(frame.y, model.predict(frame.assign(noise=0)).probability_true) > 0.99
    assert model.report.summary.startswith("model:1 does not")
    assert not {"integer_codes", "possible_leak"} & warned(model).keys()


def test_a_keyed_model_is_saved_explained_and_restacked_whole(keyed, tmp_path):
    model, frame, key = keyed
    rows = pd.concat([frame[:3], customers(1000, key, 1)[:3]], ignore_index=True)
    answers = model.predict(rows, strict=True)
    model.save(tmp_path / "model.foldstack")
    again = train(frame, recipe=model.info.recipe)
    for other in (foldstack.load(tmp_path / "model.foldstack"), restack(model), again):
        np.testing.assert_allclose(
            other.predict(rows).probability_true, answers.probability_true, atol=1e-9
        )
    reasons = model.explain(rows)
    np.testing.assert_allclose(
        reasons.attrs["base"][True] + reasons.sum(axis=1), answers.probability_true, atol=1e-9
    )
    assert (reasons[key].abs() > 0.1).tolist() == [True] * 3 + [False] * 3
    with pytest.warns(UserWarning, match="lacks the column"):
        without = model.predict(rows[3:].drop(columns=key))
    np.testing.assert_allclose(without.probability_true, answers.probability_true[3:])


@pytest.mark.parametrize("sort", ["entities", "seasons", "both"])
@pytest.mark.slow
def test_the_claims_and_the_intervals_hold(sort):
    made = structured(sort, 0, 2000, "regression")
    model = train(made.train, **FAST)
    for rows, frame in made.to_come.items():
        real, coverage = rmse_and_coverage(model, frame)
        assert expected(model)[rows].low < real < expected(model)[rows].high
        assert coverage > 0.85


@pytest.mark.parametrize(("slope", "spell"), [(0.3, str_of), (0.3, np.asarray), (-0.1, str_of)])
@pytest.mark.slow
def test_a_trend_is_scored_forward_and_followed(slope, spell):
    random, day = np.random.default_rng(0), np.arange(730)
    frame = pd.DataFrame({"day": spell(day), "promo": (random.random(730) < 0.2) * 1})
    frame["y"] = 100 + slope * day + 15 * frame.promo + random.normal(0, 4, 730)
    model = train(frame[:600], **FAST)
    real, coverage = rmse_and_coverage(model, frame[600:])
    assert (model.info.validation.time_column, model.info.expected[0].rows) == ("day", "later")
    assert real < 4.8
    assert expected(model)["later"].value == pytest.approx(real, rel=0.2)
    assert coverage > 0.85
    far = model.predict(pd.DataFrame({"day": spell(np.array([620, 3000])), "promo": 0}))
    assert np.diff(far.high - far.low) > 10


@pytest.mark.parametrize("form", ["%Y%m", "%Y%m%d", "%s"])
@pytest.mark.slow
def test_a_clock_of_plain_numbers_is_read_as_its_dates(form):
    random, months = (
        np.random.default_rng(0),
        pd.date_range("2021", periods=40, freq="MS").repeat(20),
    )
    values = (months - months[0]).days / 30 + 5 * (months.month == 12) + random.normal(size=800)
    written = months.astype("datetime64[s]").astype(int) if form == "%s" else months.strftime(form)
    dated, stamped = (pd.DataFrame({"date": e, "y": values}) for e in (months, written.astype(int)))
    ours, theirs = train(stamped[:640], **FAST), train(dated[:640], **FAST)
    np.testing.assert_allclose(ours.predict(stamped).value, theirs.predict(dated).value)
    assert rmse_and_coverage(ours, stamped[640:])[0] < 1.6
    assert rmse_and_coverage(restack(ours, stamped[640:]), stamped)[0] < 1.3


def test_the_latest_level_is_learnt_and_is_a_rival_with_no_skill():
    random, day = np.random.default_rng(0), np.arange(1200)
    frame = pd.DataFrame({"day": str_of(day), "x": random.normal(size=1200)})
    frame["y"] = random.normal(size=1200) + 6 * (day > 300) - 9 * (day > 820)
    model = train(frame[:1000], **FAST)
    assert model.predict(frame[1000:]).value.mean() == pytest.approx(-3, abs=1.5)
    real = {each.name: each.metrics["rmse"] for each in model.evaluate(frame[1000:]).entries}
    for name, first in (("no_skill", 0), ("recent_average", 900)):
        guess = np.full(200, frame.y[first:1000].mean())
        assert real[name] == pytest.approx(root_mean_squared_error(frame.y[1000:], guess))
    assert not model.report.summary.startswith("model:1 beats")


def test_the_summary_says_what_matters_in_order():
    frame = mixed(400).assign(refund=lambda frame: (frame.y == "c1") * 9, stamp="same")
    model = train(frame)
    parts = [
        "beats the no-skill baseline by",
        "Expect its",
        "leans most on 'refund'",
        "known at the time",
    ]
    places = [model.report.summary.index(each) for each in [*parts, "first warning", "on log loss"]]
    assert places == sorted(places)
    assert [each.code for each in model.info.warnings] == ["possible_leak", "ignored_column"]
    (no_skill,) = (each for each in model.info.leaderboard if each.kind == "no_skill")
    shares = np.tile(frame.y.value_counts(normalize=True).sort_index(), (400, 1))
    assert no_skill.metrics["log_loss"] == pytest.approx(log_loss(frame.y, shares))
    noise = train(mixed(400).assign(y=mixed(400, seed=1).y))
    assert noise.report.summary.startswith("model:1 does not")


def seasonal(first, count, seed):
    random, day = np.random.default_rng(seed), first + np.arange(count) // 20
    x, level = random.normal(size=count), np.random.default_rng(0).normal(0, 0.8, 99)[day // 20]
    columns = {"day": str_of(day), "x": x + level, "y": random.random(count) < expit(1.5 * x - 1)}
    return pd.DataFrame(columns)


@pytest.mark.slow
def test_a_threshold_allows_for_the_spread_between_periods():
    model = train(seasonal(0, 6000, 0), decision={"min_recall": 0.8}, **FAST)
    varies = warned(model)["decision_varies"].message
    assert all(each in varies for each in ("the recall ranged from", "across time periods"))
    assert "chosen for a recall of at least 0.8" in model.report.to_html()
    later = [seasonal(first, 1200, first) for first in range(300, 900, 60)]
    assert np.mean([recall_score(e.y, model.predict(e).label) >= 0.78 for e in later]) >= 0.8
    capped = restack(model, decision={"top_share": 0.2})
    shares = [capped.predict(each).label.mean() for each in later]
    assert 0.1 < np.mean(shares) < 0.18


@pytest.mark.parametrize("levels", [(3, 4), (2, 3)])
def test_the_table_of_thresholds_has_only_cuts_that_the_served_model_makes(levels):
    random = np.random.default_rng(1)
    a, b = (random.integers(each, size=20_500) for each in levels)
    odds = random.normal(size=4)[a] + random.normal(size=4)[b] - 1
    frame = pd.DataFrame({"a": np.array([*"pqrs"])[a], "b": np.array([*"wxyz"])[b]})
    frame["y"] = random.random(len(a)) < expit(odds)
    model = train(frame[:500], decision={"min_recall": 0.8}, **FAST)
    assert recall_score(frame.y[500:], model.predict(frame[500:]).label) > 0.77
    served = model.predict(frame[:500]).probability_true
    for line in model.report.entries[0].threshold_table:
        assert (served > line.threshold).mean() == pytest.approx(line.share)


def test_imported_versions_cannot_be_checked_against_their_training_rows(server):
    for members in (QUICK["members"][:1], QUICK["members"][1:]):
        own = server.train(mixed(200), name="exported", recipe={"members": members})
        server.import_model(server.export_model(own["id"]), name="unchecked")
    both = server.evaluate(mixed(200), "unchecked:1", "unchecked:2")
    assert "cannot check whether" in both["summary"].split(". ")[0]
    assert server.evaluate(mixed(200), "unchecked")["warnings"][0]["code"] == "unchecked_rows"


def test_new_rows_are_learnt_in_full(server):
    old, new = mixed(200), mixed(200, seed=1).assign(colour="violet", y="c2")
    parent = server.train(old, name="growing", recipe=QUICK)
    grown = server.restack(parent["id"], rows=as_rows(new))
    assert server.predict(grown["id"], as_rows(new[:1]))["predictions"][0]["label"] == "c2"
    assert any("and 200 new ones" in each["message"] for each in grown["warnings"])
    local, more = train(old), mixed(200, seed=2)
    ours, afresh = restack(local, more), train(pd.concat([old, more]))
    np.testing.assert_allclose(ours.predict(old).probability_c1, afresh.predict(old).probability_c1)
    assert "Only the combiner" in warned(restack(local, more, refit=False))["new_rows"].message


def test_later_times_and_new_groups_are_no_drift(server):
    made = structured("both", 0, 1500, "regression")
    model = server.train(made.train, name="structured", recipe={"preset": "fast"})
    assert [each["rows"] for each in model["expected"]] == ["new_groups", "later", "known_groups"]
    server.predict(model["id"], as_rows(made.to_come["new_groups"]))
    found = server.get("/models/structured/monitoring").json()
    assert found["row_count"] == len(made.to_come["new_groups"])
    assert not {made.key, made.clock} & {c["name"] for c in found["columns"] if c["drifted"]}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["parkinsons", "valencia-air", "flights"])
def test_the_claims_hold_on_public_tables(data_dir, name):
    folder = data_dir / "structured"
    (entry,) = (e for e in json.loads((folder / "manifest.json").read_text()) if e["name"] == name)
    frame, target = pd.read_csv(folder / entry["file"]), entry["target"]
    is_test = frame.pop("split") == "test"
    decision = {"min_recall": 0.8} if name == "flights" else None
    model = train(frame[~is_test], target, time_limit=10, decision=decision, recipe={})
    claim, real = model.info.expected[0].metrics, model.evaluate(frame[is_test]).entries[0].metrics
    assert claim[model.info.metric].low < real[model.info.metric] < claim[model.info.metric].high
    assert real["recall"] > 0.75 if decision else real["coverage"] > 0.8
