"""Reading the CSV that /predict/file answers with."""

import csv
import io
import json
from collections.abc import Collection, Iterator
from typing import IO, Any

_LONGEST_CELL = 1 << 24


def predictions_in(
    content: IO[bytes], kept: int, targets: Collection[str]
) -> Iterator[dict[str, Any]]:
    """Yield each row as a prediction, with its `kept` cells, `reasons` and `warnings`."""
    content.seek(0)
    csv.field_size_limit(_LONGEST_CELL)
    longest_first = sorted(targets, key=len, reverse=True)
    for row in csv.DictReader(io.TextIOWrapper(content, "utf-8", newline="")):
        *cells, (_, warnings) = row.items()
        by_target: dict[str | None, dict[str, str]] = {None: {}}
        for name, cell in cells[kept:]:
            bare = name.removeprefix("'")
            target = next(
                (t for t in longest_first if f"{t}." in (name[: len(t) + 1], bare[: len(t) + 1])),
                None,
            )
            field = name if target is None else name.partition(f"{target}.")[2]
            by_target.setdefault(target, {})[field] = cell
        found = {"kept": dict(cells[:kept])} | _prediction(by_target.pop(None))
        if by_target:
            found["targets"] = {name: _prediction(own) for name, own in by_target.items()}
        yield found | {"warnings": warnings.split("\t") if warnings else []}


def _prediction(cells: dict[str, str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, cell in cells.items():
        if name.startswith("probability_"):
            found.setdefault("probabilities", {})[name.removeprefix("probability_")] = float(cell)
        elif name in ("labels", "label_set"):
            found[name] = json.loads(cell)
        elif name.endswith("_text"):
            found.setdefault("reason_texts", []).extend([cell.removeprefix("'")] if cell else [])
        elif name.endswith("_contribution"):
            column = cells[name.removesuffix("_contribution")]
            found.setdefault("reasons", {}).update({column: float(cell)} if cell else {})
        elif not name.startswith("reason_"):
            found[name] = cell if name in ("label", "model_id") else float(cell)
    # In CSV, a label that looks like a formula has an apostrophe before it.
    if "label" in found and found["label"] not in found["probabilities"]:
        found["label"] = found["label"][1:]
    return found
