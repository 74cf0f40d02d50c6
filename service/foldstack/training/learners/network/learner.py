import math
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from foldstack.arrays import Integers, Matrix
from foldstack.runtime.graph import Node
from foldstack.runtime.links import SOFTNESS
from foldstack.tasks.losses import Loss
from foldstack.training.learners.base import (
    ANY_TASK,
    JOINT,
    LARGER,
    FitInput,
    FittedModel,
    History,
    Learner,
    LossLearner,
    SeededLearner,
    StagedModel,
)
from foldstack.training.learners.cost import Cost, rotation_seconds
from foldstack.training.learners.feature_scaling import whitening
from foldstack.training.learners.fitting import epoch, inner_history
from foldstack.training.learners.mlp import LayerSizes
from foldstack.training.learners.network.embedding import MOST_CURVES, Embedding
from foldstack.training.learners.network.training import (
    Floats,
    layer_starts,
    run_epoch,
    split_layers,
)
from foldstack.training.learners.slopes import labels_and_heads
from foldstack.training.preprocessing.size import FoldSize

# A round is an epoch, or this many rows of a larger table, so that a deadline is noticed soon.
_ROWS_PER_ROUND = 16_384
_FIRST_SHARE_OF_A_COSINE = 0.2
_ACTIVATIONS = {
    "relu": lambda scores: np.maximum(scores, 0),
    "smooth_relu": lambda scores: scores * (1 + scores / np.sqrt(scores**2 + SOFTNESS)) / 2,
}


@dataclass
class _Network(StagedModel):
    learner: "AveragedNetwork"
    sizes: Integers
    weights: Floats
    stretch: Matrix | None
    embedding: Embedding
    loss: Loss
    history: History
    snapshots: dict[int, Floats] = field(default_factory=dict)

    def rewind(self, rounds: int) -> None:
        self.weights, self.snapshots = self.snapshots[rounds], {}

    def predict(self, features: Matrix) -> Matrix:
        stretched = features if self.stretch is None else features @ self.stretch
        return self.of_stretched(stretched, self.embedding.places(stretched))

    def of_stretched(self, features: Matrix | Floats, places: Matrix) -> Matrix:
        (*hidden, (weights, bias)), cosines = self._parts()
        features = self.embedding.beside(features, places, cosines)
        for hidden_weights, hidden_bias in hidden:
            scores = features @ hidden_weights + hidden_bias
            features = _ACTIVATIONS[self.learner.activation](scores)
        return self.loss.outputs(features @ weights + bias)

    def export(self, features: Node) -> Node:
        layers, cosines = self._parts()
        if self.stretch is not None and self.embedding.width:
            features = features.dense(self.stretch)
        elif self.stretch is not None:
            layers[0] = self.stretch @ layers[0][0], layers[0][1]
        if self.embedding.width:
            features = self.embedding.export(
                features, self.sizes[0] - self.embedding.width, cosines
            )
        for weights, bias in layers[:-1]:
            features = features.dense(weights, bias, self.learner.activation)
        return self.loss.finished(features.dense(*layers[-1], self.loss.link))

    def _parts(self) -> tuple[list[tuple[Any, Any]], Floats]:
        """Return the layers, with the feature scales folded in, and the curves' weights."""
        (weights, bias), *rest = split_layers(self.weights, self.sizes)
        plain = self.sizes[0] - self.embedding.width
        scales, cosines = np.split(self.weights[layer_starts(self.sizes)[-1] :], [plain])
        scaled = weights[:plain] * (1 + self.learner.scaling * scales[:, None])
        return [(np.vstack([scaled, weights[plain:]]), bias), *rest], cosines


