import json
import re
from collections import Counter

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import confusion_matrix, f1_score, log_loss

from tests.support.samples import QUICK, as_rows, member, mixed
from tests.support.server import codes

TEST = mixed(300, seed=1)


def test_an_evaluation_scores_what_predict_answers(server, model):
    report = server.evaluate(TEST, "mixed")
    labels = [each["label"] for each in server.predict("mixed", as_rows(TEST))["predictions"]]
    stack = report["entries"][0]
    assert [e["kind"] for e in report["entries"]] == [
        "stack",
        "member",
        "member",
        "vote",
        "no_skill",
    ]
    assert stack["confusion_matrix"] == confusion_matrix(TEST.y, labels).tolist()
    expected = log_loss(TEST.y, server.probabilities("mixed", as_rows(TEST)))
    assert stack["metrics"]["log_loss"] == pytest.approx(expected)
    assert stack["metrics"]["f1"] == pytest.approx(f1_score(TEST.y, labels, pos_label="c1"))
    assert all(i["low"] <= stack["metrics"][m] <= i["high"] for m, i in stack["intervals"].items())
    assert set(stack["intervals"]) == set(stack["metrics"])
    assert server.get(f"/reports/{report['id']}").json() == report
    assert report["warnings"] == []


def test_the_best_member_is_the_one_that_won_out_of_fold(server, model):
    best = next(entry["id"] for entry in model["leaderboard"] if entry["kind"] == "member")
    for table in (TEST, TEST.assign(y=TEST.y[::-1].to_numpy())):
        rivals = {each["b"] for each in server.evaluate(table, "mixed")["comparisons"]}
        assert rivals == {best, "mixed:1/vote", "mixed:1/no_skill"}


def test_a_clearly_better_version_is_called_significant(server):
    server.train(mixed(600), name="duel", ignore=["a", "gappy", "town"], recipe=QUICK)
    server.train(mixed(600), name="duel", recipe=QUICK)
    report = server.evaluate(TEST, "duel:1", "duel:2")
    tests = [each for each in report["comparisons"] if each["b"] == "duel:2"]
    assert [each["significant"] for each in tests] == [True] * 3
    assert report["summary"].startswith("duel:2 beats the no-skill baseline")
    assert "duel:2 beats duel:1 on log loss" in report["summary"]


@pytest.mark.parametrize(
    ("table", "code"),
    [
        (mixed(400)[:50], "training_rows"),
        (TEST.assign(y=["new", *TEST.y[1:]]), "unseen_label"),
        (TEST[TEST.y == "c0"], "undefined_metric"),
        (TEST[:1], "undefined_metric"),
    ],
)
def test_doubtful_rows_draw_a_warning_and_still_give_a_whole_report(server, model, table, code):
    report = server.evaluate(table, "mixed")
    assert code in codes(report)
    assert (report["entries"][0]["metrics"]["roc_auc"] is None) == (code == "undefined_metric")
    json.dumps(report, allow_nan=False)
    assert server.get(f"/reports/{report['id']}/html").status_code == 200


def test_models_with_different_classes_are_compared_on_all_of_them(server, model):
    server.train(mixed(300, 3), name="three", recipe=QUICK)
    report = server.evaluate(mixed(200, 3, seed=1), "mixed", "three")
    assert (report["classes"], report["row_count"]) == (["c0", "c1", "c2"], 200)
    assert "unseen_label" in codes(report)


def test_the_page_stands_alone_and_keeps_users_text_as_text(server):
    tag = "<script>alert(1)</script>"
    frame = mixed(150, 3).replace({"c0": tag}).rename(columns={"y": tag})
    model = server.train(frame, tag, name="tagged", recipe=QUICK)
    page = server.get(f"/reports/{model['report_id']}/html").text
    assert "&lt;script&gt;" in page
    assert page.count("<polyline") == 12
    assert not any(text in page for text in ("<script", "http://", "https://"))


