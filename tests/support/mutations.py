"""Seeded damage to a model file. `python -m tests.support.mutations 100000` tries that many.

Set NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR, so that a stray index raises an error.
"""

import io
import json
import random
import sys
import zipfile
from collections import Counter
from functools import cache

import numpy as np

from foldstack.data.columns.encoder import Faults
from foldstack.errors import InvalidInput, TooLarge
from foldstack.evaluation.page import render
from foldstack.evaluation.versions import as_version
from foldstack.model.canary import TOLERANCE
from foldstack.model.export import parts_with_rows
from foldstack.model.file import read_model_file, write_model_file
from foldstack.model.predictor import Predictor
from foldstack.model.trained import Trained
from foldstack.runtime.stack import StackGraphs
from foldstack.settings import Limits
from tests.support.tools import ROOT

LIMITS = Limits()
FIXTURES = ROOT / "tests/fixtures/format_2"
DOCUMENT = "model.json"
ODD_VALUES = [None, True, 0, -1, 1, 2, 63, 2**31, 2**70, 0.5, -1e300, "", "x", "dense", "../x"]
ODD_VALUES += [[], {}, [0], [[0.5]], {"$array": "arrays/0.npy"}, {"$array": DOCUMENT}]
ODD_NUMBERS = [0, 1, -1, 2, 7, 64, 255, 2**31, 2**32 + 1, 2**62, -(2**63)]
ODD_TYPES = ["<f4", ">f8", "<i4", "<i8", "<u8", "<f8", "?", "<U2", "O", "<c16"]


@cache
def sample_file():
    """It uses every operator."""
    return (FIXTURES / "operators.foldstack").read_bytes()


@cache
def small_files():
    """The sample cut down to each of its members in turn, since small files are quicker to try."""
    whole = read_model_file(io.BytesIO(sample_file()), LIMITS)
    predictor, model, files = whole.predictor, whole.predictor.spec, []
    for name, graph in predictor.stack.graphs.members.items():

        def kept(entries, name=name):
            own = (each for each in entries if each.kind != "member" or each.name == name)
            return [
                each.model_copy(update={"curves": getattr(each, "curves", [])[:1]}) for each in own
            ]

        upper = [{"op": "mean", "version": 1, "inputs": [1], "params": {}}]
        described = model.model_copy(update={"leaderboard": kept(model.leaderboard)})
        entries = kept(whole.report.entries)
        tests = [c for c in whole.report.comparisons if c.b in {entry.id for entry in entries}]
        report = whole.report.model_copy(update={"entries": entries, "comparisons": tests})
        part = Predictor(described, StackGraphs({name: graph}, upper), predictor.canary)
        write_model_file(file := io.BytesIO(), Trained(part, report), True)
        files.append(file.getvalue())
    return [*files, *[(FIXTURES / "amounts.foldstack").read_bytes()] * 3]


def with_idle_trees(trees, leaves, on_categories=False):
    """The sample with a forest more, which its answers do not depend on."""
    whole = read_model_file(io.BytesIO(sample_file()), LIMITS)
    size, width = 2 * leaves - 1, len(whole.predictor.encoder.inputs)
    firsts, own = (
        size * np.arange(trees, dtype=np.uint64)[:, None],
        np.arange(size, dtype=np.uint64),
    )
    nodes, splits = np.zeros((trees, size, 2), np.uint64), slice(leaves - 1)
    nodes[:, :, 1] = (firsts + np.where(own < leaves - 1, 2 * own + 1, own)) << np.uint64(32)
    nodes[:, splits, 1] += np.uint64(1)
    thresholds = np.random.default_rng(0).random((trees, leaves - 1)).view(np.uint64)
    nodes[:, splits, 0] = 0x5555555555555555 if on_categories else thresholds
    params = {"nodes": nodes.reshape(-1, 2), "roots": size * np.arange(trees + 1)}
    params |= {"values": np.zeros((1, 1)), "outputs": np.zeros(trees, np.int64)}
    params |= {
        "categorical": np.full(width, on_categories),
        "bias": np.zeros(1),
        "link": "identity",
    }
    graph = next(iter(whole.predictor.stack.graphs.members.values()))
    graph.append({"op": "trees", "version": 1, "inputs": [0], "params": params})
    graph.append({"op": "mean", "version": 1, "inputs": [len(graph) - 1], "params": {}})
    write_model_file(file := io.BytesIO(), whole, True)
    return file.getvalue()


