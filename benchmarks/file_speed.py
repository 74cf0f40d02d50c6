"""Uploading and scoring files beside pandas, and training on ten million rows."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import job_seconds
from benchmarks.common import fresh_server, markdown, parser_of_parts, publish, watching_memory
from benchmarks.serving import PAGE, least_seconds
from benchmarks.shapes import TEST_ROWS, generated
from benchmarks.tables import load_tables
from tests.support.samples import member
from tests.support.server import Server

LOGISTIC = {"members": [member("logistic_regression")]}
MILLION, LONG_LIMIT = 10**6, 120


def orders(rows):
    """With an identifier, a time and an amount that hardly ever repeat."""
    random = np.random.default_rng(0)
    frame = generated(rows, 12, 2).iloc[:, 2:]
    seconds = random.integers(1.6e9, 1.7e9, rows).astype("datetime64[s]")
    ids = np.char.add("C", random.integers(1e9, 1e10, rows).astype(str))
    return frame.assign(order=ids, at=seconds, amount=random.lognormal(6, 1, rows).round(2))


def makers(data):
    """Each gives a table of so many rows, with the target `y`."""
    (adult,) = load_tables(data, ["adult"])
    census = adult.frame.rename(columns={adult.target: "y"})
    return {
        "Adult": lambda rows: census.sample(rows, replace=True, random_state=0),
        "Numbers": lambda rows: generated(rows, 15, 2),
        "Orders": orders,
    }


def write(frame, path, times=1):
    """Larger files repeat the rows, since making them would take far longer than reading them."""
    header, line_end, body = frame.to_csv(index=False).encode().partition(b"\n")
    with path.open("wb") as file:
        file.writelines([header, line_end, *[body] * times])


def post(server, path, file, *fields):
    """With curl, which takes less of the two cores than a client in Python."""
    form = [part for field in (f"file=@{file}", *fields) for part in ("-F", field)]
    reply = file.with_suffix(".reply")
    options = ["-sS", "--fail", "--noproxy", "*", "-o", reply]
    subprocess.run(["curl", *options, *form, server.url + path], check=True)
    return reply


def uploads(options, server, file):
    lines = []
    for name, make in makers(options.data).items():
        bytes_per_row = len(make(2000).to_csv(index=False)) / 2000
        frame = make(int(50 * MILLION / bytes_per_row))
        for times, repeats in (1, 3), (10, 1):
            write(frame, file, times)
            theirs = least_seconds(lambda: pd.read_csv(file), repeats)
            ours = least_seconds(lambda: post(server, "/datasets", file), repeats)
            size = f"{file.stat().st_size / MILLION:.0f} MB"
            lines.append([name, size, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}"])
    publish(PAGE, "uploads", markdown(["Table", "Size", "Foldstack", "pandas", "Ratio"], lines))


def scoring(options, server, file):
    def with_pandas(answers):
        pd.read_csv(file)
        answers.to_csv(file.with_suffix(".answers"), index=False)

    def score(server, model):
        return post(server, "/predict/file", file, f"model={model}")

    def peak_memory(model):
        with Server(server.store, "--no-worker", max_upload_mb=2048) as alone:
            with watching_memory(alone) as memory:
                score(alone, model)
            return f"{max(memory) / MILLION:.0f} MB"

    lines = []
    for name, make in makers(options.data).items():
        frame = make(MILLION)
        model = server.train(frame[:5000], recipe=LOGISTIC)["id"]
        write(frame, file)
        answers = pd.read_csv(score(server, model))
        assert len(answers) == MILLION
        theirs = least_seconds(lambda answers=answers: with_pandas(answers), 1)
        ours = least_seconds(lambda model=model: score(server, model), 1)
        lines.append([name, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}"])
        lines[-1].append(peak_memory(model))
        write(frame, file, 10)
        lines[-1].append(peak_memory(model))
    header = ["Table", "Foldstack", "pandas", "Ratio", "Peak memory", "At ten million rows"]
    publish(PAGE, "scoring", markdown(header, lines))


def training(options, server, file):
    frame = generated(10 * MILLION + TEST_ROWS, 15, 2)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("float"), np.float32))
    frame[TEST_ROWS:].to_parquet(file)
    frame = frame[:TEST_ROWS].copy()
    with watching_memory(server) as memory:
        started = time.perf_counter()
        reply = post(server, "/train", file, "target=y", f"time_limit={LONG_LIMIT}")
        accepted = time.perf_counter() - started
        job = pd.read_json(reply, typ="series")
        job = server.get(f"/jobs/{job.id}", params={"wait": 3000}).json()
    assert job["status"] == "succeeded", job
    accuracy = server.evaluate(frame, job["model_id"])["entries"][0]["metrics"]["accuracy"]
    members = server.get(f"/models/{job['model_id']}").json()["recipe"]["members"]
    text = (
        f"Ten million rows of 15 columns, in {file.stat().st_size / MILLION:.0f} MB of Parquet, "
        f"are accepted in {accepted:.0f} s. With a limit of {LONG_LIMIT} s the job takes "
        f"{job_seconds(job):.0f} s, and all processes together at most {max(memory) / 1e9:.1f} GB. "
        f"Each member is fitted on at most {max(each['max_rows'] for each in members):,} of the "
        f"rows, and the test accuracy is {accuracy:.3f}."
    )
    publish(PAGE, "ten-million", text)


def main():
    parts = {part.__name__: part for part in (uploads, scoring, training)}
    options = parser_of_parts(__doc__, parts).parse_args()
    for part in options.parts:
        with fresh_server() as server, tempfile.TemporaryDirectory() as folder:
            parts[part](options, server, Path(folder, "table"))


if __name__ == "__main__":
    main()
