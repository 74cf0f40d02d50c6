"""Has each process see `folders/share` as if it lay in `foldstack/tasks`."""

from pathlib import Path

import foldstack.tasks

foldstack.tasks.__path__.append(str(Path(__file__).with_name("folders")))
