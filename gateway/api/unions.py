"""Fields that take one of several shapes."""

from functools import reduce
from operator import or_
from typing import Any, get_args

from pydantic import BaseModel, PlainValidator, TypeAdapter
from pydantic_core import PydanticCustomError


def by_type(*models: type[BaseModel], other: type[BaseModel] | None = None) -> PlainValidator:
    """Unlike pydantic's own unions, this keeps the tag out of the path of a faulty field.

    An object with no `type` is read as the first model, and one of an unknown type as `other`.
    """
    by_tag = {
        tag: model for model in models for tag in get_args(model.model_fields["type"].annotation)
    }
    expected = ", ".join(map(repr, by_tag))

    def read(data: object) -> BaseModel:
        tag = data.get("type") if isinstance(data, dict) else None
        if model := by_tag.get(tag, other) if isinstance(tag, str) else models[0]:
            return model.model_validate(data)
        message = "The type {tag} is not supported; use one of {expected}"
        raise PydanticCustomError("type", message, {"expected": expected, "tag": repr(tag)})

    return PlainValidator(read, json_schema_input_type=reduce(or_, models))


def or_text(other: Any) -> PlainValidator:
    """A string or else `other`, with a fault reported as `other` finds it."""
    validate = TypeAdapter(other).validate_python
    return PlainValidator(
        lambda data: data if isinstance(data, str) else validate(data),
        json_schema_input_type=str | other,
    )
