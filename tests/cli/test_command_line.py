import json
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families
from typer.main import get_command
from typer.testing import CliRunner

from foldstack.cli import app
from foldstack.schemas.monitoring import Status
from tests.support.samples import QUICK, as_rows, flats, member, mixed
from tests.support.series import promoted
from tests.support.server import FOLDSTACK, Server, environment, free_port
from tests.support.targets import JOINT, several
from tests.support.web import web_server

FRAME = mixed(150)


@pytest.fixture
def foldstack(server, tmp_path):
    FRAME.to_csv(tmp_path / "table.csv", index=False)

    def run(*arguments):
        env = environment(url=server.url)
        return subprocess.run(
            [*FOLDSTACK, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True
        )

    return run


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    FRAME.to_csv(tmp_path / "table.csv", index=False)
    return runner(server, tmp_path, monkeypatch)


def test_the_main_job_for_people_and_for_scripts(foldstack, server, tmp_path):
    trained = foldstack(
        "train", "table.csv", "--target", "y", "--name", "typed", "--preset", "fast"
    )
    assert "Trained typed:1 on 150 rows" in trained.stdout, trained.stderr
    assert "typed:1" in foldstack("models").stdout
    assert [model["id"] for model in json.loads(foldstack("models", "typed", "--json").stdout)] == [
        "typed:1"
    ]

    scoring = "predict", "table.csv", "--model", "typed"
    answers = json.loads(foldstack(*scoring, "--json", "--keep", "colour").stdout)["predictions"]
    assert [list(each["probabilities"].values()) for each in answers] == server.probabilities(
        "typed", as_rows(FRAME)
    )
    assert answers[0]["kept"] == {"colour": FRAME.colour[0]}
    assert "scored 150 rows" in foldstack(*scoring).stdout
    foldstack(*scoring, "--output", "scored.csv")
    assert len((tmp_path / "scored.csv").read_text().splitlines()) == 151
    assert "would overwrite" in foldstack(*scoring, "--output", tmp_path / "table.csv").stderr
    assert (tmp_path / "table.csv").read_text() == FRAME.to_csv(index=False)

    evaluated = foldstack("evaluate", "table.csv", "--model", "typed", "--read", "delimiter=,")
    assert "typed:1/vote" in evaluated.stdout
    assert "training data" in evaluated.stderr

    assert "typed-1.foldstack" in foldstack("export", "typed").stdout
    assert "as typed:2" in foldstack("import", "typed-1.foldstack").stdout
    copy = json.loads(foldstack("import", "typed-1.foldstack", "--name", "copy", "--json").stdout)
    rows = as_rows(FRAME)
    assert server.probabilities(copy["id"], rows) == server.probabilities("typed:1", rows)


def test_decisions_weights_segments_and_retraining(run, tmp_path):
    for seed in (1, 2, 3):
        mixed(120, seed=seed).assign(w=seed).to_csv(f"{seed}.csv", index=False)
    first = "train 1.csv 2.csv --target y --name monthly --preset fast --weight-column w"
    assert "monthly:1 on 240 rows" in run(first, as_json=False)
    costs = "--decision false_positive_cost=1 --decision false_negative_cost=4"
    assert "Threshold" in run(f"train --from-model monthly {costs}", as_json=False)
    model = run("train 3.csv --from-model monthly --refit --description March")
    assert (model["id"], model["row_count"], model["description"]) == ("monthly:3", 360, "March")
    assert model["decision"] == {"false_positive_cost": 1, "false_negative_cost": 4}
    assert "colour: red" in run("evaluate table.csv --model monthly --by colour", as_json=False)
    run("out-of-fold monthly")
    assert len((tmp_path / "monthly-3-out-of-fold.csv").read_text().splitlines()) == 361


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train table.csv --target color", "Did you mean 'colour'"),
        ("train absent.csv --target y", "absent.csv: No such file"),
        (
            "train table.csv --target y --decision false_positive_cost=-1 "
            "--decision false_negative_cost=1",
            "above 0",
        ),
        ("train table.csv --target y --time-limit 0", "Set --time-limit to at least 1."),
        ("predict table.csv --model absent", "no model named"),
        ("evaluate table.csv --read sheet", "OPTION=VALUE"),
        ("import table.csv", "not a .foldstack file"),
        ("models --url 127.0.0.1:{port}", "Nothing answers"),
        ("serve --host 0.0.0.0", "FOLDSTACK_API_KEYS"),
        ("copy --to-store elsewhere", "no store in"),
    ],
)
def test_a_failure_is_one_line_and_a_non_zero_exit(foldstack, arguments, cause):
    result = foldstack(*arguments.format(port=free_port()).split())
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert cause in result.stderr


