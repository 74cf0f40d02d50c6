import io

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from foldstack.errors import InvalidInput
from tests.support.samples import QUICK, as_rows, member, mixed, restack, train, warned
from tests.support.server import codes

MAY, JUNE, JULY = (mixed(150, seed=seed) for seed in (1, 2, 3))
ROWS = as_rows(mixed(20, seed=4))


def test_several_data_sets_train_as_their_concatenation(server):
    reordered = JUNE.iloc[:, ::-1].rename(columns={"colour": "Colour"})
    ids = [server.upload(each)["id"] for each in (MAY, reordered)]
    request = {"name": "joined", "target": "y", "dataset_ids": ids, "recipe": QUICK}
    model = server.model_of(server.post("/train", json=request | {"description": "May and June"}))
    whole = server.train(pd.concat([MAY, JUNE]), name="joined", recipe=QUICK)
    assert server.probabilities(model["id"], ROWS) == server.probabilities(whole["id"], ROWS)
    assert (model["dataset_ids"], model["description"]) == (
        ids,
        "May and June",
    )


def test_a_refit_equals_training_on_all_the_tables_and_learns_new_values(server):
    recipe = {"members": [member("lightgbm", early_stopping=True), member("logistic_regression")]}
    options = {"name": "refitted", "ignore": ["b"], "decision": {"top_share": 0.3}}
    server.train(MAY, recipe=recipe, **options)
    server.restack("refitted", rows=as_rows(JUNE))
    july = JULY.assign(colour="mauve", extra=np.arange(150) % 7)
    model = server.restack("refitted", dataset_ids=[server.upload(july)["id"]], refit=True)
    fresh = server.train(
        pd.concat([MAY, JUNE, july.drop(columns="extra")]), recipe=recipe, **options
    )
    assert (
        server.predict(model["id"], ROWS)["predictions"]
        == server.predict(fresh["id"], ROWS)["predictions"]
    )
    assert (len(model["dataset_ids"]), model["added_dataset_ids"], model["row_count"]) == (
        3,
        [],
        450,
    )
    assert model["columns"][-1]["reason"] == "refitted:2 did not have it"
    assert "new_columns" in codes(model)


def test_a_refit_names_new_classes_and_refuses_a_table_without_the_target():
    model = train(MAY)
    normalised = restack(model, JUNE.replace({"c0": "0", "c1": "1"}), refit=True)
    assert "'0', '1', beside 'c0', 'c1'" in warned(normalised)["new_classes"].message
    with pytest.raises(InvalidInput, match="number 2 lacks the target 'y'"):
        restack(model, JUNE.rename(columns={"y": "label"}), refit=True)


def test_python_takes_several_tables_and_refits():
    refitted = restack(train(MAY), [JUNE, JULY], refit=True, description="All summer")
    pd.testing.assert_frame_equal(refitted.predict(MAY), train([MAY, JUNE, JULY]).predict(MAY))
    assert refitted.info.description == "All summer"


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({"refit": True, "rows": ROWS, "target": "y"}, 422, "needs `from_model`"),
        ({"dataset_ids": ["0" * 16], "target": "y"}, 404, "no data set"),
        ({"from_model": "mixed", "weight_column": "a"}, 422, "comes from mixed:1"),
    ],
)
def test_a_bad_retraining_is_refused_at_once(server, model, request_, status, cause):
    reply = server.post("/train", json=request_)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text


def test_the_out_of_fold_file_gives_the_leaderboard_and_points_at_the_rows(server):
    gappy = MAY.assign(y=MAY.y.where(MAY.index % 10 > 0))
    server.train(gappy, name="folded", recipe=QUICK)
    model = server.restack("folded", rows=as_rows(JUNE))
    kept = pd.read_csv(io.BytesIO(server.get("/models/folded/out-of-fold").content))
    labels = pd.concat([gappy, JUNE], ignore_index=True).y.dropna()
    assert (list(kept.row - 1), list(kept.label)) == (list(labels.index), list(labels))
    scores = {entry["name"]: entry["metrics"] for entry in model["leaderboard"]}
    for name, prefix in ((model["id"], ""), ("lightgbm", "lightgbm/")):
        own = kept[[f"{prefix}probability_{label}" for label in model["classes"]]]
        assert log_loss(kept.label, own) == pytest.approx(scores[name]["log_loss"])
    assert (kept.prediction == kept.label).mean() == pytest.approx(scores[model["id"]]["accuracy"])
    copy = server.import_model(server.export_model("folded"))
    assert server.get(f"/models/{copy['id']}/out-of-fold").status_code == 409
