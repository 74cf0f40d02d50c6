"""Learns which candidates `auto` tries, and in what order, on real and generated tables."""

import argparse
import json
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import joblib
import numpy as np

from benchmarks.generated import mixed
from benchmarks.tables import load_tables, names_of
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.dataset.roles import assign_roles
from foldstack.interface.tables import open_table
from foldstack.schemas.jobs import TrainRequest
from foldstack.settings import Settings
from foldstack.training.preprocessing.size import FoldSize
from foldstack.training.rows import studied_rows
from foldstack.training.search.agenda import LEADING_MEMBERS, features_pay
from foldstack.training.search.candidates import FIRST, GENERATING_FIRST, LARGE_ROWS, candidates
from foldstack.training.search.portfolio import FAST, ORDERS, sized
from foldstack.training.search.pruning import weighed
from foldstack.training.stack import canary_rows
from foldstack.training.stacking.fold_fit import FoldJob, pooled_rounds
from foldstack.training.validation.folds import k_folds

FOLDS, SCORED_ROWS, SECONDS_PER_FIT = 4, 2000, 6
SMALL_GENERATED, LARGE_GENERATED = 60, 6
WEIGHT_OF_A_REAL_TABLE = 2  # So that they count about as much in all as the generated ones.
MOST_MEMBERS, NO_GAIN = 16, 0.0002
USUAL_GAIN = 0.03  # Gains beyond it count ever less, so that one table cannot rule.
PRICE_OF_TIME = 0.3
RESCUE = 0.02  # A candidate that gains this much on any one table stays, whatever its mean gain.


def table_of(data, name):
    if isinstance(name, str):
        return next(load_tables(data, [name]))
    return mixed(*name)


def try_candidates(data, name):
    table = table_of(data, name)
    request = TrainRequest(target=table.target, task=table.task, validation="random")
    with open_table(table.split(1)[0], {}, Settings()) as read:
        rows = studied_rows(read, assign_roles(read, request, Settings())[0], request)[1]
    folds, canary = k_folds(rows, FOLDS, 1), canary_rows(rows)
    folds = folds[: -(-SCORED_ROWS // len(folds[0].held))]
    size = FoldSize.of(rows, len(folds[0].fit), len(folds[0].held), 0)
    held = rows.without_columns().take(np.concatenate([fold.held for fold in folds]))
    outputs, seconds, large, for_all = {}, {}, size.rows > LARGE_ROWS, False
    for member in candidates(large):
        spec, started = sized(member, rows.task, size), time.process_time()
        spec = replace(spec, generate_features=spec.generate_features or for_all)
        fits = [FoldJob(spec, fold, canary, 0, seconds=SECONDS_PER_FIT)(rows) for fold in folds]
        fits = [
            fit.export_at(rounds, fold.held, canary, rows)
            for fit, rounds, fold in zip(fits, pooled_rounds(fits), folds, strict=True)
        ]
        outputs[member.name] = np.vstack([fit.held_outputs for fit in fits])
        seconds[member.name] = (time.process_time() - started) / len(folds)
        if member.name == GENERATING_FIRST:
            losses = (held.loss_of(outputs[each]) for each in (FIRST, GENERATING_FIRST))
            for_all = features_pay(*losses, len(held))
    return held, outputs, seconds, large, isinstance(name, str)


@dataclass
class Trial:
    """Every candidate's outputs on some held rows of one table."""

    rows: TrainingData
    outputs: dict
    seconds: dict
    large: bool
    is_real: bool
    losses: dict = field(default_factory=dict)

    def loss(self, names):
        """Return the logarithm of the blend's loss, with weights that were fitted on other rows."""
        if (key := frozenset(names)) not in self.losses:
            rows = replace(self.rows, matrix=np.hstack([self.outputs[name] for name in names]))
            blended = np.empty_like(self.outputs[FIRST])
            for fit, held in k_folds(rows, 3, 0):
                blended[held] = weighed(rows.take(fit)).predict(rows.matrix[held])
            self.losses[key] = np.log(rows.loss_of(blended))
        return self.losses[key]


def mean_gain(trials, before, after):
    gains = np.array([each.loss(before) - each.loss(after) for each in trials])
    weights = [WEIGHT_OF_A_REAL_TABLE if each.is_real else 1 for each in trials]
    return np.average(np.arcsinh(gains / USUAL_GAIN), weights=weights) * USUAL_GAIN


def learn_order(trials):
    """Again and again, add the candidate that lowers the blend's loss most for its time.

    Gains shrink as the blend grows, so only the candidate that led last time is tried again.
    """
    order = [FIRST, GENERATING_FIRST]
    worth = {name: np.inf for name in trials[0].outputs if name not in order}
    while worth and len(order) < MOST_MEMBERS:
        tried = set()
        while (best := max(worth, key=worth.get)) not in tried:
            seconds = np.mean([each.seconds[best] for each in trials])
            worth[best] = mean_gain(trials, order, [*order, best]) / seconds**PRICE_OF_TIME
            tried.add(best)
        order.append(best)
        del worth[best]
    return order


def learn_portfolio(trials):
    """Learn the order, and cut it where orders learnt on half the tables stop helping the rest."""
    halves = trials[::2], trials[1::2]
    orders = [learn_order(each) for each in halves]
    lengths = range(2, MOST_MEMBERS + 1)
    gains = [
        np.mean(
            [mean_gain(b, a[:1], a[:length]) for a, b in zip(orders, halves[::-1], strict=True)]
        )
        for length in lengths
    ]
    print(len(trials), "tables", *orders, *(f"{gain:.2%}" for gain in gains), flush=True)
    length = next(n for n, gain in zip(lengths, gains, strict=True) if gain > max(gains) - NO_GAIN)
    order = learn_order(trials)[: max(length, LEADING_MEMBERS)]
    rescuers = [
        name
        for name in trials[0].outputs
        if name not in order
        and any(each.loss(order) - each.loss([*order, name]) > RESCUE for each in trials)
    ]
    return list(dict.fromkeys([*order, *rescuers, *FAST]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", help="a folder that keeps the fits for another run")
    options = parser.parse_args()
    tried = joblib.Memory(options.cache, verbose=0).cache(try_candidates)
    names = names_of(options.data, held_out=False)
    names += [(seed, False) for seed in range(SMALL_GENERATED)]
    names += [(seed, True) for seed in range(LARGE_GENERATED)]
    in_parallel = joblib.Parallel(n_jobs=-1)
    trials = [
        Trial(*own) for own in in_parallel(joblib.delayed(tried)(options.data, n) for n in names)
    ]
    small, large = in_parallel(
        joblib.delayed(learn_portfolio)([each for each in trials if each.large == large])
        for large in (False, True)
    )
    ORDERS.write_text(json.dumps({"small": small, "large": large}, indent=2) + "\n")


if __name__ == "__main__":
    main()
