"""The errors that Foldstack raises. The API maps each kind to an HTTP status."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from importlib.util import find_spec


class FoldstackError(Exception):
    """A failure whose message names the cause and the remedy, and is safe to show a client."""

    code = "internal-error"

    def __init__(self, message: str, fields: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.fields = dict(fields or {})


class InvalidInput(FoldstackError):
    code = "invalid-input"

    @classmethod
    def at(cls, pointer: str, message: str) -> "InvalidInput":
        """Return an error about one field of the request, given as a JSON pointer."""
        return cls(message, {pointer: message})


class UnreadableFile(InvalidInput):
    code = "unreadable-file"


class NoRows(UnreadableFile):
    """A table has no rows, which only a related one may."""


class NewerFile(InvalidInput):
    code = "newer-format"


class Unauthorized(FoldstackError):
    code = "unauthorized"


class Forbidden(FoldstackError):
    code = "forbidden"


class NotFound(FoldstackError):
    code = "not-found"


class Conflict(FoldstackError):
    code = "conflict"


class TooLarge(FoldstackError):
    code = "too-large"


class UnsupportedEncoding(FoldstackError):
    code = "unsupported-media-type"


class QueueFull(FoldstackError):
    code = "queue-full"


class Busy(FoldstackError):
    code = "busy"

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} Nothing was done, so try again shortly.")


class Unavailable(FoldstackError):
    code = "unavailable"


class StorageRefused(Unavailable):
    """The storage is reachable but refuses the request, so a retry will not help."""


class StorageFull(FoldstackError):
    code = "storage-full"


class DamagedArtifact(FoldstackError):
    code = "damaged-artifact"


class NewerFormat(FoldstackError):
    code = "newer-format"

    @classmethod
    def of(cls, subject: str) -> "NewerFormat":
        return cls(
            f"{subject} comes from a newer release of Foldstack. Upgrade Foldstack to use this "
            "model."
        )


class Misconfigured(FoldstackError):
    code = "misconfigured"


class TrainingFailed(FoldstackError):
    code = "training-failed"


class OutOfTime(FoldstackError):
    code = "out-of-time"

    @classmethod
    def past(cls, hard_limit: float) -> "OutOfTime":
        return cls(
            f"Training did not finish within {hard_limit:g} s. Raise "
            "`time_limit`. Or set `preset` to `auto` or `fast`, which adapt to the limit."
        )


class OutOfMemory(FoldstackError):
    code = "out-of-memory"
    remedy = "Use fewer rows or smaller base models, or give the worker more memory."


class WorkerDied(FoldstackError):
    code = "worker-died"

    def __init__(self, cause: str) -> None:
        super().__init__(f"The training process died: {cause}.")
        self.cause = cause


def require_extra(extra: str, module: str, setting: str) -> None:
    if find_spec(module) is None:
        raise Misconfigured(
            f"The optional package {quoted(module)} is not installed. {setting} needs it, so run "
            f"`pip install '.[{extra}]'` in the Foldstack checkout."
        )


def quoted(text: str, width: int = 80) -> str:
    """Quote a user's text for a message: short, on one line and plainly delimited."""
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def listed(texts: Iterable[str], most: int = 12) -> str:
    items = list(texts)
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + rest


def suggest(word: str, choices: Iterable[str], cutoff: float = 0.5) -> str:
    """Return a sentence that points from a wrong name to the nearest valid one."""
    valid = list(choices)
    if nearest := get_close_matches(word[:200], valid, n=1, cutoff=cutoff):
        return f"Did you mean {quoted(nearest[0])}?"
    return f"Choose from {listed(valid, most=20)}." if valid else "There are none to choose from."
