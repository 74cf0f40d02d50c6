"""A model's out-of-fold answers as a table."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from foldstack.arrays import Integers, Targets
from foldstack.errors import Conflict, quoted
from foldstack.model.predictor import Predictor
from foldstack.model.trained import OutOfFold
from foldstack.tasks.formatting import as_columns, as_lists
from foldstack.tasks.target import Fields, Part, Target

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
        columns: Fields = {"row": positions[chosen] + 1}
        for part in target.parts_or_whole:
            answers = as_columns(part.target, part.target.fields(part.outputs_of(stack[chosen])))
            own = {
                "label": _truths(part, targets[chosen]),
                "prediction": answers.pop(next(iter(answers))),
            }
            prefix = f"{part.name}." if target.parts else ""
            columns |= {prefix + name: values for name, values in (own | answers).items()}
        for member, outputs in kept.members.items():
            own = as_columns(target, target.bare_fields(outputs[chosen]))
            columns |= {f"{member}/{name}": values for name, values in own.items()}
        return pa.record_batch(columns)

    return map(batch, np.array_split(scored, min(batches, len(scored))))


def _truths(part: Part, targets: Targets) -> pa.Array:
    """Return a target's true values as users know them, with null where a row lacks it."""
    own, known = part.targets_of(targets)
    values = as_lists(part.target, own > 0) if own.ndim > 1 else pa.array(part.target.decode(own))
    places = np.full(len(targets), -1)
    places[known] = np.arange(len(known))
    return values.take(pa.array(places, mask=places < 0))
