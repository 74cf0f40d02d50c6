from datetime import datetime
from typing import Annotated

from pydantic import Field

from foldstack.schemas.base import Page, Shape

Reason = Annotated[str, Field(max_length=2000)]


class Change(Shape):
    at: datetime
    action: str
    """`publish`, `import`, `move_alias`, `challenge`, `promote`, `roll_back`, `delete_alias` or
    `delete`."""
    version: int | None = None
    """Null when an alias is deleted."""
    alias: str | None = None
    previous_version: int | None = None
    """Where the alias pointed before."""
    challenger: int | None = None
    share: float | None = None
    """For `challenge`, these two are the alias's new challenger. They are null when one ends."""
    reason: str | None = None
    by: str | None = None
    """The name of the API key. Null if the service has no keys."""

    @property
    def description(self) -> str:
        alias, version = f"The alias {self.alias}", f"version {self.version}"
        before = f" from version {self.previous_version}" if self.previous_version else ""
        challenge = f"{alias} stayed with {version}, and its challenge ended"
        if self.challenger:
            challenge = (
                f"Version {self.challenger} challenged {version} as {self.alias}, and answered "
                f"{100 * (self.share or 0):g}% of the rows"
            )
        return {
            "publish": f"Version {self.version} was trained",
            "import": f"Version {self.version} was imported",
            "move_alias": f"{alias} was moved{before} to {version}",
            "promote": f"{alias} was moved{before} to its challenger, {version}",
            "roll_back": f"{alias} was rolled back{before} to {version}",
            "challenge": challenge,
            "delete_alias": f"{alias} was removed{before}",
        }.get(self.action, f"Version {self.version} was deleted") + "."


class ChangePage(Page):
    items: list[Change]
