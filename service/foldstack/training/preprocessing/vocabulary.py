"""The terms of a text column that a fit knows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from foldstack.arrays import Integers, Matrix, Texts, Vector
from foldstack.runtime.graph import Node
from foldstack.runtime.terms import directory_of, joined_texts, rows_with_each_term, tf_idf

_FEWEST_ROWS_WITH_A_TERM = 2


@dataclass(frozen=True)
class Vocabulary:
    hashes: Integers
    idf: Vector
    """The inverse document frequencies."""

    @classmethod
    def of(cls, positions: Vector, texts: Texts, most_terms: int) -> "Vocabulary":
        counts = rows_with_each_term(*joined_texts(positions, texts))
        recurring = np.flatnonzero(counts >= _FEWEST_ROWS_WITH_A_TERM)
        hashes = np.sort(recurring[np.argsort(-counts[recurring], kind="stable")[:most_terms]])
        return cls(hashes, 1 + np.log((1 + len(positions)) / (1 + counts[hashes])))

    def __len__(self) -> int:
        return len(self.hashes)

    def tf_idf(self, positions: Vector, texts: Texts) -> Any:
        """A sparse matrix with a column for each term."""
        values, places, starts = tf_idf(
            *joined_texts(positions, texts), self.hashes, directory_of(self.hashes), self.idf
        )
        return csr_array((values, places, starts.astype(np.int32)), (len(positions), len(self)))

    def times(self, texts: Node, weights: Matrix) -> Node:
        """The operator for `tf_idf(texts) @ weights`."""
        return texts.then(
            "tf_idf",
            vocabulary=self.hashes,
            idf=self.idf,
            weights=weights.astype(np.float32),
        )