@cache
def unpacked(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def as_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def edited(content, change):
    """The file with `change` applied to its document."""
    document = json.loads(unpacked(content)[DOCUMENT])
    change(document)
    return packed(unpacked(content) | {DOCUMENT: json.dumps(document)})


def cut(content, draw):
    start = draw.randrange(len(content))
    return content[:start] + content[start + draw.choice([1, 8, 100, len(content)]) :]


def flipped(content, draw):
    changed = bytearray(content)
    for _ in range(draw.choice([1, 1, 3])):
        reach = draw.choice([len(content), min(len(content), 128)])
        changed[draw.choice([1, -1]) * draw.randrange(reach)] ^= 1 << draw.randrange(8)
    return bytes(changed)


def in_a_member(damage):
    def mutate(content, draw):
        members = unpacked(content)
        name = draw.choice([DOCUMENT, *draw.sample(list(members), 4)])
        return packed(members | {name: damage(members[name], draw)})

    mutate.__name__ = f"member_{damage.__name__}"
    return mutate


def swapped(content, draw):
    members = dict(unpacked(content))
    a, b = draw.sample(list(members), 2)
    members[a], members[b] = members[b], members[a]
    if draw.random() < 0.2:
        del members[a]
    return packed(members)


def in_an_array(change, suits=lambda array: True):
    def mutate(content, draw):
        members = unpacked(content)
        for name in draw.sample(list(members), len(members)):
            if name != DOCUMENT and suits(array := np.load(io.BytesIO(members[name]))):
                with np.errstate(all="ignore"):
                    return packed(members | {name: as_npy(change(array, draw))})
        return mutate(draw.choice(small_files()), draw)

    mutate.__name__ = change.__name__
    return mutate


def reshaped(array, draw):
    doubled = np.concatenate([array, array], axis=draw.randrange(array.ndim))
    shapes = [array.T, array.ravel(), array[None], array[1:], array[..., :-1], array[:0], doubled]
    return draw.choice([*shapes, array.sum()])


def retyped(array, draw):
    return array.astype(draw.choice(ODD_TYPES))


def misindexed(array, draw):
    at = draw.randrange(array.size)
    value = draw.choice([*ODD_NUMBERS, int(array.flat[at]) + 1, int(array.max()) + 1])
    array.view(np.uint64).flat[at] = value % 2**64
    return array


def misvalued(array, draw):
    array.flat[draw.randrange(array.size)] = draw.choice([np.nan, np.inf, -np.inf, 0, -1, 1e308])
    return array


def looped(nodes, draw):
    """A node's child becomes an earlier node, or itself."""
    node = draw.randrange(len(nodes))
    slot = int(nodes[node, 1]) & 0xFFFFFFFF or draw.choice([0, 1])
    nodes[node, 1] = draw.randrange(max(0, node - 4), node + 1) << 32 | slot
    return nodes


def rewritten(content, draw):
    """One value of the document is replaced, removed or doubled."""

    def change(document):
        owner, key = document, draw.choice([*document, "stack", "stack", "model"])
        while isinstance(child := owner[key], dict | list) and child and draw.random() < 0.9:
            owner, key = (
                child,
                draw.choice(list(child if type(child) is dict else range(len(child)))),
            )
        if draw.random() < 0.8:
            owner[key] = draw.choice(ODD_VALUES)
        elif isinstance(owner, list) and draw.random() < 0.5:
            owner.append(owner[key])
        else:
            del owner[key]

    return edited(content, change)


MUTATIONS = [
    *(cut, flipped, in_a_member(cut), in_a_member(flipped), swapped, *[rewritten] * 4),
    *(in_an_array(reshaped), in_an_array(retyped)),
    in_an_array(misindexed, lambda array: array.size and array.dtype.kind in "iu"),
    in_an_array(misvalued, lambda array: array.size and array.dtype.kind == "f"),
    in_an_array(looped, lambda array: array.dtype == np.uint64),
]


def assert_works(trained):
    trained = as_version(trained, "fuzzed", 3)
    predictor = trained.predictor
    rows = [predictor.spec.example_row, dict.fromkeys(predictor.encoder.names)]
    for copies in (1, 40):  # Operators choose their kernels by the number of rows.
        with np.errstate(all="ignore"):
            (scores,) = predictor.score_rows(rows * copies, Faults(strict=False))
        assert len(predictor.records(scores, predictor.target, include_members=True)) == 2 * copies
        if predictor.target.class_names:
            np.testing.assert_allclose(scores.outputs.sum(axis=1), 1, atol=TOLERANCE)
    assert "<html" in render(trained.report)
    write_model_file(io.BytesIO(), trained, bool(parts_with_rows(trained.predictor.stack.graphs)))


def outcome(seed):
    draw = random.Random(seed)
    mutate = MUTATIONS[seed % len(MUTATIONS)]
    content = mutate(sample_file() if draw.random() < 0.05 else draw.choice(small_files()), draw)
    try:
        trained = read_model_file(io.BytesIO(content), LIMITS)
    except (InvalidInput, TooLarge) as refusal:
        assert len(str(refusal)) < 600
        return mutate.__name__, "refused"
    assert_works(trained)
    return mutate.__name__, "works"


if __name__ == "__main__":
    counts = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        try:
            counts[outcome(seed)] += 1
        except Exception as error:
            counts["FAILED", type(error).__name__] += 1
            print(f"seed {seed}: {error!r:.300}", flush=True)
    print(*sorted(counts.items()), sep="\n")
