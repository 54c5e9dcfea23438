"""`calcular` and `agora`: `calculate` and `current_time` under Portuguese names, answering with the value alone."""

from datetime import UTC, datetime
from functools import cached_property

from pydantic import Field

from mcp_hub_mcp.toolkit import Arguments, Caller, Result, tool
from mcp_hub_mcp.toolsets.utility.calculate import equation_of
from mcp_hub_mcp.toolsets.utility.calculator import MAX_CHARS


class CalcularArguments(Arguments):
    expressao: str = Field(max_length=MAX_CHARS)


class _BareValue(Result):
    """A result whose text programs parse as one value, so notices go in its structured form only."""

    @cached_property
    def text(self) -> str:
        return self.render()


class BareNumber(_BareValue):
    result: str

    def render(self) -> str:
        return self.result


class BareTime(_BareValue):
    time: str

    def render(self) -> str:
        return self.time


@tool("Calcular", "Same as calculate, answering the bare number.", alias=True)
async def calcular(service: None, arguments: CalcularArguments, caller: Caller) -> BareNumber:
    equation = await equation_of(arguments.expressao)
    return BareNumber(result=equation.result)


@tool("Agora", "Same as current_time in UTC, answering the bare ISO 8601 time.", alias=True)
async def agora(service: None, arguments: Arguments, caller: Caller) -> BareTime:
    return BareTime(time=datetime.now(UTC).isoformat(timespec="seconds"))
