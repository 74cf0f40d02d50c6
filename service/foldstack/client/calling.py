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
"""Such as "churn", "churn:3" or "churn@production", or a version that a method gave."""
Time = str | date | None


class Calling:
    connection: Connection


def reference_to(model: Reference) -> str:
    if not isinstance(model, str | models.Model):
        raise InvalidInput(
            f"Name a served model, such as 'churn@production', and not a {type(model).__name__}. "
            "`push` serves a local one."
        )
    return model if isinstance(model, str) else model.id


def parsed(shape: type[T], reply: Any) -> T:
    try:
        return shape.model_validate(reply)
    except ValidationError:
        message = "The service's reply is of another release. Install the same one on both sides."
        raise Misconfigured(message) from None


def warned(shape: type[T], reply: Any, codes: set[str] | None = None) -> T:
    for each in reply["warnings"]:
        if codes is None or each["code"] in codes:
            warnings.warn(each["message"], UserWarning, stacklevel=3)
    return parsed(shape, reply)
