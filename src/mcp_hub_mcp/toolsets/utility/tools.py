"""`calculate` and `current_time`, and `calcular` and `agora`, which answer the same with the value alone."""

import asyncio
from collections.abc import Mapping
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import cache, cached_property
from typing import ClassVar
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field

from mcp_hub_mcp.errors import CallerError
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


class TimeArguments(Arguments):
    aliases: ClassVar[Mapping[str, str]] = {"tz": "timezone", "time_zone": "timezone"}

    timezone: str = Field("UTC", max_length=100, description="An IANA name, such as Asia/Seoul")


class LocalTime(Result):
    time: str
    weekday: str
    timezone: str

    def render(self) -> str:
        return f"{self.time} ({self.weekday}, {self.timezone})"


@tool("Current time", "Get the date, time and weekday in a time zone, in ISO 8601 with its UTC offset.")
async def current_time(service: None, arguments: TimeArguments, caller: Caller) -> LocalTime:
    zone = await asyncio.to_thread(_find_zone, arguments.timezone)
    now = datetime.now(zone)
    return LocalTime(time=now.isoformat(timespec="seconds"), weekday=f"{now:%A}", timezone=zone.key)


def _find_zone(given: str) -> ZoneInfo:
    """The zone with this name, in any case. Only a listed name reaches `ZoneInfo`, which treats it as a path."""
    zones = _zone_names()
    wanted = "_".join(given.lower().split()) or "utc"
    if wanted in zones:
        return ZoneInfo(zones[wanted])

    # Etc/GMT+9 is nine hours behind UTC, so it is never a good guess at "GMT+9".
    zones_by_city = {
        _city(key): name for key, name in zones.items() if "/" in key and not key.startswith("etc/")
    }
    if nearest := get_close_matches(_city(wanted), zones_by_city, n=1, cutoff=0.8):
        raise CallerError("timezone.misspelt", name=given, nearest=zones_by_city[nearest[0]])
    raise CallerError("timezone.unknown", name=given)


def _city(zone_name: str) -> str:
    return zone_name.rpartition("/")[2]


@cache
def _zone_names() -> dict[str, str]:
    """Every IANA name, keyed by its lower case."""
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime", "Factory"})}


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
