"""The statistical forecasters. A window's features hold their forecasts, so nothing is learnt."""

from typing import ClassVar

from foldstack.training.learners.base import Learner


class Statistical(Learner):
    tasks = ("forecasting",)
    roles = ("member",)

    feature: ClassVar[int]
    """The position of its forecast among the features."""


class SeasonalNaive(Statistical):
    """Repeats the last season of each series, or its last value if it has no season."""

    algorithm, feature = "seasonal_naive", 0


class ExponentialSmoothing(Statistical):
    """Holt-Winters smoothing of each series, averaged over its likely parameters."""

    algorithm, feature = "exponential_smoothing", 1


class Theta(Statistical):
    """The Theta method on each seasonally adjusted series."""

    algorithm, feature = "theta", 2


class Intermittent(Statistical):
    """The method of Teunter, Syntetos and Babai, for demand that is often zero."""

    algorithm, feature = "intermittent", 3