def test_the_page_of_many_classes_lists_the_commonest_mistakes(server):
    recipe = {"members": [member("naive_bayes"), member("decision_tree")]}
    server.train(mixed(900, 45), name="classy", recipe=recipe)
    table = mixed(900, 45, seed=1)
    answers = server.predict("classy", as_rows(table))["predictions"]
    pairs = zip(table.y, (each["label"] for each in answers), strict=True)
    mistakes = Counter((truth, said) for truth, said in pairs if truth != said)
    page = server.get(f"/reports/{server.evaluate(table, 'classy')['id']}/html").text
    listed = re.findall(r'<th>(c\d+)</th><td class="text">(c\d+)</td><td>(\d+)</td>', page)
    assert [int(count) for *_, count in listed] == [count for _, count in mistakes.most_common(20)]
    assert all(mistakes[truth, said] == int(count) for truth, said, count in listed)


def test_the_page_names_the_members_whose_curves_it_leaves_out(server):
    members = [member("decision_tree", max_depth=n) | {"name": f"tree{n}"} for n in range(1, 10)]
    model = server.train(mixed(200), name="grove", recipe={"members": members})
    page = server.get(f"/reports/{model['report_id']}/html").text
    assert "Left out, to keep the lines apart: grove:1/tree8, grove:1/tree9." in page


def test_a_comparison_tests_recipes_and_baselines_on_the_same_folds(server):
    candidates = [{"name": name, "recipe": QUICK} for name in ("one", "twin")]
    report = server.compare(mixed(300), candidates=candidates, folds=4, repeats=2)
    folds = {entry["id"]: entry["fold_scores"]["accuracy"] for entry in report["entries"]}
    assert set(folds) >= {"one/best_member", "one/vote", "bagging", "random_forest", "adaboost"}
    assert len(folds["one"]) == 8
    tests = {
        c["b"]: c for c in report["comparisons"] if (c["a"], c["metric"]) == ("one", "accuracy")
    }
    assert (tests["twin"]["p_value"], tests["twin"]["significant"]) == (1, False)
    plain = stats.ttest_rel(folds["one"], folds["bagging"]).pvalue
    assert tests["bagging"]["uncorrected_p_value"] == pytest.approx(plain)
    assert tests["bagging"]["p_adjusted"] >= tests["bagging"]["p_value"] > plain
    assert "in each fold" in server.get(f"/reports/{report['id']}/html").text


class TestRestacking:
    members = (member("knn"), member("lightgbm", early_stopping=True), member("decision_tree"))

    @pytest.fixture(scope="class")
    @staticmethod
    def parent(server):
        recipe = {"members": TestRestacking.members}
        return server.train(mixed(400), name="parent", seed=5, recipe=recipe)

    @pytest.mark.parametrize(
        "changes",
        [
            {"members": members[:2]},
            {"members": [*members, member("naive_bayes")]},
            {"combiner": {"algorithm": "log_weights"}},
            {"folds": 3},
        ],
    )
    def test_it_equals_training_that_recipe_afresh(self, server, parent, changes):
        restacked = server.restack(parent["id"], recipe=changes)
        afresh = server.train(mixed(400), name="afresh", seed=5, recipe=restacked["recipe"])
        ours, theirs = (server.probabilities(m["id"], as_rows(TEST)) for m in (restacked, afresh))
        np.testing.assert_allclose(ours, theirs, atol=1e-9)
        assert (restacked["name"], restacked["from_model"]) == ("parent", parent["id"])

    def test_without_a_refit_new_rows_keep_the_members(self, server, parent):
        grown = server.restack(parent["id"], rows=as_rows(mixed(200, seed=4)), refit=False)
        more = server.restack(grown["id"], rows=as_rows(mixed(50, seed=5)), refit=False)
        assert more["row_count"] == 650
        old, new = (
            server.predict(m["id"], as_rows(TEST[:1]), include_members=True)["predictions"][0]
            for m in (parent, grown)
        )
        assert new["members"] == old["members"]
        assert new["probabilities"] != old["probabilities"]

    def test_the_target_cannot_change(self, server, parent):
        reply = server.post("/train", json={"from_model": parent["id"], "target": "colour"})
        assert (reply.status_code, reply.json()["errors"][0]["pointer"]) == (422, "/target")
