"""Sending a caller's metric to the training process, which never imports the caller's script."""

import inspect
import sys
from contextlib import ExitStack

import cloudpickle

from foldstack.errors import InvalidInput, quoted
from foldstack.tasks.functions import MetricFunction

Packed = tuple[str, list[str], bytes]


def packed(function: MetricFunction) -> Packed:
    # A waiting process may have imported the caller's own module before it was last edited.
    module = inspect.getmodule(function.definition)
    is_own = "-packages" not in (getattr(module, "__file__", None) or "-packages")
    with ExitStack() as registered:
        if module and is_own and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            registered.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return function.name, sys.path, cloudpickle.dumps(function)
        except Exception as error:
            raise _not_sent(function.name, error) from error


def unpacked(shipped: Packed) -> MetricFunction:
    name, folders, content = shipped
    sys.path += [folder for folder in folders if folder not in sys.path]
    try:
        return cloudpickle.loads(content)
    except Exception as error:
        raise _not_sent(name, error) from error


def _not_sent(name: str, error: Exception) -> InvalidInput:
    return InvalidInput.at(
        "/metric",
        f"The metric {quoted(name)} cannot be sent to the training process ({error}). Let it use "
        "only values that can be pickled, and modules that can be imported.",
    )
