"""The use cases, with no HTTP in them.

A module is imported on first use, as `operations.datasets`, so a server that only predicts never
loads pandas or a learning library. Routes use them within a lane, and not on the event loop.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from foldstack.threads import importing

if not TYPE_CHECKING:

    def __getattr__(name: str) -> ModuleType:
        if name.startswith("_"):
            raise AttributeError(name)
        with importing:
            return import_module(f"{__name__}.{name}")

else:
    from . import alerts as alerts
    from . import catalogue as catalogue
    from . import challenge as challenge
    from . import collected as collected
    from . import datasets as datasets
    from . import demo as demo
    from . import erasure as erasure
    from . import evaluate as evaluate
    from . import explain_file as explain_file
    from . import forecast as forecast
    from . import jobs as jobs
    from . import labels as labels
    from . import models as models
    from . import monitoring as monitoring
    from . import predict_file as predict_file
    from . import retraining as retraining
    from . import submit as submit
    from . import upgrade as upgrade
    from . import uploads as uploads
