"""What every request and reply has in common."""

import secrets
from collections.abc import Collection, Sequence
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_serializer,
    model_validator,
)
from pydantic_core import PydanticCustomError

from foldstack.errors import FoldstackError, InvalidInput, quoted, suggest
from foldstack.field_errors import restated

NAME_PATTERN = "[a-z0-9][a-z0-9_-]{0,63}"

Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Row = dict[str, Any]
Document = dict[str, Any]


def _uncopied(rows: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Validation would copy every row, or describe every bad one, with the interpreter held."""
    if type(rows) is not list or not rows:
        return validate(rows)
    for position, row in enumerate(rows):
        if type(row) is not dict:
            raise ValueError(f"Row {position + 1} is not an object of column names and values.")
    return rows


Rows = Annotated[list[Row], WrapValidator(_uncopied)]
SomeRows = Annotated[list[Row], Field(min_length=1), WrapValidator(_uncopied)]
T = TypeVar("T", bound=BaseModel)


def not_nullable(schema: Document) -> Document:
    """Remove null from the schema of a field that is left out rather than null."""
    kinds = [kind for kind in schema.get("anyOf", []) if kind != {"type": "null"}]
    return {k: v for k, v in schema.items() if k != "anyOf"} | kinds[0] if kinds else schema


def _all_required(schema: Document, shape: type["Shape"]) -> None:
    fields = schema["properties"]
    fields |= {name: not_nullable(fields[name]) for name in shape.omitted}
    if required := [name for name in fields if name not in shape.omitted]:
        schema["required"] = required


class Shape(BaseModel):
    """A reply, or a part of one. Its fields are always present, though some may be null."""

    model_config = ConfigDict(
        use_attribute_docstrings=True, protected_namespaces=(), json_schema_extra=_all_required
    )
    omitted: ClassVar[Collection[str]] = ()
    """The exceptions, which are left out when they are null."""


class Sparse(Shape):
    """A shape that has `omitted` fields. Others are spared the cost of leaving them out."""

    @model_serializer(mode="wrap")
    def _omit(self, serialize: SerializerFunctionWrapHandler) -> Any:
        return {k: v for k, v in serialize(self).items() if v is not None or k not in self.omitted}


class Request(Shape):
    """A shape that clients send. A misspelt field is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, json_schema_extra=None)

    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest_field(cls, data: Any) -> Any:
        known = cls.__pydantic_fields__
        if isinstance(data, dict):
            for key in data:
                if key not in known:
                    raise PydanticCustomError(
                        "unknown_field",
                        "Unknown field {quoted}. {hint}",
                        {"key": key, "quoted": quoted(key), "hint": suggest(key, known)},
                    )
        return data


class Form(Request):
    """The fields that go beside the files in a multipart form."""

    files: ClassVar[dict[str, bool]] = {"file": True}
    """The names of its files, and whether each is required."""
    takes_related: ClassVar[bool] = False


class Notice(Shape):
    """Something worth knowing that did not stop the request."""

    code: str
    message: str
    column: str | None = None
    count: int | None = None


def without_repeats(warnings: list[Notice]) -> list[Notice]:
    return list({warning.message: warning for warning in warnings}.values())


class Page(Shape):
    next_cursor: str | None = None
    """Send this as `cursor` for the next page. Null on the last one."""


class FieldError(Shape):
    pointer: str
    """The field at fault, as a JSON pointer."""
    detail: str


class Problem(Shape):
    """An error, as RFC 9457 describes it."""

    type: str
    """A stable identifier of the kind of error."""
    title: str
    status: int | None = None
    """The HTTP status. A job's error has none."""
    detail: str
    """The cause and the remedy."""
    errors: list[FieldError] = []

    @classmethod
    def coded(cls, code: str, detail: str, **rest: Any) -> "Problem":
        title = code.replace("-", " ").capitalize()
        return cls(type=f"urn:foldstack:problem:{code}", title=title, detail=detail, **rest)

    @classmethod
    def of(cls, error: FoldstackError, status: int | None = None) -> "Problem":
        fields = [FieldError(pointer=at, detail=detail) for at, detail in error.fields.items()]
        return cls.coded(error.code, str(error), status=status, errors=fields)


def new_id() -> str:
    return secrets.token_hex(8)


def pointer(*path: str | int) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def invalid_fields(errors: Sequence[Any], under: str = "") -> InvalidInput:
    """Restate pydantic's list of errors. `under` points to the object that was validated."""
    outer = tuple(int(step) if step.isdecimal() else step for step in under.split("/")[1:])
    fields = {pointer(*at): message for at, message in restated(errors, outer).items()}
    return InvalidInput(" ".join(fields.values()), fields)


def validated(shape: type[T], data: Any, under: str = "") -> T:
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        raise invalid_fields(error.errors(), under) from None
