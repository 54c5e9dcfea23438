import asyncio
from collections.abc import Mapping
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import cache
from typing import ClassVar
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, tool
from mcp_hub_mcp.toolsets.utility.value_only import Bare


class TimeArguments(Arguments):
    aliases: ClassVar[Mapping[str, str]] = {"tz": "timezone", "time_zone": "timezone"}

    timezone: str = Field("UTC", max_length=100, description="An IANA name, such as Asia/Seoul")


class LocalTime(Result):
    time: str
    weekday: str
    timezone: str

    def render(self) -> str:
        return f"{self.time} ({self.weekday}, {self.timezone})"


class Instant(Bare):
    time: str

    def render(self) -> str:
        return self.time


@tool("Current time", "Get the date, time and weekday in a time zone, in ISO 8601 with its UTC offset.")
async def current_time(service: None, arguments: TimeArguments, caller: Caller) -> LocalTime:
    zone = await asyncio.to_thread(_zone, arguments.timezone)
    now = datetime.now(zone)
    return LocalTime(time=now.isoformat(timespec="seconds"), weekday=f"{now:%A}", timezone=zone.key)


@tool("Agora", "Same as current_time in UTC, answering the bare ISO 8601 time.", alias=True)
async def agora(service: None, arguments: Arguments, caller: Caller) -> Instant:
    return Instant(time=datetime.now(UTC).isoformat(timespec="seconds"))


def _zone(given: str) -> ZoneInfo:
    """Only a listed name reaches `ZoneInfo`, which treats its argument as a path."""
    zones, wanted = _zones(), "_".join(given.lower().split()) or "utc"
    if wanted in zones:
        return ZoneInfo(zones[wanted])
    # Etc/GMT+9 is nine hours behind UTC, so it is never a good guess at "GMT+9".
    cities = {key.rpartition("/")[2]: name for key, name in zones.items() if "/" in key and key[:4] != "etc/"}
    near = get_close_matches(wanted.rpartition("/")[2], cities, n=1, cutoff=0.8)
    advice = f"Did you mean {cities[near[0]]}?" if near else "Use an IANA name, such as Asia/Seoul or UTC."
    raise CallerError(f"Unknown timezone {given!r}. {advice}")


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime", "Factory"})}
