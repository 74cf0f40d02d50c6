"""What the parts of the client share."""

import warnings
from datetime import date
from typing import Any

from pydantic import ValidationError

from foldstack.client.connection import Connection
from foldstack.errors import InvalidInput, Misconfigured
from foldstack.schemas import models
from foldstack.schemas.base import T

Reference = str | models.Model
"""Such as "churn", "churn:3" or "churn@production", or a version that a method returned."""
Time = str | date | None


class Calling:
    connection: Connection


def reference_to(model: Reference) -> str:
    if not isinstance(model, str | models.Model):
        raise InvalidInput(
            f"A {type(model).__name__} does not name a model on the service. Give a name such as "
            "'churn@production'. To put a local model on the service, call `push`."
        )
    return model if isinstance(model, str) else model.id


def parsed(shape: type[T], reply: Any) -> T:
    try:
        return shape.model_validate(reply)
    except ValidationError:
        raise Misconfigured(
            "The service's reply could not be read, so it probably runs another release of "
            "Foldstack. Install the same release on both sides."
        ) from None


def warned(shape: type[T], reply: Any, codes: set[str] | None = None) -> T:
    for each in reply["warnings"]:
        if codes is None or each["code"] in codes:
            warnings.warn(each["message"], UserWarning, stacklevel=3)
    return parsed(shape, reply)
