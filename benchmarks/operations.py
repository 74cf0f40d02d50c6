"""How long the everyday operations take, from request to reply."""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.common import markdown, publish
from benchmarks.tables import load_tables
from tests.support.samples import as_csv
from tests.support.server import Server, eventually


def timed(call, *arguments, **options):
    started = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    options = parser.parse_args()
    pcos, adult = load_tables(options.data, ["pcos", "adult"])
    lines = []
    with tempfile.TemporaryDirectory() as store, Server(store) as server:
        for moment in ("just after the server starts", "after that"):
            train, test = pcos.split()
            model, seconds = timed(server.train, train, pcos.target, recipe={"preset": "fast"})
            accuracy = server.evaluate(test, model["id"])["entries"][0]["metrics"]["accuracy"]
            lines.append(
                [f"`fast` on PCOS (test accuracy {accuracy:.3f}), {moment}", f"{seconds:.1f} s"]
            )

        parent, first = timed(server.train, adult.split()[0], adult.target, time_limit=60)
        recipe = {"members": parent["recipe"]["members"][:-1]}
        _, seconds = timed(server.restack, parent["id"], name="restacked", recipe=recipe)
        lines.append(
            [
                f"Dropping a member of `auto` on Adult, first trained in {first:.0f} s",
                f"{seconds:.1f} s",
            ]
        )

        rows = adult.split()[1]
        _, seconds = timed(server.evaluate, as_csv(rows[:10_000]), parent["id"])
        lines.append(["`/evaluate` of that model on 10,000 rows", f"{seconds:.1f} s"])

        waits, many = [], as_csv(rows.sample(500_000, replace=True, random_state=0))
        with ThreadPoolExecutor() as pool:
            evaluation = pool.submit(timed, server.evaluate, many, parent["id"])

            def predict_once():
                waits.append(timed(server.predict, parent["id"], [parent["example_row"]])[1])
                return evaluation.done()

            eventually(predict_once, seconds=600, pause=0.01)
        waits.sort()
        lines.append(["The same on 500,000 rows", f"{evaluation.result()[1]:.1f} s"])
        spread = f"{1000 * waits[len(waits) // 2]:.0f} ms and {1000 * waits[-1]:.0f} ms"
        lines.append(["`/predict` meanwhile, median and longest", spread])
    publish("benchmarks.md", "operations", markdown(["Operation", "Time"], lines))


if __name__ == "__main__":
    main()