def test_help_imports_nothing_heavy_and_the_client_no_library_for_tables():
    script = """
import sys, foldstack.cli
print({'numpy', 'pydantic', 'httpx'} & set(sys.modules))
foldstack.Client
print({'numpy', 'pyarrow', 'sqlalchemy'} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"set()"] * 2


@pytest.mark.parametrize(
    ("module", "extra", "setting"),
    [
        ("psycopg", "postgres", {"database_url": "postgresql://127.0.0.1:1/none"}),
        ("s3fs", "s3", {"artifact_url": "s3://bucket"}),
        ("distributed", "dask", {"dask_scheduler": "tcp://127.0.0.1:1"}),
    ],
)
def test_a_missing_extra_gives_one_line_that_says_what_to_install(module, extra, setting, tmp_path):
    script = f"import sys; sys.modules[{module!r}] = None; from foldstack.cli import main; main()"
    env = environment(store=tmp_path, **setting)
    result = subprocess.run(
        [sys.executable, "-c", script, "worker"],
        env=env,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert f"pip install '.[{extra}]'" in result.stderr


def test_an_amount_with_its_interval(run, server):
    (frame := flats(200)).to_csv("flats.csv", index=False)
    options = "--target floor --name floors --task regression --preset fast"
    assert "rmse" in run(f"train flats.csv {options}", as_json=False).lower()
    scored = run("predict flats.csv --model floors --coverage 0.5")
    expected = server.predict("floors", as_rows(frame), coverage=0.5)["predictions"]
    for end in ("low", "value", "high"):
        answers = [each[end] for each in scored["predictions"]]
        assert answers == pytest.approx([each[end] for each in expected])


def test_narrow_intervals_show_their_ends(run):
    FRAME.assign(y=np.random.default_rng(0).normal(1013.22, 0.05, 150)).to_csv(
        "air.csv", index=False
    )
    run("train air.csv --target y --name air --preset fast --time-limit 3")
    line = """predict --model air --row '{"a": 1}'"""
    [answer] = run(line)["predictions"]
    shown = run(line, as_json=False).split()
    assert shown[:3] == ["value", "low", "high"]
    assert [float(each.replace(",", "")) for each in shown[-3:]] == pytest.approx(
        [answer[end] for end in shown[:3]], abs=0.01
    )


def test_a_comparison_takes_a_metric_and_names_each_segments_winner(run, server):
    for ignored in (["a", "gappy", "town"], []):
        server.train(mixed(400, seed=1), name="rivals", ignore=ignored, recipe=QUICK)
    mixed(900, seed=2).to_csv("new.csv", index=False)
    line = "evaluate new.csv --model rivals:1 --model rivals:2 --by colour --metric brier"
    assert run(line)["metric"] == "brier"
    shown = run(line, as_json=False)
    assert "rivals:2 beats rivals:1 on Brier score" in shown
    assert [row.split()[2] for row in shown.splitlines() if "clearly best" in row] == [
        "rivals:2"
    ] * 3


def test_labels_that_match_nothing_are_an_error(run, foldstack, server):
    server.train(FRAME, name="matching", recipe=QUICK)
    FRAME.assign(id=FRAME.index).to_csv("ids.csv", index=False)
    FRAME.assign(id=FRAME.index + 1000).to_csv("others.csv", index=False)
    run("predict ids.csv --model matching --id-column id")
    failed = foldstack("labels", "matching", "others.csv", "--json")
    assert (failed.returncode, json.loads(failed.stdout)["unknown"]) == (1, 150)
    assert failed.stderr.startswith("foldstack: No label matched")
    assert run("labels matching ids.csv", as_json=False) == "150 labels matched a prediction.\n"


def runner(server, folder, monkeypatch):
    """In this process, which is far quicker. It gives what --json prints, unless told not to."""
    monkeypatch.chdir(folder)

    def run(line, as_json=True, exit_code=0):
        arguments = [*shlex.split(line), "--url", server.url, *["--json"] * as_json]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return json.loads(result.stdout) if as_json else result.stdout

    return run


@pytest.mark.slow
def test_every_route_has_a_command(tmp_path, monkeypatch):
    FRAME.assign(id=FRAME.index).to_csv(tmp_path / "t.csv", index=False)
    quick, row = shlex.quote(json.dumps({"recipe": QUICK})), """--row '{"a": 1, "b": 2}'"""
    with Server(tmp_path / "store") as server:
        run = runner(server, tmp_path, monkeypatch)
        dataset = run("upload t.csv")["id"]
        options = f"--target y --name m --metric f1 --ignore town --config {quick}"
        first = run(f"train --dataset {dataset} {options}")
        assert run("""train --config '{"from_model": "m:1"}'""")["id"] == "m:2"
        brief = {"candidates": [{"name": "q", "recipe": QUICK}], "folds": 2, "baselines": []}
        compared = run(f"compare t.csv --target y --config {shlex.quote(json.dumps(brief))}")
        job = run("jobs --model m --status succeeded")[-1]
        assert run(f"retry {job['id']}")["id"] == "m:3"
        queued = server.submit(FRAME).json()
        assert run(f"cancel {queued['id']}")["status"] == "cancelled"
        for line, expected in {
            f"job {job['id']}": "m:1",
            "jobs": "(a comparison)",
            "preview t.csv --target y": "The task is classification.",
            "models": "F1 0.",
            "model m": "Importance",
            "card m:1": "Wrote m-1-card.html",
            "evaluate t.csv --model m:1 --protected colour": "Selection rate",
            "predict t.csv --model m:1 --coverage 0.9 --output sets.parquet": "150 rows",
            f"predict --model m:1 --coverage 0.9 {row}": "label_set",
            "model m --openapi": '"openapi"',
            "model m --signature": "probability_c1",
            "alias m:1 live": "m@live now answers with m:1",
            "alias m:2 live --reason newer": "m:2",
            "rollback m@live": "m@live now answers with m:1",
            "history m": "newer",
            "alias m:1 live --challenger 2 --share 0.5": "m:2 challenges it",
            "aliases m": "50%",
            "aliases m@live": "m:2",
            "challenge m@live": "has a usable label yet",
            "predict t.csv --model m@live --include-model-id": "m:2",
            "promote m@live --expected-version 1": "m@live now answers with m:2",
            f"predict --model m {row}": "probability_c1",
            f"explain --model m {row}": "for an average row",
            "predict t.csv --model m@live --id-column id --reasons 2 --at 2026-06-01": "reasons",
            "labels m@live t.csv --at 2026-06-01": "150 labels matched",
            "monitor m@live": "150 with a label",
            "collect m": "has 150 rows",
            "erase m --id 3": "Erased 1 row.",
            f"evaluate --dataset {dataset} --model m": "F1",
            "export m": "m-3.foldstack",
            "import m-3.foldstack": "as m:4",
            "out-of-fold m:1": "m-1-out-of-fold.csv",
            "datasets": "t.csv",
            f"dataset {dataset} --output back.csv": "has 150 rows",
            "reports --model m": "t.csv",
            f"report {first['report_id']} --output report.html": "m:1/vote",
            "delete model m:4": "Deleted",
            f"delete report {compared['id']}": "Deleted",
            f"delete job {job['id']}": "Deleted",
            "presets": "nair2022",
            "algorithms": "lightgbm",
            "health": "is ready",
            "metrics": "foldstack_jobs",
        }.items():
            assert expected in run(line, as_json=False), line
        promoted(0, 3, 40).to_csv(tmp_path / "s.csv", index=False)
        theta = shlex.quote(json.dumps({"recipe": {"members": [member("theta")]}}))
        run(f"train s.csv --target y --name s --horizon 2 --series-column id --config {theta}")
        as_json = server.post("/forecast", json={"model": "s"}).json()["forecasts"]
        assert run("forecast --model s")["forecasts"] == as_json
        assert run("retrain m@live", exit_code=3)["outcome"] == "nothing_new"
        for line in ("delete alias m@live", f"delete dataset {dataset}"):
            assert "Deleted" in run(line, as_json=False)
        assert server.delete(f"/reports/{first['report_id']}").status_code == 409
        samples = [
            s
            for f in text_string_to_metric_families(server.get("/metrics").text)
            for s in f.samples
        ]
        used = {
            (s.labels["method"].lower(), s.labels["route"])
            for s in samples
            if s.labels.get("status", "")[:1] == "2"
        }
        paths = server.get("/openapi.json").json()["paths"]
    assert {(method, path) for path, methods in paths.items() for method in methods} <= used
    pd.testing.assert_frame_equal(pd.read_csv("back.csv"), pd.read_csv("t.csv"))


def test_each_command_has_an_example_that_parses():
    for name, command in get_command(app).commands.items():
        shown = CliRunner().invoke(app, [name, "--help"]).stdout
        program, own, *arguments = shlex.split(shown.partition("Example:")[2])
        assert (program, own) == ("foldstack", name)
        command.make_context(name, arguments)
        assert "--json" in shown or name in ("serve", "worker", "copy")


def test_the_outputs_ending_sets_its_format_and_warnings_come_as_a_list(run, model):
    odd = FRAME[:3].assign(colour=["it's. 'x' in 'y'", "red", "red"], a=["one", "1%", "2%"])
    odd.to_csv("odd.csv", index=False)
    reply = run("predict odd.csv --model mixed --output o.parquet")
    assert list(pd.read_parquet("o.parquet").label) == [
        each["label"] for each in reply["predictions"]
    ]
    assert [len(each["warnings"]) for each in reply["predictions"]] == [2, 0, 0]
    assert [(each["code"], each["column"]) for each in reply["warnings"]] == [("percentages", "a")]


def test_the_roles_of_columns_are_flags(run):
    FRAME.assign(day=FRAME.index, shop=FRAME.index // 3, w=2).to_csv("t.csv", index=False)
    flags = "--time-column day --group-column shop --weight-column w --ignore a --validation random"
    model = run(f"train t.csv --target y --task classification --preset fast {flags}")
    used = model["validation"]["time_column"], model["validation"]["group_column"]
    assert (*used, model["weight_column"]) == ("day", "shop", "w")
    assert "a" not in model["example_row"]


def test_the_exit_code_of_monitor_tells_the_status(server, model, tmp_path, monkeypatch):
    def answer(_):
        headers = {"x-request-id": "1", "content-type": "application/json"}
        return 200, headers, json.dumps(reply).encode()

    real = server.get("/models/mixed/monitoring").json() | {"estimated": {}}
    codes = {"ok": 0, "waiting": 0, "unmonitored": 0, "drifted": 3, "contradicted": 4}
    assert codes.keys() == set(get_args(Status))
    with web_server(answer) as (url, _):
        run = runner(SimpleNamespace(url=url), tmp_path, monkeypatch)
        for status, code in codes.items():
            reply = real | {"status": status}
            assert run("monitor mixed", exit_code=code) == reply
            assert status in run("monitor mixed", as_json=False, exit_code=code)


def test_the_commands_read_a_query_and_write_a_table(run, server, monkeypatch):
    frame = FRAME.assign(id=range(2**60, 2**60 + len(FRAME)))
    with closing(sqlite3.connect("shop.db")) as database:
        frame.to_sql("rows", database, index=False)
        sql, config = "--sql 'SELECT * FROM rows'", shlex.quote(json.dumps({"recipe": QUICK}))
        assert run(f"upload {sql} --database sqlite:///shop.db")["row_count"] == 150
        monkeypatch.setenv("FOLDSTACK_SQL_URL", "sqlite:///shop.db")
        model = run(f"train {sql} --target y --ignore id --name queried --config {config}")
        scoring = f"predict {sql} --model queried --keep id --output-table scores"
        assert "150 rows into scores" in run(scoring, as_json=False)
        assert len(run(f"{scoring} --id-column id")["predictions"]) == 150
        assert len(pd.read_sql("SELECT * FROM scores", database)) == 300
        run(f"{scoring} --replace")
        scores = pd.read_sql("SELECT * FROM scores", database)
    assert scores.id.tolist() == frame.id.tolist()
    expected = server.probabilities("queried", as_rows(FRAME))
    assert scores.filter(like="probability_").to_numpy().tolist() == expected
    assert run(f"labels queried {sql} --id-column id")["matched"] == 150
    report = run(f"evaluate {sql} --model queried")
    assert report == server.get(f"/reports/{report['id']}").json()
    assert run("alias queried live") == model | {"aliases": ["live"]}
    why = run("explain --sql 'SELECT * FROM rows LIMIT 1' --model queried")["explanations"]
    asked = {"model": "queried", "rows": as_rows(FRAME[:1])}
    assert why == server.post("/explain", json=asked).json()["explanations"]


def test_several_targets_and_tags(run, tmp_path):
    frame = several(200).rename(columns={"y": "amount.due"}).assign(id=lambda own: own.index)
    frame.to_csv(tmp_path / "t.csv", index=False)
    targets = "--target amount.due --target amount --target tags --ignore kind --ignore id"
    config = shlex.quote(json.dumps({"recipe": JOINT}))
    said = run(f"train t.csv {targets} --name three --config {config}", as_json=False)
    assert re.search(r"amount +three:1 +200 +RMSE", said)
    first = run("predict t.csv --model three --id-column id")["predictions"][0]
    row = shlex.quote(json.dumps(as_rows(frame)[0]))
    (alone,) = run(f"predict --model three --row {row}")["predictions"]
    assert first["targets"]["amount"] == pytest.approx(alone["targets"]["amount"])
    assert first["targets"]["tags"]["labels"] == alone["targets"]["tags"]["labels"]
    assert "amount.due.label" in run(f"predict --model three --row {row}", as_json=False)
    assert (
        run(f"explain --model three --target amount --row {row}")["explanations"][0]["label"]
        is None
    )
    assert run("labels three t.csv --id-column id")["matched"] == 200
    assert re.search(r"tags +Hamming loss", run("monitor three", as_json=False))
    assert "three:1" in run("models three", as_json=False)
