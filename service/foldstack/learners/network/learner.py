import math
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import Field

from foldstack.arrays import Integers, Matrix
from foldstack.learners.base import (
    FitInput,
    FittedModel,
    History,
    Learner,
    SeededLearner,
    StagedModel,
)
from foldstack.learners.cost import Cost, rotation_seconds
from foldstack.learners.feature_scaling import whitening
from foldstack.learners.fitting import epoch, inner_history
from foldstack.learners.mlp import LayerSizes
from foldstack.learners.network.training import Floats, layer_starts, run_epoch, split_layers
from foldstack.preprocessing.size import FoldSize
from foldstack.runtime.graph import Node
from foldstack.tasks.base import Loss

# A round is an epoch, or this many rows of a larger table, so that a deadline is noticed soon.
_ROWS_PER_ROUND = 16_384


@dataclass
class _Network(StagedModel):
    sizes: Integers
    weights: Floats
    stretch: Matrix | None
    loss: Loss
    history: History
    snapshots: dict[int, Floats] = field(default_factory=dict)

    def rewind(self, rounds: int) -> None:
        self.weights, self.snapshots = self.snapshots[rounds], {}

    def layers(self) -> list[tuple[Any, Any]]:
        (weights, bias), *rest = split_layers(self.weights, self.sizes)
        return [(weights if self.stretch is None else self.stretch @ weights, bias), *rest]

    def predict(self, features: Matrix) -> Matrix:
        *hidden, (weights, bias) = self.layers()
        for hidden_weights, hidden_bias in hidden:
            features = np.maximum(features @ hidden_weights + hidden_bias, 0)
        return self.loss.outputs(features @ weights + bias)

    def export(self, features: Node) -> Node:
        *hidden, (last_weights, last_bias) = self.layers()
        for weights, bias in hidden:
            features = features.dense(weights, bias, "relu")
        return features.dense(last_weights, last_bias, self.loss.link)


class AveragedNetwork(SeededLearner):
    """A ReLU network with dropout, trained by AdamW. It serves the running mean of its weights."""

    algorithm = "averaged_network"
    preprocessing = "robust"
    compiles_its_trainer = takes_weights = True

    hidden_layer_sizes: LayerSizes = [128, 64]
    learning_rate: float = Field(3e-3, ge=1e-6, le=1)
    weight_decay: float = Field(0.05, ge=0, le=10)
    dropout: float = Field(0.1, ge=0, le=0.9)
    batch_size: int = Field(64, ge=1, le=8192)
    whitening: float = Field(0, ge=0, le=1)
    """How far correlated features are decorrelated first."""
    max_iter: int = Field(200, ge=1, le=5000)
    early_stopping: bool = True
    """Stop at the round that does best over all the folds."""

    @property
    def stops_early(self) -> bool:
        return self.early_stopping

    def cost(self, size: FoldSize, rows: int, width: int) -> Cost:
        weights = sum(a * b for a, b in pairwise([width, *self.hidden_layer_sizes, size.outputs]))
        per_row = 1e-6 + weights * (1.2e-10 + 1.5e-9 / self.batch_size)
        whitening_seconds = self.whitening * rotation_seconds(rows, width, width)
        per_round = (min(rows, _ROWS_PER_ROUND) + min(size.held_rows, 30_000) / 4) * per_row
        return Cost(size.held_rows * weights * 1e-10 + whitening_seconds, per_round, 4, 30)

    def fit(self, given: FitInput) -> StagedModel:
        rows, random = given.rows, np.random.default_rng(self.seed(given))
        stretch = whitening(rows, self.whitening) if self.whitening else None
        features = (rows.matrix if stretch is None else rows.matrix @ stretch).astype(np.float32)
        sizes = np.array([features.shape[1], *self.hidden_layer_sizes, rows.task.outputs])
        starts = layer_starts(sizes)
        state = np.zeros((4, starts[-1]), np.float32)
        for weights, bias in split_layers(state[0], sizes):
            weights[:] = random.uniform(-1, 1, weights.shape) / np.sqrt(len(weights))
            bias[:] = random.uniform(-1, 1, bias.shape) / np.sqrt(len(weights))
        loss = rows.task.symmetric_loss
        bias[:] = loss.starting_scores(rows.targets, rows.weights)
        kept = np.append(random.random(1 << 15) >= self.dropout, True)
        masks = (kept / (1 - self.dropout)).astype(np.float32)

        network = _Network(sizes, state[3], stretch, loss, History(patience=8))
        per_round = min(len(rows), _ROWS_PER_ROUND)
        memory = max(50.0, 3 * per_round / self.batch_size)
        settings = self.batch_size, self.learning_rate, self.weight_decay, memory
        held = given.validation
        held_features: Any = held and held.matrix.astype(np.float32)
        step, next_check, queue = 0, 1, np.empty(0, np.int64)
        for round_ in range(1, (given.rounds or self.max_iter) + 1):
            if len(queue) < per_round:
                queue = np.append(queue, epoch(rows, random))
            order, queue = queue[:per_round], queue[per_round:]
            step = run_epoch(
                features, rows.targets, order, sizes, starts, state, masks, step, *settings
            )
            late = network.history.is_over(0, given.deadline)
            if held and (round_ in (next_check, self.max_iter) or late):
                next_check += 1 + round_ // 8
                network.snapshots[round_] = state[3].copy()
                outputs = network.predict(held_features)
                network.history.record(round_, held.loss_of(outputs))
                if network.history.is_over(round_, given.deadline):
                    break
        return network


class NeuralCombiner(Learner):
    """A small network. Its shape and its rounds are chosen on an inner holdout."""

    algorithm = "neural"
    roles = ("combiner",)
    takes_weights = True

    shapes: list[LayerSizes] = Field([[8], [32], [32, 16]], min_length=1, max_length=10)
    """The hidden layers to try."""

    def fit(self, given: FitInput) -> FittedModel:
        networks = [
            AveragedNetwork(hidden_layer_sizes=shape, learning_rate=0.01, dropout=0, batch_size=32)
            for shape in self.shapes
        ]
        best, rounds, least = networks[0], 50, math.inf
        for network in networks:
            history = inner_history(network, given, share=0.25)
            if history and (loss := history.losses[history.best_round]) < least:
                best, rounds, least = network, history.best_round, loss
        return best.fit(replace(given, rounds=rounds))
