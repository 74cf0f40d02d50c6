"""The names of the array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
Vector = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Targets = NDArray[Any]
"""The target of each row, as its task encodes it."""
Choices = NDArray[Any]
"""The answer for each row, as its task's metrics take it."""

BYTES_PER_NUMBER = 6
"""A text lies in a matrix as UTF-8, with so many bytes to a float, which holds them exactly."""
