"""Operations that bring in heavy libraries, which a server that only predicts never loads."""

import asyncio
import importlib
import threading
from typing import Any

# Two threads that import different parts of one library at once can each see half of it.
_importing = threading.Lock()


def _call(target: str, arguments: tuple[Any, ...]) -> Any:
    module, _, name = target.rpartition(".")
    with _importing:
        operation = getattr(importlib.import_module(f"foldstack.{module}"), name)
    return operation(*arguments)


async def run(target: str, *arguments: Any) -> Any:
    """Import and call a function of this package, such as "operations.evaluate.evaluate".

    Both happen in a thread, so neither holds up the event loop.
    """
    return await asyncio.to_thread(_call, target, arguments)
