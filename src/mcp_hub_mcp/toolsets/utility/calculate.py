"""The `calculate` tool, and its alias `calcular`. The arithmetic is in `calculator`."""

from pydantic import Field

from mcp_hub_mcp.runtime.thread_pools import ThreadPool
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, tool
from mcp_hub_mcp.toolsets.utility.calculator import MAX_CHARS, evaluate
from mcp_hub_mcp.toolsets.utility.value_only import ValueOnlyResult

_CALCULATIONS = ThreadPool("calculating", max_jobs=1000)


class CalculateArguments(Arguments):
    expression: str = Field(max_length=MAX_CHARS, description="Such as (1200 - 75.5) * 1.05 ** 3")


class CalcularArguments(Arguments):
    expressao: str = Field(max_length=MAX_CHARS)


class Equation(Result):
    expression: str
    result: str  # as a JSON number, most clients would round it beyond 2 ** 53

    def render(self) -> str:
        return f"{self.expression} = {self.result}"


class Number(ValueOnlyResult):
    result: str

    def render(self) -> str:
        return self.result


@tool(
    "Calculate",
    "Do exact arithmetic with + - * / // % (remainder) ** and parentheses. No names, functions or units: "
    "a square root is ** 0.5.",
)
async def calculate(service: None, arguments: CalculateArguments, caller: Caller) -> Equation:
    expression = _tidied(arguments.expression)
    return Equation(expression=expression, result=await _CALCULATIONS.run(evaluate, expression))


@tool("Calcular", "Same as calculate, answering the bare number.", alias=True)
async def calcular(service: None, arguments: CalcularArguments, caller: Caller) -> Number:
    return Number(result=await _CALCULATIONS.run(evaluate, _tidied(arguments.expressao)))


def _tidied(expression: str) -> str:
    """The expression on one line, and without the = that people end a sum with."""
    return " ".join(expression.split()).rstrip("=＝ ")
