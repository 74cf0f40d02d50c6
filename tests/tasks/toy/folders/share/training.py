import numpy as np

from foldstack.tasks.metrics import Truth
from foldstack.tasks.regression.losses import Linear, SquaredLoss
from foldstack.tasks.task import Task

from .predicting import Share


class ShareTruth(Truth):
    metrics = Share.metrics


class Shares(Task):
    loss = SquaredLoss(Linear(0.5, 0.25))

    @classmethod
    def recognise(cls, name, cells, request, limits):
        return cls(Share(name, float(np.nanmean(cells.numbers[cells.index])))), []

    def encode(self, name, cells):
        shares = cells.numbers[cells.index]
        return shares, (shares >= 0) & (shares <= 1), []

    def loss_of(self, outputs, targets, weights):
        return float(np.average(np.abs(outputs[:, 0] - targets), weights=weights)) / 0.25

    def truth(self, targets, groups, weights):
        return ShareTruth(targets, groups=groups, weights=weights)


TASK = Shares
