"""The routes read their own bodies, so FastAPI has to be told what those hold."""

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from gateway.api.fields import Json

_REFERENCE = "#/components/schemas/{model}"


def takes(body: type[BaseModel]) -> Json:
    schema = {"$ref": _REFERENCE.format(model=body.__name__)}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def schemas_of(*bodies: type[BaseModel]) -> Json:
    _, schema = models_json_schema([(b, "validation") for b in bodies], ref_template=_REFERENCE)
    return dict(schema["$defs"])
