from typing import Annotated, Self

from pydantic import Field, model_validator

from foldstack.schemas.base import Request, Shape
from foldstack.schemas.history import Reason
from foldstack.schemas.jobs import Job
from foldstack.schemas.models import Challenger, Version
from foldstack.schemas.reports import Score

Revision = Annotated[int, Field(ge=0)]


class Alias(Shape):
    name: str
    alias: str
    version: int
    challenger: Challenger | None = None
    previous_version: int | None = None
    """The version that a rollback would go to, if there is one."""
    revision: int = 0
    """A number that grows with every change of the alias or of its challenger."""

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.alias}"

    @property
    def model_id(self) -> str:
        return f"{self.name}:{self.version}"

    @property
    def challenger_id(self) -> str | None:
        return f"{self.name}:{self.challenger.version}" if self.challenger else None


class AliasList(Shape):
    items: list[Alias]


class RollbackRequest(Request):
    reason: Reason | None = None
    """The reason, which is kept in the history."""
    expected_version: Version | None = None
    """The status is 409, and nothing changes, unless the alias points to this version."""
    expected_revision: Revision | None = None
    """The status is 409 unless the alias has this `revision`, which is 0 before it exists."""


class PromoteRequest(RollbackRequest):
    expected_challenger: Version | None = None
    """The status is 409, and nothing changes, unless the challenger is this version."""


class AliasRequest(RollbackRequest):
    version: Version | None = None
    """It may be left out beside a `challenger`, and the alias then stays where it is."""
    challenger: Challenger | None = None
    """If this is left out, any challenge ends."""

    @model_validator(mode="after")
    def _names_a_version(self) -> Self:
        if not (self.version or self.challenger):
            raise ValueError("No version is named. Set `version`, `challenger` or both.")
        return self


class Challenge(Shape):
    champion: str
    challenger: str
    """Both are model IDs."""
    share: float
    row_count: int
    """The number of logged rows that both versions have scored."""
    failed_count: int
    """The number of logged rows that the challenger could not score."""
    labelled_count: int
    loss: str
    """The name of the loss that the two are compared on."""
    difference: Score | None = None
    """The champion's mean loss minus the challenger's. Its interval is a confidence sequence, which
    stays valid however often you ask."""
    champion_scores: dict[str, Score]
    challenger_scores: dict[str, Score]
    winner: str | None = None
    """A model ID, once one is better beyond chance."""
    summary: str


class Retraining(Shape):
    outcome: str = Field(description="`started`, `nothing_new` or `challenger_kept`.")
    summary: str
    job: Job | None = None
    """The job that trains the challenger, if one was started."""
