"""Learns the order in which `auto` tries its candidates, from the tables that are not held out."""

import argparse
import json
import time
from dataclasses import dataclass, replace
from pathlib import Path

import joblib
import numpy as np

from benchmarks.tables import load_tables, names_of
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.dataset.roles import assign_roles
from foldstack.interface.tables import open_table
from foldstack.schemas.jobs import TrainRequest
from foldstack.settings import Settings
from foldstack.tasks import task_names
from foldstack.training.preprocessing.size import FoldSize
from foldstack.training.rows import rows_with_codes_as_categories
from foldstack.training.search.candidates import LARGE_ROWS, candidates
from foldstack.training.search.portfolio import ORDERS, order_name, sized
from foldstack.training.search.pruning import weighed
from foldstack.training.stack import canary_rows
from foldstack.training.stacking.fold_fit import FoldJob, pooled_rounds
from foldstack.training.validation.folds import k_folds

FIRST = "boosted_trees"  # It is quick, and its rounds tell whether larger trees will pay.
FOLDS, SCORED_ROWS, SECONDS_PER_FIT = 4, 2500, 4
WEIGHT_OF_THE_OTHER_TASK = 0.3
USUAL_GAIN = 0.03  # Gains beyond it count ever less, so that one table cannot rule.
PRICE_OF_TIME = 0.3


@dataclass
class Trial:
    """Every candidate's outputs on some held rows of one table."""

    rows: TrainingData
    outputs: dict
    seconds: dict
    large: bool

    def loss(self, names):
        rows = replace(self.rows, matrix=np.hstack([self.outputs[name] for name in names]))
        blended = np.empty_like(self.outputs[FIRST])
        for fit, held in k_folds(rows, FOLDS, 0):
            blended[held] = weighed(rows.take(fit)).predict(rows.matrix[held])
        return np.log(rows.loss_of(blended))


def try_candidates(data, name, split):
    (table,) = load_tables(data, [name])
    request = TrainRequest(target=table.target, task=table.task)
    with open_table(table.split(split)[0], {}, Settings()) as read:
        roles, _ = assign_roles(read, request, Settings())
        rows = rows_with_codes_as_categories(read, roles, request)[1]
    folds, canary = k_folds(rows, FOLDS, split), canary_rows(rows)
    folds = folds[: -(-SCORED_ROWS // len(folds[0].held))]
    size = FoldSize.of(rows, len(folds[0].fit), len(folds[0].held), 0)
    held = rows.without_columns().take(np.concatenate([fold.held for fold in folds]))
    outputs, seconds, large = {}, {}, size.rows > LARGE_ROWS
    for member in candidates(large):
        spec, started = sized(member, rows.task, size), time.process_time()
        fits = [FoldJob(spec, fold, canary, 0, seconds=SECONDS_PER_FIT)(rows) for fold in folds]
        fits = [
            fit.export_at(rounds, fold.held, canary, rows)
            for fit, rounds, fold in zip(fits, pooled_rounds(fits), folds, strict=True)
        ]
        outputs[member.name] = np.vstack([fit.held_outputs for fit in fits])
        seconds[member.name] = (time.process_time() - started) / len(folds)
    return held, outputs, seconds, large


def learn_order(trials, task):
    """Again and again, the candidate that lowers the blend's loss most for its time."""
    weights = [1 if each.rows.task.name == task else WEIGHT_OF_THE_OTHER_TASK for each in trials]
    order, left = [FIRST], set(trials[0].outputs) - {FIRST}
    seconds = {name: np.mean([each.seconds[name] for each in trials]) for name in left}
    before = np.array([each.loss(order) for each in trials])
    while left:
        losses = {name: np.array([each.loss([*order, name]) for each in trials]) for name in left}
        gains = {
            name: np.average(np.arcsinh((before - own) / USUAL_GAIN), weights=weights)
            for name, own in sorted(losses.items())
        }
        best = max(gains, key=lambda name: gains[name] / seconds[name] ** PRICE_OF_TIME)
        print(task, best, f"{gains[best] * USUAL_GAIN:.2%}", f"{seconds[best]:.2f} s", flush=True)
        order, left, before = [*order, best], left - {best}, losses[best]
    return order


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, nargs="*", default=[1])
    parser.add_argument("--cache", help="a folder that keeps the fits for another run")
    options = parser.parse_args()
    tried = joblib.Memory(options.cache, verbose=0).cache(try_candidates)
    in_parallel = joblib.Parallel(n_jobs=-1)
    results = in_parallel(
        joblib.delayed(tried)(options.data, name, split)
        for name in names_of(options.data, held_out=False)
        for split in options.splits
    )
    trials = [Trial(*each) for each in results]
    cells = [(task, large) for large in (False, True) for task in task_names()]
    orders = in_parallel(
        joblib.delayed(learn_order)([each for each in trials if each.large == large], task)
        for task, large in cells
    )
    learnt = {order_name(*cell): order for cell, order in zip(cells, orders, strict=True)}
    ORDERS.write_text(json.dumps(learnt, indent=2) + "\n")


if __name__ == "__main__":
    main()
