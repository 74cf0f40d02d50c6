"""What the benchmarks share: a fresh server, and results written as Markdown."""

import argparse
import re
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

from tests.support.server import Server

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "benchmarks" / "results"
IMAGES = ROOT / "docs" / "images"


@contextmanager
def fresh_server(*flags, **settings):
    """With --demo, the worker is warm by the time the server answers."""
    with (
        tempfile.TemporaryDirectory() as store,
        Server(store, "--demo", *flags, **settings) as server,
    ):
        yield server


def parser_of_parts(description, parts):
    """For a benchmark that takes a folder of data, and runs some or all of its named parts."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="*", choices=parts, default=list(parts))
    return parser


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def publish(page, name, text):
    """Replace what stands between a docs page's <!-- name --> and <!-- /name -->."""
    print(f"\n{name}\n{text}", flush=True)
    path = ROOT / "docs" / page
    block = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", re.DOTALL)
    content, count = block.subn(lambda _: text + "\n", path.read_text())
    assert count == 1, f"{page} has no block {name}"
    path.write_text(content)


def pyplot():
    import matplotlib

    matplotlib.use("Agg")
    from matplotlib import pyplot

    pyplot.rcParams |= {"axes.spines.top": False, "axes.spines.right": False, "savefig.dpi": 110}
    IMAGES.mkdir(exist_ok=True)
    return pyplot


@contextmanager
def watching_memory(server):
    """Yields a list of samples of the resident bytes of all the server's processes together."""
    samples, done = [server.memory()], threading.Event()

    def watch():
        while not done.wait(0.1):
            samples.append(server.memory())

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()
