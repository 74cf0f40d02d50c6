from dataclasses import dataclass

import numpy as np

from foldstack.tasks.metrics import Metric, MetricTable
from foldstack.tasks.target import Target


def points_off(answered):
    return 100 * answered.resamples.mean(np.abs(answered.truth.mistakes(answered.choices)))


POINTS = Metric("points", "points off", points_off, lower_is_better=True, highest=100)


@dataclass(frozen=True)
class Share(Target):
    task = "share"
    metrics = MetricTable([POINTS], headlines=["points"])

    usual: float

    def choose(self, outputs):
        return outputs.clip(0, 1)

    def fields(self, outputs):
        shares = self.choose(outputs)[:, 0]
        return {"share": shares, "lift": shares / self.usual}


TARGET = Share
