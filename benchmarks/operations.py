"""How long the everyday operations take, from request to reply, and what large models cost."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.common import markdown, parser_of_parts, publish, watching_memory
from benchmarks.tables import load_tables
from tests.support.mutations import with_idle_trees
from tests.support.samples import as_csv, many_categories, member
from tests.support.server import Server, eventually


def timed(call, *arguments, **options):
    started = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - started


def large_models(options):
    lines, tree = [], {"members": [member("decision_tree", max_depth=3)], "folds": 2}

    def measured(what, call, *arguments, **named):
        with watching_memory(server) as samples:
            result, seconds = timed(call, *arguments, **named)
        lines.append([what, f"{seconds:.2f} s", f"{(max(samples) - samples[0]) / 1e6:,.0f} MB"])
        return result

    with tempfile.TemporaryDirectory() as store, Server(store, "--no-worker") as server:
        content = with_idle_trees(14_800, 2048)
        measured("Importing a model that unpacks to 925 MiB", server.import_model, content)
    with tempfile.TemporaryDirectory() as store, Server(store) as server:
        table = as_csv(many_categories(100, 15_000))
        what = "Training one tree on 100 columns of 15,000 categories"
        measured(what, server.train, table, name="wide", recipe=tree)
        measured("Importing that model", server.import_model, server.export_model("wide"))
        server.train(many_categories(2, 15_000), name="listed", recipe=tree)
        content = server.export_model("listed")
        for _ in range(49):
            server.import_model(content)
        for moment in ("the first time", "after that"):
            what = f"Listing 50 versions of 30,000 categories, {moment}"
            size = len(measured(what, server.get, "/models").content)
            lines[-1][0] += f" ({size / 1000:,.0f} kB)"
    publish("benchmarks.md", "large_models", markdown(["Operation", "Time", "More memory"], lines))


def everyday(options):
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


def main():
    parts = {each.__name__: each for each in (everyday, large_models)}
    options = parser_of_parts(__doc__, parts).parse_args()
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