class AveragedNetwork(LossLearner, SeededLearner):
    """A ReLU network with dropout. It predicts with its averaged weights."""

    algorithm = "averaged_network"
    tasks = ANY_TASK + JOINT
    preprocessing = "robust"
    compiles_its_trainer = takes_weights = True
    changes = {
        LARGER: {"hidden_layer_sizes": 2},
        "stricter": {"weight_decay": 3, "dropout": 1.5},
        "looser": {"weight_decay": 0.25, "dropout": 0.5},
        "finer": {"smoothness": 0.6},
        "faster": {"learning_rate": 2.5},
        "slower": {"learning_rate": 0.4},
        "smoother": {"smoothness": 1.5},
    }

    hidden_layer_sizes: LayerSizes = [128, 64]
    learning_rate: float = Field(3e-3, ge=1e-6, le=1)
    weight_decay: float = Field(0.05, ge=0, le=10)
    dropout: float = Field(0.1, ge=0, le=0.9)
    batch_size: int = Field(64, ge=1, le=8192)
    whitening: float = Field(0, ge=0, le=1)
    """How strongly the features are decorrelated first, from 0 (not at all) to 1 (fully)."""
    activation: Literal["relu", "smooth_relu"] = "relu"
    curves: int = Field(0, ge=0, le=16)
    """How many learnt curves of each numeric feature the first layer gets, beside the feature."""
    smoothness: float = Field(2, ge=0, le=4)
    """How smooth the learnt curves are. A lower value lets them take finer steps."""
    scaling: float = Field(0, ge=0, le=100)
    """How fast each feature's own scale is learnt, relative to the weights."""
    optimizer: Literal["adamw", "muon"] = "adamw"
    """Muon orthogonalises the steps of the hidden layers, and leaves the rest to AdamW."""
    max_iter: int = Field(200, ge=1, le=5000)
    early_stopping: bool = True
    """Stop at the round that does best over all the folds."""

    @property
    def stops_early(self) -> bool:
        return self.early_stopping

    def cost(self, size: FoldSize, rows: int, width: int) -> Cost:
        width += min(self.curves * size.quantities, MOST_CURVES)
        weights = sum(a * b for a, b in pairwise([width, *self.hidden_layer_sizes, size.outputs]))
        per_row = 1e-6 + weights * (1.2e-10 + 1.5e-9 / self.batch_size)
        if self.optimizer == "muon":
            per_row += weights * max(self.hidden_layer_sizes) * 1.6e-10 / self.batch_size
        whitening_seconds = self.whitening * rotation_seconds(rows, width, width)
        per_round = (min(rows, _ROWS_PER_ROUND) + min(size.held_rows, 30_000) / 4) * per_row
        return Cost(size.held_rows * weights * 1e-10 + whitening_seconds, per_round, 4, 30)

    def sized_for(self, rows: int, scores: int) -> Self:
        return self.model_copy(update={"max_iter": self.max_iter + rows // 2000})

    def changed(self, change: str) -> Self:
        is_idle = "smoothness" in self.changes[change] and not self.curves
        return self if is_idle else super().changed(change)

    def fit(self, given: FitInput) -> StagedModel:
        rows, random = given.rows, np.random.default_rng(self.seed(given))
        stretch = whitening(rows, self.whitening) if self.whitening else None
        features = (rows.matrix if stretch is None else rows.matrix @ stretch).astype(np.float32)
        embedding = Embedding.of(features, self.curves, self.smoothness)
        places = embedding.places(features).astype(np.float32)
        loss = rows.task.symmetric_loss
        sizes = np.array(
            [features.shape[1] + embedding.width, *self.hidden_layer_sizes, loss.scores]
        )
        starts = layer_starts(sizes)
        state = np.zeros((4, starts[-1] + features.shape[1] + embedding.weight_count), np.float32)
        for weights, bias in split_layers(state[0], sizes):
            weights[:] = random.uniform(-1, 1, weights.shape) / np.sqrt(len(weights))
            bias[:] = random.uniform(-1, 1, bias.shape) / np.sqrt(len(weights))
        state[0, starts[-1] + features.shape[1] :] = random.normal(
            0, _FIRST_SHARE_OF_A_COSINE, embedding.weight_count
        )
        bias[:] = loss.starting_scores(rows.targets, rows.weights)
        kept = np.append(random.random(1 << 15) >= self.dropout, True)
        masks = (kept / (1 - self.dropout)).astype(np.float32)

        network = _Network(self, sizes, state[3], stretch, embedding, loss, History(patience=8))
        per_round = min(len(rows), _ROWS_PER_ROUND)
        memory = max(50.0, 3 * per_round / self.batch_size)
        settings = (
            self.batch_size,
            self.learning_rate,
            self.weight_decay,
            memory,
            float(self.scaling),
            self.activation != "relu",
            self.optimizer == "muon",
        )
        labels = labels_and_heads(loss, rows.targets)
        held = given.validation
        if held:
            stretched = held.matrix if stretch is None else held.matrix @ stretch
            held_inputs = stretched.astype(np.float32), embedding.places(stretched)
        step, next_check, queue = 0, 1, np.empty(0, np.int64)
        for round_ in range(1, (given.rounds or self.max_iter) + 1):
            if len(queue) < per_round:
                queue = np.append(queue, epoch(rows, random))
            order, queue = queue[:per_round], queue[per_round:]
            step = run_epoch(
                features,
                places,
                embedding.basis,
                *labels,
                order,
                sizes,
                starts,
                state,
                masks,
                step,
                *settings,
            )
            late = network.history.is_over(0, given.deadline)
            if held and (round_ in (next_check, self.max_iter) or late):
                next_check += 1 + round_ // 8
                network.snapshots[round_] = state[3].copy()
                outputs = network.of_stretched(*held_inputs)
                network.history.record(round_, held.loss_of(outputs))
                if network.history.is_over(round_, given.deadline):
                    break
        return network


class NeuralCombiner(Learner):
    """A small network whose layer sizes and number of epochs are chosen on an inner holdout."""

    algorithm = "neural"
    tasks = ANY_TASK
    roles = ("combiner",)
    takes_weights = True

    shapes: list[LayerSizes] = Field([[8], [32], [32, 16]], min_length=1, max_length=10)
    """The hidden layer sizes to try."""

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
