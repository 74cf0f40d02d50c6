"""Where compiled kernels are kept.

numba's own cache will not read a folder that it cannot write to, and raises an error when it can
write to none. This one has the same folders and files, but reads the read-only folders too, as in
an image, and has a temporary folder to fall back on. With nowhere to write, it keeps nothing.
"""

import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import config
from numba.core import caching
from numba.misc.appdirs import AppDirs

_WRITABLE_BY_OTHERS = stat.S_IWGRP | stat.S_IWOTH


@cache
def _folders(source: str) -> list[Path]:
    """Return the cache folders of a source file, up to the first that is writable."""
    folders = []
    for folder in _candidates(source):
        folders.append(folder)
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            break
    return folders


def _candidates(source: str) -> Iterator[Path]:
    own = caching._CacheLocator.get_suitable_cache_subpath(source)
    if config.CACHE_DIR:
        yield Path(config.CACHE_DIR, own)
    yield Path(source).with_name("__pycache__")
    of_user = Path(AppDirs(appname="numba", appauthor=False).user_cache_dir)
    if of_user.is_absolute():  # For a user with no home, the "~" is still in it.
        yield of_user / own
    if temporary := _private_temporary_folder():
        yield temporary / own


def _private_temporary_folder() -> Path | None:
    """Return a folder that this user's processes share. It holds code, so it must be private."""
    with suppress(OSError, AttributeError):  # Windows has no user IDs.
        folder = Path(tempfile.gettempdir(), f"foldstack-kernels-{os.geteuid()}")
        folder.mkdir(mode=stat.S_IRWXU, exist_ok=True)
        found = folder.lstat()
        is_own = stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid()
        if is_own and not found.st_mode & _WRITABLE_BY_OTHERS:
            return folder
    return None


class _Locator(caching._SourceFileBackedLocatorMixin, caching._CacheLocator):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], source: str) -> None:
        self._py_file, self._lineno = source, function.__code__.co_firstlineno

    def get_cache_path(self) -> str:
        return str(_folders(self._py_file)[-1])

    def ensure_cache_path(self) -> None:
        """Skip numba's check, which would reject a read-only folder."""


class _Implementation(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = [_Locator]


class _Layers:
    """One kernel's files in several folders. All are read, and the last is written."""

    def __init__(self, layers: list[Any]) -> None:
        self._layers = layers

    def load(self, key: Any) -> Any:
        for layer in self._layers:
            with suppress(OSError):
                if (found := layer.load(key)) is not None:
                    return found
        return None

    def save(self, key: Any, compiled: Any) -> None:
        try:
            self._layers[-1].save(key, compiled)
        except OSError:
            self.flush()  # The index is written first, and may now name an older kernel's file.

    def flush(self) -> None:
        with suppress(OSError):
            self._layers[-1].flush()


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Implementation

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # A kernel holds the code of those that it calls, and numba watches only its own file.
        named = (function.__globals__.get(name) for name in function.__code__.co_names)
        caches = (getattr(each, "_cache", None) for each in named)
        called = [each.stamp for each in caches if isinstance(each, KernelCache)]
        self.stamp: tuple[Any, ...] = self._impl.locator.get_source_stamp(), *called
        name = self._impl.filename_base
        folders = _folders(function.__code__.co_filename)
        self._cache_file = _Layers(
            [caching.IndexDataCacheFile(str(folder), name, self.stamp) for folder in folders]
        )
