"""The preset `auto` on generated tables that are very long, very wide, or have many classes."""

import argparse

import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.accuracy import job_seconds
from benchmarks.common import fresh_server, markdown, publish, watching_memory

# Rows, columns, classes and the time limit.
SHAPES = {
    "wide": (300, 3000, 2, 60),
    "classes": (10_000, 20, 100, 60),
    "classes-hurried": (10_000, 20, 100, 10),
    "long": (1_000_000, 15, 2, 300),
}
TEST_ROWS = 2000


def generated(rows, columns, classes):
    features, labels = make_classification(
        rows, columns, n_informative=10, n_classes=classes, class_sep=1.5, random_state=0
    )
    frame = pd.DataFrame(features.round(4)).add_prefix("x")
    for name in frame.columns[:4]:
        frame[name] = pd.qcut(frame[name], 12, labels=list("kbfdjhlcageI"))
    return frame.assign(y=labels)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    names, lines = parser.parse_args().shapes, []
    for rows, columns, classes, limit in map(SHAPES.get, names):
        frame = generated(rows + TEST_ROWS, columns, classes)
        with fresh_server() as server:
            with watching_memory(server) as memory:
                reply = server.submit(frame[:rows], time_limit=limit)
                model = server.model_of(reply)
            accuracy = server.evaluate(frame[rows:], model["id"])["entries"][0]["metrics"][
                "accuracy"
            ]
            seconds = job_seconds(server.finished(reply))
        peak = f"{max(memory) / 1e9:.2f} GB"
        lines.append(
            [
                f"{rows:,}",
                f"{columns:,}",
                classes,
                f"{limit} s",
                f"{seconds:.1f} s",
                peak,
                f"{accuracy:.3f}",
            ]
        )
        print(
            *lines[-1],
            [(m["name"], m["max_rows"], m["rounds"]) for m in model["recipe"]["members"]],
            flush=True,
        )
    if names == list(SHAPES):
        header = ["Rows", "Columns", "Classes", "Limit", "Took", "Peak memory", "Test accuracy"]
        publish("benchmarks.md", "shapes", markdown(header, lines))


if __name__ == "__main__":
    main()
