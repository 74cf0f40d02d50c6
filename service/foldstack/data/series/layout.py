"""What a forecasting model knows of the shape of its table."""

from dataclasses import dataclass, field
from typing import Literal

from foldstack.data.series.frequency import Frequency

# A longer season than this is left to the learners, since each of its steps has a state.
_LONGEST_SMOOTHED = 400


@dataclass(frozen=True)
class Layout:
    time_column: str
    series_columns: list[str]
    horizon: int
    frequency: Frequency
    known_ahead: list[str] = field(default_factory=list)
    past: list[str] = field(default_factory=list)
    static: list[str] = field(default_factory=list)
    seasons: list[int] = field(default_factory=list)
    """The lengths in steps of the cycles that the series show, shortest first."""
    lags: list[int] = field(default_factory=list)
    """The lengths of the cycles that the learners look back by."""
    calendar: list[Literal["Y", "M"]] = field(default_factory=list)
    """Whether the learners are told the day of the year, and that of the month."""
    gaps: Literal["missing", "zero"] = "missing"
    """The target's value at a time that has no row."""
    numbered: list[str] = field(default_factory=list)
    """The series columns that hold whole numbers."""
    zone: str | None = None
    last_step: int = 0
    """The latest step that training saw."""
    has_counts: bool = False
    """Whether all the target's values are whole numbers."""
    usual_unit: float = 1
    """The size of a change in a small series, for one whose own history shows none."""

    @property
    def covariates(self) -> list[str]:
        """The columns of a panel after the target."""
        return [*self.known_ahead, *self.past, *self.static, *self.series_columns]

    @property
    def season(self) -> int:
        """The season of seasonal naive and of MASE."""
        return self.seasons[0] if self.seasons else 1

    @property
    def smoothed_seasons(self) -> list[int]:
        return [each for each in self.seasons if each <= _LONGEST_SMOOTHED] or [1]
