"""What a file was read as."""

import numpy as np

from tests.support.samples import read


def values(content, **options):
    """Each column as the model would see it."""
    with read(content, **options) as table:
        result = {}
        for name in table.names:
            cells = table.cells(name)
            numeric = np.isfinite(cells.numbers).any()
            parsed = cells.numbers if numeric else np.array(cells.keys, object)
            result[name] = [None if v != v or v == "" else v for v in parsed[cells.index].tolist()]
        return result


def reading_codes(content, **options):
    with read(content, **options) as table:
        return {warning.code for warning in table.warnings}
