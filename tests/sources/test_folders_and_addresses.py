import io
from base64 import b64encode
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import foldstack
from foldstack.interface.tables import open_table
from foldstack.settings import Limits
from tests.support.fetching import fetched, refusal
from tests.support.samples import as_csv, member, mixed
from tests.support.secrets import found_in
from tests.support.server import free_port
from tests.support.web import web_server

SALES = pa.table(
    {
        "n": range(4),
        "year": [2024, 2024, 2025, None],
        "shop": ["007", "12", "007", "12"],
        "city": ["São Paulo", "a/b=c", None, "50%"],
    }
)
KEYS = ["year", "shop", "city"]


@pytest.mark.parametrize("writer", ["arrow", "polars"])
def test_partitions_are_columns_with_the_values_that_were_written(writer, tmp_path):
    folder = tmp_path / "run=1" / "sales"
    if writer == "arrow":
        pq.write_to_dataset(SALES, folder, KEYS)
    else:
        pl.from_arrow(SALES).write_parquet(folder, partition_by=KEYS)
    (folder / "_SUCCESS").touch()
    assert fetched(folder).sort_by("n").to_pydict() == SALES.to_pydict()


def test_files_whose_columns_differ_lose_nothing(tmp_path):
    parts = {
        "part-2": {"id": [2**60 + 1], "size": pa.array([1], pa.int8()), "late": [None]},
        "part-10": {"size": [2.5], "id": [0.5], "late": [True], "new": ["x"]},
    }
    for name, columns in parts.items():
        pq.write_table(pa.table(columns), tmp_path / name)
    assert fetched(tmp_path).to_pydict() == {
        "id": [str(2**60 + 1), "0.5"],
        "size": [1, 2.5],
        "late": [None, True],
        "new": [None, "x"],
    }


def test_a_folder_keeps_what_pandas_declared(tmp_path):
    frame = pd.DataFrame({"code": pd.Categorical([1, 2, 1])}, [0, 5, 3])
    frame[:1].reset_index(drop=True).to_parquet(tmp_path / "0.parquet")
    frame.to_parquet(tmp_path / "1.parquet")
    with open_table(tmp_path, {}, Limits()) as table:
        assert table.metadata["code"].declared_kind == "category"
        assert "index" in table.metadata["__index_level_0__"].why_no_feature


def test_a_folder_that_is_no_table_is_refused(tmp_path):
    assert "no Parquet files" in refusal(tmp_path)
    pq.write_table(SALES, tmp_path / "0.parquet")
    assert "FOLDSTACK_MAX_UPLOAD_MB" in refusal(tmp_path, most_bytes=10)
    (tmp_path / "more.csv").write_text("n\n1\n")
    assert "more.csv" in refusal(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    assert "Delta Lake" in refusal(tmp_path)


def test_an_address_is_fetched_with_no_secret_going_astray(server, caplog):
    caplog.set_level("DEBUG")
    frame, recipe = mixed(60), {"members": [member("logistic_regression")], "folds": 2}
    with (
        web_server(lambda _: (200, {}, as_csv(frame))) as (storage, downloads),
        web_server(lambda _: (302, {"location": f"{storage}/x?sig=hush2"}, b"")) as (url, asked),
        foldstack.Client(server.url, "hush3") as client,
    ):
        address = url.replace("//", "//ada:hush0%40@") + "/june é.csv?sig=hush1%2F+#hush4"
        version = client.train(address, "y", name="fetched", recipe=recipe, progress=False)
        pd.testing.assert_frame_equal(
            client.pull(version).predict(address), client.predict(version, frame)
        )
    assert asked[0]["path"] == "/june%20%C3%A9.csv?sig=hush1%2F+"
    assert asked[0]["headers"]["authorization"] == f"Basic {b64encode(b'ada:hush0@').decode()}"
    assert not any("hush" in str(each["headers"]) for each in asked)
    assert not any("authorization" in each["headers"] for each in downloads)
    assert server.get(f"/datasets/{version.dataset_ids[0]}").json()["file_name"] == "june é.csv"
    assert "hush" not in caplog.text + server.log()
    assert not found_in(server.store, "hush[0-9]")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((403, {}, b"hush"), "/t.csv answered 403 Forbidden"),
        ((200, {"content-length": 99, "connection": "close"}, b"a,b\n1,2\n"), "cut short"),
        ((200, {"content-length": 9999, "connection": "close"}, b""), "MAX_UPLOAD_MB"),
        ((302, {"location": "/t.csv?sig=hush"}, b""), "302"),
        (None, "cannot be read"),
    ],
)
def test_a_failed_download_names_its_cause_and_no_secret(answer, cause):
    with web_server(lambda _: answer) as (url, _):
        text = refusal(url.replace("//", "//ada:hush@") + "/t.csv?sig=hush", most_bytes=999)
    assert cause in text and "hush" not in text


def test_an_unusable_address_is_not_repeated():
    closed = f"127.0.0.1:{free_port()}"
    for address, cause in {
        f"http://{closed}/t.csv?sig=hush": "refused",
        f"http://{closed}/hush@{closed}/t.csv": "refused",
        f"http://ada:hush/x@{closed}/t.csv": "not valid",
        f"postgresql://ada:hush@{closed}/shop": "foldstack.Query",
        Path(f"https://ada:hush@{closed}/t.csv"): "must be text",
        "s3://ada:hush@bucket/t.csv": "AWS_",
        "s3://bucket/t.csv?sig=hush": "presigned",
    }.items():
        text = refusal(address)
        assert cause in text and "hush" not in text


@pytest.mark.slow
def test_s3_gives_a_file_a_folder_and_a_presigned_address(s3, monkeypatch, tmp_path):
    prefix = s3.new_prefix()
    pq.write_table(SALES, content := io.BytesIO())
    s3.client.pipe(f"{prefix}/sales.parquet", content.getvalue())
    pq.write_to_dataset(SALES, tmp_path, KEYS)
    for path in tmp_path.rglob("*.parquet"):
        s3.client.pipe(f"{prefix}/sales/{path.relative_to(tmp_path)}", path.read_bytes())
    signed = s3.client.sign(f"{prefix}/sales.parquet")
    for address in (f"{prefix}/sales.parquet", f"{prefix}/sales", f"{prefix}/sales/", signed):
        assert fetched(address).sort_by("n").to_pydict() == SALES.to_pydict()
    assert "nothing at" in refusal(f"{prefix}/sale")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush")
    text = refusal(f"{prefix}/sales.parquet")
    assert "AWS_" in text and "hush" not in text
