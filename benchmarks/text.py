"""Tables with text: accuracy and latency, what an idle column costs, and how training scales."""

import json
import uuid
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.accuracy import geometric_mean, job_seconds, measure, one_row_ms
from benchmarks.common import fresh_server, markdown, parser_of_parts, publish, watching_memory
from benchmarks.tables import load_tables
from tests.support.samples import QUICK, reviews, words

PAGE = "benchmarks.md"
RIVALS = ["autogluon-medium", "skrub"]
WITHOUT_TEXT = ["credit-g", "titanic", "qsar-biodeg", "sick"]


def long_row_ms(server, table, model, texts):
    frame = table.frame.drop(columns=table.target)[:300]
    longest = max(texts, key=lambda name: frame[name].str.len().mean())
    prose = " ".join(table.frame[longest].dropna())
    # Chinese has no spaces, and about two characters to a word.
    tokens, space, count = (
        (prose.split(), " ", 100) if prose.count(" ") > len(prose) / 20 else (prose, "", 200)
    )
    frame[longest] = [space.join(tokens[at * 7 :][:count]) for at in range(len(frame))]
    return one_row_ms(server, model, frame)


def accuracy(data):
    peers = pd.read_csv(data / "text/peers.csv").pivot(index="dataset", columns="peer").loss
    entries = json.loads((data / "text/manifest.json").read_text())
    texts = {e["name"]: e["text_columns"] for e in entries}
    rows, ratios = [], []
    with fresh_server() as server:
        for table in load_tables(data, list(texts)):
            run, theirs = measure(server, table, 60), peers.loc[table.name, RIVALS]
            ratios.append(run["loss"] / theirs.min())
            latency = long_row_ms(server, table, f"{table.name}-60", texts[table.name])
            losses = [f"**{run['loss']:.5g}**", *(f"{loss:.5g}" for loss in theirs)]
            times = [f"{run['fit_seconds']:.0f}", f"{latency:.2f}"]
            rows.append([table.name, *losses, f"{ratios[-1]:.3f}", *times])
    header = ["Table", "Foldstack", *RIVALS, "Ratio to the better", "Seconds", "One row, ms"]
    note = f"\n\nThe geometric mean of the ratios is {geometric_mean(ratios):.3f}."
    publish(PAGE, "text", markdown(header, rows) + note)


def idle_columns(data):
    random = np.random.default_rng(0)
    vocabulary = words(random, 2000)
    makers = {
        "Random words": lambda: " ".join(random.choice(vocabulary, random.integers(5, 30))),
        "Unique IDs": lambda: str(uuid.UUID(bytes=random.bytes(16))),
    }
    rows = []
    with fresh_server() as server:

        def scores(table):
            runs = pd.DataFrame([measure(server, table, 60, split) for split in range(3)])
            return runs[["loss", "leaderboard"]].apply(geometric_mean)

        for table in load_tables(data, WITHOUT_TEXT):
            plain = scores(table)
            rows.append([table.name])
            for make in makers.values():
                frame = table.frame.assign(idle=[make() for _ in range(len(table.frame))])
                rows[-1] += [f"{r:.3f}" for r in scores(replace(table, frame=frame)) / plain]
    header = [f"{name}: {what}" for name in makers for what in ("test loss", "leaderboard loss")]
    publish(PAGE, "idle-text", markdown(["Table", *header], rows))


def scaling(_):
    vocabulary, rows = words(np.random.default_rng(0), 20_000), []
    for count in (5000, 50_000):
        frame = reviews(count, length=50, vocabulary=vocabulary).drop(columns="noise")
        with fresh_server() as server, watching_memory(server) as memory:
            job = server.finished(server.submit(frame, recipe=QUICK))
        added = (max(memory) - memory[0]) / 2**20
        rows.append([f"{count:,}", f"{job_seconds(job):.1f}", f"{added:.0f}"])
    publish(PAGE, "text-scaling", markdown(["Rows", "Seconds", "Added memory, MiB"], rows))


def main():
    parts = {part.__name__: part for part in (accuracy, idle_columns, scaling)}
    options = parser_of_parts(__doc__, parts).parse_args()
    for name in options.parts:
        parts[name](options.data)


if __name__ == "__main__":
    main()
