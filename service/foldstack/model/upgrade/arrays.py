"""Upgrading a model's stack, canary and sample.

Format 2 packed a text into the matrix, six bytes to a number. Now the matrix has its position.
"""

import numpy as np

from foldstack.arrays import Encoded, Integers, Matrix
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.text import Text
from foldstack.model.canary import Canary
from foldstack.model.specification import Specification
from foldstack.runtime.graph import Graph, Node, flatten
from foldstack.schemas.base import Document

_BYTES_PER_NUMBER = 6


def upgraded(
    spec: Specification, stack: Document, canary: Document, sample: Document | None
) -> tuple[Document, Document, Document | None]:
    encoder = Encoder(spec.columns)
    widths = np.ones(len(encoder.inputs), np.int64)
    longest = np.array([kind.max_bytes for kind in encoder.kinds if isinstance(kind, Text)])
    widths[encoder.text_inputs] = -(-longest // _BYTES_PER_NUMBER)
    rows = _unpacked(np.array(canary["rows"], np.float64), widths, encoder.text_inputs)
    canary = Canary.of(rows, np.array(canary["probabilities"], np.float64)).model_dump()
    if sample and "texts" not in sample:  # One that was filled in later is current.
        matrix, texts = _unpacked(sample["background"], widths, encoder.text_inputs)
        sample = sample | {"background": matrix, "texts": [text.hex() for text in texts]}
    if encoder.text_inputs:
        layout = np.repeat(np.arange(len(widths)), widths)
        members = [each | {"graph": _graph(each["graph"], 1, layout)} for each in stack["members"]]
        stack = {"members": members, "head": _graph(stack["head"], 1 + len(members), layout)}
    return stack, canary, sample


def _unpacked(packed: Matrix, widths: Integers, text_inputs: list[int]) -> Encoded:
    if packed.shape[1:] != (widths.sum(),):
        raise ValueError("the rows do not fit the columns")
    starts, texts = np.cumsum(widths) - widths, list[bytes]()
    matrix = packed.take(starts, axis=1)
    for at in text_inputs:
        for row in np.flatnonzero(~np.isnan(matrix[:, at])):
            numbers = packed[row, starts[at] :][: widths[at]].tolist()
            content = b"".join(int(each).to_bytes(_BYTES_PER_NUMBER, "little") for each in numbers)
            matrix[row, at] = len(texts)
            texts.append(content.rstrip(b"\0"))
    return Encoded(matrix, texts)


def _graph(graph: Graph, input_count: int, layout: Integers) -> Graph:
    """Begin with a step that repeats each text's position where its bytes used to be."""
    source, nothing = Node(), {"constants": np.empty((0, 3)), "tables": np.empty(0)}
    repeated = source.then("features", steps=np.empty((0, 5), np.int64), outputs=layout, **nothing)
    steps = flatten(repeated, [source])
    for step in graph:
        inputs = [input_count if at == 0 else at + (at >= input_count) for at in step["inputs"]]
        steps.append(step | {"inputs": inputs})
        if step["op"] == "terms":
            params = {"idf" if k == "rarities" else k: v for k, v in step["params"].items()}
            steps[-1] |= {"op": "tf_idf", "params": params}
    return steps
