"""A trained model as Python callers hold it: the public face of a predictor."""

import io
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa

from foldstack.data.columns.table_encoding import encode_table
from foldstack.data.parsing.values import cell_text
from foldstack.data.readers.frames import is_frame
from foldstack.data.table import PackedTable
from foldstack.interface.report import Report
from foldstack.interface.tables import Data, open_table
from foldstack.model.explanations import Explainer, check_cost
from foldstack.model.file import read_model_file, write_model_file
from foldstack.model.lineage import Lineage
from foldstack.model.out_of_fold import out_of_fold_batches
from foldstack.model.table_scoring import WARNINGS, TableScorer
from foldstack.model.trained import Trained
from foldstack.schemas import models
from foldstack.schemas.base import Request, new_id, validated
from foldstack.schemas.predictions import Coverage
from foldstack.settings import Limits


class _Options(Request):
    coverage: Coverage | None


class Model:
    """What `foldstack.train` and `foldstack.load` give."""

    def __init__(self, trained: Trained, tables: Lineage[PackedTable] | None = None) -> None:
        self._trained = trained
        self._tables = tables or Lineage()
        """What it was trained on, for restacking. A file does not hold them."""

    @property
    def info(self) -> models.Model:
        """The fields of `GET /models/{ref}`, such as `classes`, `recipe` and `warnings`."""
        return self._trained.predictor.model.model_copy(deep=True)

    @property
    def report(self) -> Report:
        """The training report, from rows that each fit had not seen."""
        return Report.of(self._trained.report.model_copy(deep=True))

    @property
    def leaderboard(self) -> pd.DataFrame:
        """The stack and its members, best first, with the model's own metric leading."""
        model = self._trained.predictor.model
        lines = [
            {
                "kind": e.kind,
                "weight": e.weight,
                "threshold": e.threshold,
                model.metric: None,
                **e.metrics,
            }
            for e in model.leaderboard
        ]
        return pd.DataFrame(lines, pd.Index([e.name for e in model.leaderboard], name="name"))

    @property
    def out_of_fold(self) -> pd.DataFrame:
        """The answers for the training rows, each from fits that had not seen it."""
        batches = out_of_fold_batches(self._trained.predictor, self._trained.out_of_fold)
        return pa.Table.from_batches(batches).to_pandas()

    def predict(
        self,
        data: Data,
        *,
        keep: Sequence[str] = (),
        strict: bool = False,
        coverage: float | None = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """For each row its `label`, `probability_<class>` for each class, and `warnings`.

        Regression gives `value`, and `low` and `high` at the `coverage`, which is 0.9 by default.
        `keep` names columns to copy through, and `strict` refuses cells that cannot be used. Other
        arguments are reading options, such as `date_order`.
        """
        predictor, keep = self._trained.predictor, [keep] if isinstance(keep, str) else keep
        coverage = validated(_Options, {"coverage": coverage}).coverage
        if is_frame(data) and not len(data):
            columns = dict.fromkeys(keep, ()) | predictor.decision.columns(predictor.no_outputs)
            answers = pd.DataFrame(columns | {WARNINGS: ()})
        else:
            with open_table(data, reading, Limits.read()) as table, _threads() as threads:
                scorer = TableScorer(predictor, table, keep, strict, coverage)
                answers = pa.Table.from_batches(scorer.batches(threads)).to_pandas()
        if isinstance(data, pd.DataFrame):
            answers.index = data.index
            for name in data.columns.drop_duplicates(keep=False).intersection(keep):
                answers[name] = data[name].array  # In its own type, where a file has only text.
        return answers

    def explain(self, data: Data, *, label: object = None, **reading: Any) -> pd.DataFrame:
        """How far each column moves each row's answer from the usual one, which is `attrs["base"]`.

        The answer is the amount or the probability of `label`: by default the positive class, else
        the row's predicted one. For classes, the base is a dictionary by class.
        """
        predictor, limits = self._trained.predictor, Limits.read()
        matrix = np.empty((0, len(predictor.encoder.inputs)))
        if not is_frame(data) or len(data):
            with open_table(data, reading, limits) as table:
                check_cost(predictor, table.row_count, limits)
                _, matrix, _ = encode_table(predictor.encoder, table)
        with _threads() as threads:
            asked = None if label is None else cell_text(label)
            explained = Explainer(predictor, threads).explain(matrix, asked)
        index = data.index if isinstance(data, pd.DataFrame) else None
        frame = pd.DataFrame(explained.contributions, index, predictor.encoder.names)
        bases = dict(zip(explained.labels, explained.bases.tolist(), strict=True))
        frame.attrs["base"] = bases.get(None, bases)
        return frame

    def evaluate(self, data: Data, *, by: Sequence[str] = (), **reading: Any) -> Report:
        """Score the model on labelled rows, and on each segment of the columns `by`.

        Other arguments are reading options.
        """
        from foldstack.evaluation.evaluate import evaluate

        known, limits = {self._trained.predictor: self._trained.fingerprints}, Limits.read()
        by = [by] if isinstance(by, str) else [str(name) for name in by]
        with open_table(data, reading, limits) as table, _threads() as threads:
            return Report.of(evaluate(known, table, limits, threads, by))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .foldstack file. One that is there already stays until the new one is whole."""
        path = Path(path).expanduser()
        partial = path.with_name(f".{new_id()}.partial")
        try:
            with partial.open("wb") as file:
                write_model_file(file, self._trained)
            partial.replace(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        finally:
            partial.unlink(missing_ok=True)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model's file, so it opens in later releases as that does."""
        write_model_file(file := io.BytesIO(), self._trained)
        return _unpickle, (file.getvalue(),)

    def __repr__(self) -> str:
        predictor = self._trained.predictor
        model, members = predictor.model, ", ".join(predictor.stack.member_names)
        return f"<foldstack.Model of {model.target!r} from {model.row_count:,} rows: {members}>"


def load(path: str | os.PathLike[str]) -> Model:
    """Read a .foldstack file. Nothing in it is unpickled, and all of it is checked."""
    with Path(path).expanduser().open("rb") as file:
        return Model(read_model_file(file, Limits.read()))


def _unpickle(content: bytes) -> Model:
    """Pickles name this function, so it must stay where it is."""
    unlimited: dict[str, Any] = dict.fromkeys(Limits.model_fields, sys.maxsize)
    return Model(read_model_file(io.BytesIO(content), Limits.model_construct(**unlimited)))


def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(joblib.cpu_count(), thread_name_prefix="foldstack")
