"""Files that the web page has sent, kept as they came while a form is being filled in.

An upload is a loose folder that no row ever points to. So the sweep removes it when its time is
up, and no backup holds it. Its ID is the folder's random name and the file's checksum.
"""

import re
import shutil
from functools import partial
from typing import IO

from foldstack.errors import DamagedArtifact, NotFound
from foldstack.schemas.base import NAME_PATTERN, new_id
from foldstack.server.store.files import Files, Folder

HOURS_KEPT = 12
_FILE = "file"
_ID = re.compile(rf"((?:{NAME_PATTERN}\.)?[0-9a-f]{{16}})-([0-9a-f]{{64}})")
_GONE = f"The service no longer has this file, which it keeps for {HOURS_KEPT} hours at most."


class Uploads:
    def __init__(self, files: Files) -> None:
        self._files = files

    def add(self, file: IO[bytes], model_name: str | None) -> str:
        """Keep a file. One that may hold a model's logged rows is filed under that model's name."""
        name = f"{model_name}.{new_id()}" if model_name else new_id()
        folder = self._files.temporary(f"uploads/{name}", HOURS_KEPT * 3600)
        try:
            folder.write(_FILE, partial(shutil.copyfileobj, file))
        except BaseException:
            self._files.abandon(folder.key)
            raise
        return f"{name}-{folder.checksums[_FILE]}"

    def open(self, id_: str) -> IO[bytes]:
        """Open a file with no copy in this machine's cache, which nothing would delete in time."""
        folder = self._folder(id_)
        try:
            return self._files.artifacts.open(f"{folder.key}/{_FILE}", folder.checksums[_FILE])
        except DamagedArtifact:
            raise NotFound(f"{_GONE} Choose it again.") from None

    def delete(self, id_: str) -> None:
        self._files.abandon(self._folder(id_).key)

    def delete_all_for(self, model_name: str) -> None:
        self._files.remove_loose(f"uploads/{model_name}.")

    def _folder(self, id_: str) -> Folder:
        if not (match := _ID.fullmatch(id_)):
            raise NotFound("That is not the ID of an upload.")
        return Folder(self._files.artifacts, f"uploads/{match[1]}", {_FILE: match[2]})
