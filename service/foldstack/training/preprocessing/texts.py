"""Encodings of a text column: as a few scores, or as all its terms."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from foldstack.arrays import Matrix, Texts
from foldstack.data.columns.base import InputKind
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.runtime.graph import Node, merge
from foldstack.training.preprocessing.steps import Transform, selection
from foldstack.training.preprocessing.text_scores import TextScores


def as_numbers(
    rows: TrainingData, texts: list[TextScores], source: Node, with_scores: bool
) -> tuple[Node, TrainingData]:
    """Replace the text columns by the lengths of `texts`, and optionally by their scores."""
    kept = [at for at, kind in enumerate(rows.kinds) if kind not in ("text_length", "text")]
    kept += [text.length_column for text in texts]
    kept = kept or rows.columns_of("text_length")
    kinds: list[InputKind] = [
        "number" if rows.kinds[at] == "text_length" else rows.kinds[at] for at in kept
    ]
    nodes, blocks = [selection(len(rows.kinds), kept).after(source)], [rows.matrix[:, kept]]
    for text in texts if with_scores else ():
        nodes.append(_times(text, source, len(rows.kinds), text.weights))
        blocks.append(text.in_training)
        kinds += ["number" for _ in text.weights.T]
    matrix = np.ascontiguousarray(np.hstack(blocks))
    return merge("join", nodes), replace(rows, matrix=matrix, kinds=kinds)


@dataclass
class WithTerms(Transform):
    """A transform whose output is sparse: the graph's features, and then each text's terms."""

    texts: list[TextScores]
    table_width: int

    def __call__(self, matrix: Matrix, texts: Texts | None = None) -> Any:
        assert texts is not None
        return self.beside(super().__call__(matrix, texts), matrix, texts)

    def beside(self, features: Matrix, matrix: Matrix, texts: Texts) -> Any:
        terms = [each.vocabulary.tf_idf(matrix[:, each.column], texts) for each in self.texts]
        return sparse.hstack([sparse.csr_array(features), *terms], "csr", np.float64)

    def after(self, source: Node) -> Node:
        return _SparseFeatures(inputs=[super().after(source), source], transform=self)


@dataclass(frozen=True, eq=False)
class _SparseFeatures(Node):
    """Sparse features, which are too wide for a graph, so only a linear model can follow them."""

    transform: WithTerms = field(kw_only=True)

    def dense(self, weights: Any, bias: Any = 0.0, link: str = "identity") -> Node:
        (features, table), texts = self.inputs, self.transform.texts
        widths = [len(self.transform.categorical), *(len(text.vocabulary) for text in texts)]
        own, *of_terms = np.split(weights, np.cumsum(widths)[:-1])
        scores = [
            _times(text, table, self.transform.table_width, each)
            for text, each in zip(texts, of_terms, strict=True)
        ]
        adding = [np.eye(own.shape[1])] * len(texts)
        return merge("join", [features, *scores]).dense(np.vstack([own, *adding]), bias, link)


def _times(text: TextScores, table: Node, table_width: int, weights: Matrix) -> Node:
    return text.vocabulary.times(selection(table_width, [text.column]).after(table), weights)
