"""The algorithms. Each file or folder holds one family, and any in this folder is picked up."""

import importlib
import pkgutil

from foldstack.training.learners.base import LEARNERS, FitInput, Learner, learner_for

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)

__all__ = ["LEARNERS", "FitInput", "Learner", "learner_for"]
