"""Showing on standard error how a training is getting on."""

import sys
import time
from typing import Self

from foldstack.schemas.base import Notice

_WIDTH = 79


class ProgressLine:
    """One line that is rewritten in a terminal or a notebook, and a line per stage in a log."""

    def __init__(self, visible: bool) -> None:
        self._visible = visible and sys.stderr is not None
        self._rewrites = self._visible and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._started, self._stage, self._line = time.monotonic(), "", ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()

    def show(self, share: float, stage: str) -> None:
        line = f"{share:4.0%} {time.monotonic() - self._started:4.0f} s  {stage}"[:_WIDTH]
        if self._rewrites and line != self._line:
            self._write(f"\r{line:{len(self._line)}}")
            self._line = line
        elif not self._rewrites and stage != self._stage:
            self._write(f"{line}\n")
        self._stage = stage

    def finish(self, warnings: list[Notice], summary: str) -> None:
        self._clear()
        for warning in warnings:
            self._write(f"Warning: {warning.message}\n")
        seconds = time.monotonic() - self._started
        self._write(f"Trained in {seconds:.0f} s. {summary}\n")

    def _clear(self) -> None:
        if self._line:
            self._write(f"\r{'':{len(self._line)}}\r")
            self._line = ""

    def _write(self, text: str) -> None:
        if self._visible:
            print(text, end="", file=sys.stderr, flush=True)
