"""Reading a column as tags, and scoring it."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from foldstack.errors import InvalidInput
from foldstack.evaluation.dataset.roles import assign_roles
from foldstack.evaluation.entries import Answers
from foldstack.schemas.jobs import TrainRequest
from foldstack.settings import Limits
from tests.support.samples import as_csv, labelled, read, restack, train, warned
from tests.support.targets import JOINT, TAGS, marks_of, with_tags

FRAME = with_tags(300)
LISTS = [each.split(";") if each else [] for each in FRAME.tags]


def recognised(cells, **request):
    frame = pd.DataFrame(
        {"x": np.arange(120) % 7 / 2, "y": np.resize(np.array(cells, object), 120)}
    )
    with read(as_csv(frame)) as table:
        roles, warnings = assign_roles(table, TrainRequest(target="y", **request), Limits())
    return roles.task.target, [each.message for each in warnings if each.code == "tags_or_classes"]


@pytest.mark.parametrize(
    "cells",
    [
        *([sign.join(each) for each in LISTS] for sign in (";", "; ", "|", ",", ", ", "/", "+")),
        [";".join(sorted(each)) for each in LISTS],
        [";".join(each + each[:1]) + ";" if each else "none" for each in LISTS],
        [
            ";".join(each).upper() if at % 9 == 0 else ";".join(each)
            for at, each in enumerate(LISTS)
        ],
        [str(each) for each in LISTS],
        ["{" + ",".join(each) + "}" for each in LISTS],
        [str(set(each)) for each in LISTS],
        [(";" if at % 3 else ", ").join(each) for at, each in enumerate(LISTS)],
    ],
)
def test_any_way_of_writing_tags_gives_the_same_rows(cells):
    _, rows = labelled(FRAME.assign(tags=cells), "tags")
    assert rows.task.target.tags == TAGS
    assert (rows.targets == marks_of(LISTS)).all()


@pytest.mark.parametrize(
    ("cells", "is_unclear"),
    [
        (["Lyon, France", "Paris, France", "Bonn, Germany", "Kiel, Germany"], True),
        (["Home", "Home/Garden", "Home/Garden/Tools", "Home/Kitchen", "Toys/Cars"], True),
        (["[0, 10]", "[10, 20]", "[20, 30]"], True),
        (["Home|Garden", "Home|Kitchen", "Toys|Cars", "Toys|Dolls"], True),
        (["A+", "A-", "B+", "AB+"], False),
        (["yes", "no", "n/a"], False),
        (["Smith, John", "Jones, Mary"], False),
    ],
)
def test_classes_whose_names_hold_a_separator_stay_classes(cells, is_unclear):
    target, said = recognised(cells)
    assert sorted(target.class_names) == sorted(cells)
    assert ["set `task` to `multilabel`" in each for each in said] == [True] * is_unclear


def test_either_reading_can_be_overruled():
    cells = ["cat", "dog", "cat/dog"]
    target, (said,) = recognised(cells)
    assert target.tags == ["cat", "dog"]
    assert "set `task` to `classification`" in said
    assert len(recognised(cells, task="classification")[0].classes) == 3
    assert recognised(["a/x", "b/x", "b/y"], task="multilabel")[0].tags == [*"abxy"]


def test_spaces_separate_hashtags_and_any_words_that_are_said_to_be_tags():
    hashtags = [" ".join(f"#{tag}" for tag in own) for own in LISTS]
    assert recognised(hashtags)[0].tags == [f"#{tag}" for tag in TAGS]
    words = list(map(" ".join, LISTS))
    assert recognised(words, task="multilabel")[0].tags == TAGS
    assert recognised(words, column_kinds={"y": "list"})[0].tags == TAGS


@pytest.mark.parametrize(("first", "most"), [(8, 5), (8, 2), (101, 5)])
def test_numbered_tags_keep_their_commas(first, most):
    lists = [own[:most] for own in LISTS]
    cells = [",".join(str(first + TAGS.index(tag)) for tag in own) for own in lists]
    target, (said,) = recognised(cells)
    are_no_numbers = (first, most) == (8, 5)
    assert (target.task == "multilabel") == are_no_numbers
    assert ("read as tags" if are_no_numbers else "set `task` to `multilabel`") in said
    rows = labelled(FRAME.assign(tags=cells), "tags", task="multilabel")[1]
    assert (rows.targets == marks_of(lists)).all()


@pytest.mark.parametrize("step", [0.5, 0.1, 0.37])
def test_amounts_with_decimal_commas_are_not_taken_for_tags(step):
    target, said = recognised([f"{1 + n * step:g}".replace(".", ",") for n in range(60)])
    assert (target.task, said) == ("regression", [])


def test_tags_that_always_come_in_one_order_are_tags():
    cells = ["dress", "dress;complaint", "top", "top;complaint", "top;praise", "dress;praise"]
    assert recognised(cells)[0].tags == ["complaint", "dress", "praise", "top"]


def test_beside_empty_lists_a_missing_cell_is_unlabelled():
    cells = [None if at < 20 else str(each) for at, each in enumerate(LISTS)]
    assert len(labelled(FRAME.assign(tags=cells), "tags")[1]) == 280


def test_too_many_tags_are_refused():
    frame = pd.DataFrame(
        {"x": np.arange(3000) % 11, "y": [f"t{n % 300};t{n * 7 % 299}" for n in range(3000)]}
    )
    with pytest.raises(InvalidInput, match="has 300 tags, and the limit is 200"):
        labelled(frame)


@pytest.mark.parametrize("weighted", [False, True])
def test_every_metric_is_that_of_scikit_learn(weighted):
    rows, random = labelled(FRAME, "tags")[1], np.random.default_rng(0)
    actual, weights = marks_of(LISTS), random.uniform(0.2, 3, 300) if weighted else None
    chances = (0.3 * actual + 0.7 * random.random(actual.shape)) * [1, 1, 1, 1, 0.4]
    outputs, predicted = np.dstack([1 - chances, chances]).reshape(300, -1), chances > 0.5
    truth = rows.task.truth(rows.targets, None, weights)
    found = truth.metrics.measure(Answers.of(rows.task.target, outputs).against(truth))
    own = {"sample_weight": weights}
    expected = {
        "hamming_loss": metrics.hamming_loss(actual, predicted, **own),
        "accuracy": metrics.accuracy_score(actual, predicted, **own),
        "roc_auc": metrics.roc_auc_score(actual, chances, **own),
        "average_precision": metrics.average_precision_score(actual, chances, **own),
    }
    for name, score in ("log_loss", metrics.log_loss), ("brier", metrics.brier_score_loss):
        expected[name] = np.mean(
            [score(*each, **own) for each in zip(actual.T, chances.T, strict=True)]
        )
    for average in "micro", "macro", "weighted", "samples":
        options = own | {"average": average, "zero_division": 0}
        for name, beta in ("f0_5", 0.5), ("f1", 1), ("f2", 2):
            expected[f"{name}_{average}"] = metrics.fbeta_score(
                actual, predicted, beta=beta, **options
            )
        for name in "precision", "recall", "jaccard":
            expected[f"{name}_{average}"] = getattr(metrics, f"{name}_score")(
                actual, predicted, **options
            )
    assert {name: values[0] for name, values in found.items()} == pytest.approx(expected)


@pytest.fixture(scope="module")
def model():
    random = np.random.default_rng(1)
    lists = [
        [*own, *["idle"] * (random.random() < 0.2), *["once"] * (at == 0)]
        for at, own in enumerate(LISTS)
    ]
    return train(FRAME.assign(tags=lists), "tags", recipe=JOINT)


def test_a_row_gets_the_tags_that_pass_their_thresholds(model):
    answers, thresholds = model.predict(with_tags(500, seed=1)), model.info.thresholds
    passing = [
        [tag for tag, least in thresholds.items() if row[f"probability_{tag}"] > least]
        for _, row in answers.iterrows()
    ]
    assert answers.labels.tolist() == passing
    assert [] in passing
    assert np.mean(["idle" in each for each in passing]) < 0.05
    assert (model.info.task, set(warned(model))) == ("multilabel", {"rare_tags"})


def test_the_metric_or_a_rule_sets_the_thresholds(model):
    assert set(restack(model, metric="hamming_loss").info.thresholds.values()) == {0.5}
    later = with_tags(800, seed=2)
    eager = restack(model, decision={"min_recall": 0.95}).predict(later)
    recalls = metrics.recall_score(marks_of(later.tags), marks_of(eager.labels), average=None)
    assert recalls.mean() == pytest.approx(0.95, abs=0.03)


def test_in_separated_text_a_blank_is_no_tag_however_training_wrote_that(model):
    assert model.evaluate(FRAME).row_count == 300


def test_new_rows_may_be_written_otherwise_and_bring_a_tag():
    first, more = train(FRAME, "tags", recipe=JOINT), with_tags(400, seed=3)
    lists = [
        [*filter(None, each.split(";")), *["new"] * (at % 4 == 0)]
        for at, each in enumerate(more.tags)
    ]
    second = restack(first, more.assign(tags=lists))
    assert (second.info.row_count, second.info.classes) == (700, sorted([*TAGS, "new"]))


def test_tags_that_are_numbers_come_back_as_numbers():
    model = train(
        FRAME.assign(tags=[[3 * TAGS.index(tag) for tag in own] for own in LISTS]),
        "tags",
        recipe=JOINT,
    )
    assert {tag for own in model.predict(FRAME).labels for tag in own} == {0, 3, 6, 9, 12}
