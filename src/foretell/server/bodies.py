"""The JSON bodies of requests: their types, and reading them with errors that name the field."""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from foretell.base.errors import ForetellError, choose
from foretell.server import limits
from foretell.server.limits import Refusal

Text = Annotated[str, Field(max_length=limits.TEXT)]
Whole = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Name = Annotated[Annotated[str, Field(min_length=1, max_length=limits.TEXT)] | Whole, Field(union_mode="left_to_right")]
"""A whole number stands for its digits."""
Amount = Annotated[Text | Whole | float, Field(union_mode="left_to_right")]
"""A time or a duration."""

_STRICT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


def several(item: Any, least: int = 0) -> Any:
    return Annotated[list[item], Field(min_length=least, max_length=limits.BATCH, fail_fast=True)]


def record(title: str, required: Mapping[str, Any], optional: Mapping[str, Any]) -> Any:
    """The type of a JSON object with just these fields. Null is the same as leaving an optional one out."""
    fields = {**required, **{name: NotRequired[kind | None] for name, kind in optional.items()}}
    return with_config(_STRICT)(TypedDict(title, fields))  # type: ignore[operator]


class Body:
    def __init__(self, kind: Any) -> None:
        self._adapter: TypeAdapter[dict[str, Any]] = TypeAdapter(kind)
        self.schema = _inlined(schema := self._adapter.json_schema(), schema.get("$defs", {}))

    def read(self, content: bytes) -> dict[str, Any]:
        try:
            values = self._adapter.validate_json(content or b"{}")
        except ValidationError as error:
            raise self._refusal(error.errors(include_input=False, include_url=False)) from None
        return {name: value for name, value in values.items() if value is not None}

    def _refusal(self, problems: list[Any]) -> Refusal:
        # A misspelt field is both unknown and missing, and the first says more. Of the ways in which a value
        # fails a union, that of the member whose type it has says most.
        problem = min(problems, key=lambda p: (p["type"] != "extra_forbidden", p["type"].endswith("_type"), -_depth(p)))
        field, schema = "", self.schema
        for step in problem["loc"]:
            schema = next((one for one in schema.get("anyOf", ()) if "items" in one or "properties" in one), schema)
            if isinstance(step, int):
                field, schema = f"{field}[{step}]", schema.get("items", {})
            elif "properties" in schema:  # other steps name the members of a union
                field = ".".join(filter(None, (field, step[:100] or "''")))
                try:
                    schema = schema["properties"][choose("field", step[:100], schema["properties"])]
                except ForetellError as error:
                    return Refusal(f"{field}: {error}", field)
        field = field or "body"
        return Refusal(f"{field}: {problem['msg']}.", field, 400 if problem["type"] == "json_invalid" else 422)


def _depth(problem: Any) -> int:
    """In how many lists the faulty value lies."""
    return sum(isinstance(step, int) for step in problem["loc"])


def _inlined(schema: Any, definitions: Mapping[str, Any]) -> Any:
    """A JSON schema without references, which inside the OpenAPI description would point nowhere."""
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {name: _inlined(value, definitions) for name, value in schema.items() if name != "$defs"}
