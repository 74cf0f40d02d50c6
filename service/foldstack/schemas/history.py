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


class ChangePage(Page):
    items: list[Change]
