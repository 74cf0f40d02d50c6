"""Tables from where they live: a file, a frame, a Parquet folder, an address or a query.

Each becomes one file on the caller's side, which is then read or uploaded like any other. The
server must never import this package, since it calls the addresses that it is given.
"""

from collections.abc import Callable

SizeCheck = Callable[[int], None]
"""It is told how many bytes have come so far, and raises if they are too many."""
