"""The algorithms. Each file holds one family, and any file in this folder is picked up."""

import importlib
import pkgutil

from foldstack.stacking.learners.base import LEARNERS, Learner, Lesson

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["LEARNERS", "Learner", "Lesson"]
