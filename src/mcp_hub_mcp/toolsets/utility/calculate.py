"""The `calculate` tool. The arithmetic is in `calculator`."""

from pydantic import Field

from mcp_hub_mcp.runtime.thread_pools import ThreadPool
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, tool
from mcp_hub_mcp.toolsets.utility.calculator import MAX_CHARS, evaluate

_CALCULATIONS = ThreadPool("calculating", max_jobs=1000)


class CalculateArguments(Arguments):
    expression: str = Field(max_length=MAX_CHARS, description="Such as (1200 - 75.5) * 1.05 ** 3")


class Equation(Result):
    expression: str
    result: str  # as a JSON number, most clients would round it beyond 2 ** 53

    def render(self) -> str:
        return f"{self.expression} = {self.result}"


@tool(
    "Calculate",
    "Do exact arithmetic with + - * / // % (remainder) ** and parentheses. No names, functions or units: "
    "a square root is ** 0.5.",
)
async def calculate(service: None, arguments: CalculateArguments, caller: Caller) -> Equation:
    return await equation_of(arguments.expression)


async def equation_of(typed: str) -> Equation:
    expression = " ".join(typed.split()).rstrip("=＝ ")  # people end a sum with =
    return Equation(expression=expression, result=await _CALCULATIONS.run(evaluate, expression))
