"""Operations that bring in heavy libraries, for a server that may only ever predict."""

import threading
from typing import Any

# Two threads that import different parts of one library at once can each see half of it.
_importing = threading.Lock()


def submit() -> Any:
    with _importing:
        from foldstack.operations import submit
    return submit


def catalogue() -> Any:
    with _importing:
        from foldstack.operations import catalogue
    return catalogue


def evaluate() -> Any:
    with _importing:
        from foldstack.operations import evaluate
    return evaluate


def report_page() -> Any:
    with _importing:
        import foldstack.evaluation.page as page
    return page
