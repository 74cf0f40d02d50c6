"""Reading the CSV that /predict/file answers with."""

import csv
import io
import json
from collections.abc import Iterator
from typing import IO, Any

_LONGEST_CELL = 1 << 24


def predictions_in(content: IO[bytes], kept: int) -> Iterator[dict[str, Any]]:
    """Yield each row as a prediction, with its `kept` cells, `reasons` and `warnings`."""
    content.seek(0)
    csv.field_size_limit(_LONGEST_CELL)
    for row in csv.DictReader(io.TextIOWrapper(content, "utf-8", newline="")):
        *cells, (_, warnings) = row.items()
        found: dict[str, Any] = {"kept": dict(cells[:kept])}
        for name, cell in cells[kept:]:
            if name.startswith("probability_"):
                label = name.removeprefix("probability_")
                found.setdefault("probabilities", {})[label] = float(cell)
            elif name == "label_set":
                found[name] = json.loads(cell)
            elif name.endswith("_text"):
                found.setdefault("reason_texts", []).extend(
                    [cell.removeprefix("'")] if cell else []
                )
            elif name.endswith("_contribution"):
                column = row[name.removesuffix("_contribution")]
                found.setdefault("reasons", {}).update({column: float(cell)} if cell else {})
            elif not name.startswith("reason_"):
                found[name] = cell if name in ("label", "model_id") else float(cell)
        # In CSV, a label that looks like a formula has an apostrophe before it.
        if "label" in found and found["label"] not in found["probabilities"]:
            found["label"] = found["label"][1:]
        yield found | {"warnings": warnings.split("\t") if warnings else []}
