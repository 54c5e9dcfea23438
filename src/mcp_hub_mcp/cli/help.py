"""Typer's command classes, changed so that `--help` shows a flag with no value after it.

Typer would write `--demo <bool>`, which reads as if `--demo true` were expected.
"""

from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption


def _with_bare_flags(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    return parameters


class PlainFlagsCommand(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


class CommandGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))
