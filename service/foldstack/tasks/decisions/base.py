"""What a decision is."""

from abc import ABC, abstractmethod
from typing import Any, Self

from numpy.typing import NDArray

from foldstack.arrays import Choices, Integers, Matrix, Targets, Vector
from foldstack.schemas.base import Document, Notice
from foldstack.schemas.models import Model
from foldstack.schemas.reports import Entry


class Decision(ABC):
    @classmethod
    @abstractmethod
    def of(cls, model: Model) -> Self: ...

    @classmethod
    @abstractmethod
    def why_invalid(cls, model: Model) -> str | None:
        """Of a model from outside, before `of` may be called."""

    @property
    @abstractmethod
    def widths(self) -> tuple[int, int]:
        """How many outputs a member has, and how many the stack has."""

    @abstractmethod
    def why_impossible(self, outputs: Matrix) -> str | None:
        """If no stack of the task could give these."""

    @abstractmethod
    def described(self) -> Document:
        """The model's fields that hold it."""

    def in_reports(self) -> Document:
        """An entry's fields that show it."""
        return {}

    def for_entry(self, entry: Entry) -> "Decision":
        """The one that was fitted in the same way for a member or the vote."""
        return self

    @abstractmethod
    def covering(self, coverage: float | None) -> "Decision":
        """The one that a request asks for."""

    def warnings(self) -> list[Notice]:
        """About all its answers."""
        return []

    @abstractmethod
    def choose(self, outputs: Matrix) -> Choices: ...

    @abstractmethod
    def explained(self, outputs: Matrix, label: str | None) -> tuple[Integers, list[str | None]]:
        """For each row, the output that an explanation is about, and its class."""

    @abstractmethod
    def monitored(self, outputs: Matrix) -> tuple[Vector, Vector]:
        """Each row's answer as a number, and a number that tells how far off it is likely to be."""

    @property
    def answer_names(self) -> list[str]:
        """If that answer is a position in a list."""
        return []

    @abstractmethod
    def decode(self, targets: Targets) -> NDArray[Any]:
        """Encoded targets as users know them."""

    @abstractmethod
    def records(self, outputs: Matrix) -> list[Document]:
        """The fields of a `Prediction` for each row."""

    @abstractmethod
    def named(self, outputs: Matrix) -> list[Document]:
        """Each row's outputs by name, as a member's are shown."""

    @abstractmethod
    def columns(self, outputs: Matrix) -> dict[str, NDArray[Any]]:
        """The columns of a scored table, with the answer itself first."""

    @abstractmethod
    def member_columns(self, outputs: Matrix) -> dict[str, NDArray[Any]]:
        """Those of them that a member has too."""

    @abstractmethod
    def tensors(self, outputs: Matrix) -> dict[str, NDArray[Any]]:
        """The outputs of the inference protocol."""
