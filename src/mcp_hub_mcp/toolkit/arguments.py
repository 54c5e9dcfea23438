"""Arguments as clients really send them: numbers as strings, null or "" for unset, any case for a choice."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from mcp_hub_mcp.errors import CallerError, validation_reason
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.toolkit.schema import input_schema

_MAX_PROBLEMS = 5  # in one error message


class Arguments(BaseModel):
    """A tool's arguments. A subclass's fields give the input schema."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    aliases: ClassVar[Mapping[str, str]] = {}
    """Other names that callers use for an argument. They stay out of the schema."""

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> tuple[Self, list[str]]:
        """The arguments, and the names among `given` that the tool does not have."""
        schema = input_schema(cls)
        values: dict[str, Any] = {}
        unknown = []
        for key, value in given.items():
            name = cls.aliases.get(key, key)
            is_unset = value is None or (value == "" and name not in schema.get("required", ()))
            if is_unset:
                continue
            if name not in schema["properties"]:
                unknown.append(key)
            elif name == key or given.get(name) in (None, ""):  # an alias yields to the real name
                values[name] = _normalized(name, value, schema["properties"][name])
        try:
            return cls.model_validate(values), unknown
        except ValidationError as error:
            problems = tuple(dict.fromkeys(map(_describe, error.errors()[:_MAX_PROBLEMS])))  # each once
            raise CallerError(
                "result.bad_arguments", problems=problems, known=", ".join(schema["properties"])
            ) from None


def _normalized(name: str, value: Any, schema: Mapping[str, Any]) -> Any:
    """Corrects pydantic where it is too lax, taking true for 1, or too strict, about the case of a choice."""
    if isinstance(value, bool) and schema["type"] in ("integer", "number"):
        raise CallerError("result.not_a_number", name=name)
    if "enum" in schema and isinstance(value, str):
        return value.strip().lower()
    return value


def _describe(problem: Mapping[str, Any]) -> Message:
    """One of pydantic's errors. It does not repeat the value, which may be huge or hold a secret."""
    reason = validation_reason(problem)
    if not problem["loc"]:
        return Message("result.bad_combination", reason=reason)
    if problem["type"] == "missing":
        return Message("result.missing_argument", name=problem["loc"][0])
    return Message("result.bad_argument", name=problem["loc"][0], reason=reason)
