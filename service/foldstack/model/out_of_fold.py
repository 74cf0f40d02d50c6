"""A model's out-of-fold answers as a table."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from foldstack.arrays import Integers
from foldstack.errors import Conflict, quoted
from foldstack.model.predictor import Predictor
from foldstack.model.trained import OutOfFold
from foldstack.tasks.formatting import as_columns, member_fields
from foldstack.tasks.target import Target

_CELLS_PER_BATCH = 200_000


def backtest_batches(predictor: Predictor) -> Iterator[pa.RecordBatch]:
    from foldstack.model.forecasting.answers import backtest_columns

    assert predictor.history is not None
    table = pa.table(backtest_columns(predictor.forecaster.target, predictor.history))
    return iter(table.to_batches(_CELLS_PER_BATCH // table.num_columns))


def out_of_fold_batches(
    model_id: str, target: Target, kept: OutOfFold | None
) -> Iterator[pa.RecordBatch]:
    """Give a line for each training row that the stack could score out of fold."""
    if kept is None:
        raise Conflict(
            f"{model_id} came from a model file, which holds no out-of-fold predictions."
        )
    stack, targets, positions = kept.stack, kept.targets, kept.positions
    if stack is None or targets is None or positions is None:
        raise Conflict(
            f"{model_id} was stored without its out-of-fold predictions. To get a version that "
            f"has them, train with `from_model` set to {quoted(model_id)} and no other changes."
        )
    scored = np.flatnonzero(~np.isnan(stack[:, 0]))
    batches = 1 + stack.size * (1 + len(kept.members)) // _CELLS_PER_BATCH

    def batch(chosen: Integers) -> pa.RecordBatch:
        answers = as_columns(target, target.fields(stack[chosen]))
        columns = {"row": positions[chosen] + 1, "label": target.decode(targets[chosen])}
        columns |= {"prediction": answers.pop(next(iter(answers))), **answers}
        for member, outputs in kept.members.items():
            own = as_columns(target, member_fields(target, outputs[chosen]))
            columns |= {f"{member}/{name}": values for name, values in own.items()}
        return pa.record_batch(columns)

    return map(batch, np.array_split(scored, min(batches, len(scored))))
