"""The Python interface. It needs no server and no store."""

from foldstack.interface.model import Model, load
from foldstack.interface.training import train

__all__ = ["Model", "load", "train"]
