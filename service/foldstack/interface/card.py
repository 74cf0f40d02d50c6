"""A model card as Python shows it."""

from dataclasses import dataclass, field

from foldstack.interface.report import in_a_frame


@dataclass(frozen=True)
class Card:
    """A document about one model for a reviewer, which a notebook shows as a page."""

    _page: str = field(repr=False)

    def to_html(self) -> str:
        """Return the card as one self-contained HTML page, which is ready to print."""
        return self._page

    def _repr_html_(self) -> str:
        return in_a_frame(self._page, "Model card", 720)
