"""The terms of a text column that a fit knows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.runtime.graph import Node
from foldstack.runtime.terms import directory_of, rows_with_each_term, tf_idf

_FEWEST_ROWS_WITH_A_TERM = 2


@dataclass(frozen=True)
class Vocabulary:
    hashes: Integers
    rarities: Vector
    """The inverse document frequencies."""

    @classmethod
    def of(cls, texts: Matrix, most_terms: int) -> "Vocabulary":
        counts = rows_with_each_term(texts)
        recurring = np.flatnonzero(counts >= _FEWEST_ROWS_WITH_A_TERM)
        hashes = np.sort(recurring[np.argsort(-counts[recurring], kind="stable")[:most_terms]])
        return cls(hashes, 1 + np.log((1 + len(texts)) / (1 + counts[hashes])))

    def __len__(self) -> int:
        return len(self.hashes)

    def tf_idf(self, texts: Matrix) -> Any:
        """A sparse matrix with a column for each term."""
        values, places, starts = tf_idf(
            texts, self.hashes, directory_of(self.hashes), self.rarities
        )
        return csr_array((values, places, starts.astype(np.int32)), (len(texts), len(self)))

    def times(self, texts: Node, weights: Matrix) -> Node:
        """The operator for `tf_idf(texts) @ weights`."""
        return texts.then(
            "terms",
            vocabulary=self.hashes,
            rarities=self.rarities,
            weights=weights.astype(np.float32),
        )
