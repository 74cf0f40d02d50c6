"""Reading the CSV that /predict/file answers with."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from typing import IO, Any

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_CELL_WARNING = re.compile(rf"{_QUOTED} in {_QUOTED} .*?, so [^.]*\.")
_LONGEST_CELL = 1 << 24


class ScoredFile:
    def __init__(self, content: IO[bytes], headers: Mapping[str, str], kept: int) -> None:
        content.seek(0)
        csv.field_size_limit(_LONGEST_CELL)
        self._rows = csv.DictReader(io.TextIOWrapper(content, "utf-8", newline=""))
        self._kept = kept
        self._lengths = [
            int(each) for each in headers.get("foldstack-file-warnings", "").split(",") if each
        ]
        self.warnings: list[str] = []
        """About the whole file. They are known once the first row is read."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for row in self._rows:
            rest = row["warnings"]
            while self._lengths:
                length = self._lengths.pop(0)
                self.warnings.append(rest[:length])
                rest = rest[length + 1 :]
            yield self._prediction(row) | {"warning_list": _CELL_WARNING.findall(rest)}

    def _prediction(self, row: dict[str, str]) -> dict[str, Any]:
        *cells, _ = row.items()
        answers = dict(cells[self._kept :])
        found: dict[str, Any] = {"kept": dict(cells[: self._kept])}
        if (label := answers.get("label")) is None:
            found |= {name: float(answers[name]) for name in ("value", "low", "high")}
        else:
            shares = {
                name.removeprefix("probability_"): float(share)
                for name, share in answers.items()
                if name.startswith("probability_")
            }
            # In CSV, a label that looks like a formula has an apostrophe before it.
            found |= {"label": label if label in shares else label[1:], "probabilities": shares}
        if reasons := [name for name in answers if re.fullmatch("reason_[0-9]+", name)]:
            found["reasons"] = {answers[n]: float(answers[f"{n}_contribution"]) for n in reasons}
        return found | {"warnings": row["warnings"]}
