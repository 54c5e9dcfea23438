"""Reads the settings from flags, then the environment, then `.env`."""

import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mcp_hub_mcp.errors import OperatorError, validation_reason
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.settings.env_file import Variable, read_env_file
from mcp_hub_mcp.settings.model import (
    AUTHENTICATION_VARIABLES,
    PREFIX,
    SECURITY_VARIABLES,
    VARIABLES,
    Settings,
)


def load_settings(*, dotenv: bool = True, **flags: str | None) -> Settings:
    """The checked settings. Raises `OperatorError`, with one line, for the first that is bad.

    `flags` are the command line's values, by field name; one that is None was not given.
    """
    in_file = read_env_file(Path(".env")) if dotenv else []
    in_environment = [Variable(name, value) for name, value in os.environ.items()]
    from_flags = {_keyword_for(field): value for field, value in flags.items() if value is not None}
    given: dict[str, Any] = _settings_in_file(in_file, in_environment) | from_flags
    try:
        settings = Settings(**given)
    except ValidationError as error:
        raise OperatorError(_describe(error, from_flags)) from None
    settings._variables = (*in_file, *in_environment)
    return settings


def check_authentication(settings: Settings) -> None:
    """Stops a server that others can reach from running open because a secret never arrived."""
    if settings.authenticates or not settings.exposed:
        return
    for variable in settings.empty_variables():
        if variable.name.upper() in AUTHENTICATION_VARIABLES:
            raise OperatorError("settings.empty_authentication", name=variable.name, origin=variable.origin)


def _describe(error: ValidationError, from_flags: dict[str, str]) -> Message:
    """The first problem, under the name that the user wrote. The value is left out, since it may be a secret."""
    problem = error.errors()[0]
    reason = validation_reason(problem)
    if not problem["loc"]:  # a rule between settings, whose message names them
        return Message("settings.conflict", reason=reason)
    keyword = str(problem["loc"][0])
    if keyword in from_flags:
        name = f"--{keyword.lower()}"
    elif keyword in Settings.model_fields:
        name = PREFIX + keyword.upper()
    else:
        name = keyword  # an alias, such as PORT
    return Message("settings.bad", name=name, reason=reason)


def _settings_in_file(in_file: list[Variable], in_environment: list[Variable]) -> dict[str, str]:
    """The settings in `.env` that the environment does not override, as keywords for `Settings`."""
    overridden = {variable.name.upper() for variable in in_environment if variable.value}
    defined = {variable.name for variable in (*in_file, *in_environment) if variable.value}
    given = {}
    for variable in in_file:
        name = variable.name.upper()
        if name not in VARIABLES or name in overridden:
            continue
        if name in SECURITY_VARIABLES and not defined.issuperset(variable.required_references):
            raise OperatorError("settings.unset_reference", name=name, origin=variable.origin)
        if variable.value:
            given[_keyword_for(VARIABLES[name])] = variable.value
    return given


def _keyword_for(field: str) -> str:
    """The keyword by which `Settings` takes a field: its alias, if it has one."""
    return str(Settings.model_fields[field].validation_alias or field)
