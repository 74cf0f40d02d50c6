"""On a server's PYTHONPATH, this lets a test strike the training process at an exact point.

The test writes "POINT ACTION" to the file that TRIPWIRE names. It fires once, after the point.
"""

import os
import pkgutil
import signal
import sys
from pathlib import Path

POINTS = {
    "reading": "foldstack.data.table:Table.cells",
    "fitting": "foldstack.training.stacking.fold_fit:PendingFit.export",
    "combining": "foldstack.training.stack:fit_upper_layers",
    "reserving": "foldstack.server.store.registry:Registry.reserve_version",
    "writing": "foldstack.server.store.artifacts:LocalArtifacts.write",
    "verifying": "foldstack.server.store.model_folder:load_predictor",
    "committing": "foldstack.server.store.registry:Registry.publish",
    "published": "foldstack.training.stacking.pool:Pool.close",
    "counting": "foldstack.server.store.model_folder:count_arrays",
}


def strike(action, arguments):
    if action == "corrupt":
        arguments[0]["head"][-1]["params"]["bias"][0] += 1
        return
    if action == "hang":
        os.kill(os.getpid(), signal.SIGSTOP)
        return
    if action == "kill-server":
        os.kill(os.getppid(), signal.SIGKILL)
    os.kill(os.getpid(), signal.SIGKILL)


def wire(point, target):
    owner, _, name = target.replace(":", ".").rpartition(".")
    owner = pkgutil.resolve_name(owner)
    original, armed = getattr(owner, name), Path(os.environ["TRIPWIRE"])

    def tripping(*arguments, **options):
        result = original(*arguments, **options)
        if armed.exists() and (order := armed.read_text().split())[:1] == [point]:
            if "always" not in order:
                armed.write_text("")
            strike(order[1], arguments)
        return result

    setattr(owner, name, tripping)


if "foldstack.training.child" in sys.orig_argv:
    for point, target in POINTS.items():
        wire(point, target)
