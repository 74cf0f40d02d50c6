import json
import subprocess
import sys

import pytest

from tests.samples import as_rows, mixed
from tests.server import FOLDSTACK, environment, free_port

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

    evaluated = foldstack("evaluate", "table.csv", "--model", "typed", "--read", "delimiter=,")
    assert "typed:1/vote" in evaluated.stdout
    assert "training data" in evaluated.stderr

    assert "typed-1.foldstack" in foldstack("export", "typed").stdout
    assert "as typed:2" in foldstack("import", "typed-1.foldstack").stdout
    copy = json.loads(foldstack("import", "typed-1.foldstack", "--name", "copy", "--json").stdout)
    rows = as_rows(FRAME)
    assert server.probabilities(copy["id"], rows) == server.probabilities("typed:1", rows)


def test_decisions_weights_segments_and_retraining(foldstack, tmp_path):
    for seed in (1, 2, 3):
        mixed(120, seed=seed).assign(w=seed).to_csv(tmp_path / f"{seed}.csv", index=False)
    first = "train 1.csv 2.csv --target y --name monthly --preset fast --weight-column w"
    assert "monthly:1 on 240 rows" in foldstack(*first.split()).stdout
    costs = "--decision false_positive_cost=1 --decision false_negative_cost=4"
    assert "Threshold" in foldstack(*f"train --from-model monthly {costs}".split()).stdout
    refit = "train 3.csv --from-model monthly --refit --description March --json"
    model = json.loads(foldstack(*refit.split()).stdout)
    assert (model["id"], model["row_count"], model["description"]) == ("monthly:3", 360, "March")
    assert model["decision"] == {"false_positive_cost": 1, "false_negative_cost": 4}
    assert (
        "colour: red"
        in foldstack(*["evaluate", "table.csv", "--model", "monthly", "--by", "colour"]).stdout
    )
    foldstack("out-of-fold", "monthly")
    assert len((tmp_path / "monthly-3-out-of-fold.csv").read_text().splitlines()) == 361


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train table.csv --target color", "Did you mean 'colour'"),
        ("train absent.csv --target y", "absent.csv: No such file"),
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


def test_help_imports_nothing_heavy():
    script = "import sys, foldstack.cli; print({'numpy', 'pydantic', 'httpx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"set()"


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
