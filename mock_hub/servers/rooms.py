"""A sample server that books meeting rooms. Like its listing it is in Korean. Bookings last as long as it runs."""

from datetime import datetime, timedelta
from itertools import count
from typing import Annotated, NamedTuple

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations
from pydantic import Field

_SEATS = {"2F-A": 4, "3F-A": 6, "3F-B": 12, "5F-A": 20}

Start = Annotated[datetime, Field(description="시작 시각 (ISO 8601)")]
Minutes = Annotated[int, Field(description="사용 시간(분)", ge=5, le=600)]
People = Annotated[int, Field(description="참석 인원", ge=1)]


class _Slot(NamedTuple):
    room_id: str
    start: datetime
    end: datetime

    def overlaps(self, other: "_Slot") -> bool:
        return self.room_id == other.room_id and self.start < other.end and other.start < self.end


def _slot(room_id: str, start: datetime, minutes: int) -> _Slot:
    on_the_wall_clock = start.replace(tzinfo=None)
    return _Slot(room_id, on_the_wall_clock, on_the_wall_clock + timedelta(minutes=minutes))


def server() -> MCPServer:
    rooms = MCPServer("rooms (sample)")
    bookings: dict[str, _Slot] = {}
    numbers = count(1)

    def is_free(slot: _Slot) -> bool:
        return not any(map(slot.overlaps, bookings.values()))

    @rooms.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
    async def find_rooms(start: Start, minutes: Minutes, people: People = 1) -> str:
        """해당 시간에 비어 있는 회의실을 찾습니다"""
        free = [
            room for room, seats in _SEATS.items() if seats >= people and is_free(_slot(room, start, minutes))
        ]
        return (
            "\n".join(f"{room}: floor {room[0]}, {_SEATS[room]} seats" for room in free) or "No room is free."
        )

    @rooms.tool(annotations=ToolAnnotations(read_only_hint=False), structured_output=False)
    async def book_room(room_id: str, start: Start, minutes: Minutes, title: str) -> str:
        """회의실을 예약합니다"""
        slot = _slot(room_id, start, minutes)
        if room_id not in _SEATS:
            raise ToolError(f"There is no such room. The rooms are {', '.join(_SEATS)}.")
        if not is_free(slot):
            raise ToolError(f"{room_id} is taken at that time.")
        booking_id = f"B-{next(numbers)}"
        bookings[booking_id] = slot
        return f'Booked {room_id} for "{title}", {slot.start:%Y-%m-%d %H:%M} to {slot.end:%H:%M}. Booking {booking_id}.'

    @rooms.tool(annotations=ToolAnnotations(read_only_hint=False), structured_output=False)
    async def cancel_booking(booking_id: str) -> str:
        """예약을 취소합니다"""
        if bookings.pop(booking_id, None) is None:
            raise ToolError("There is no such booking.")
        return f"Cancelled {booking_id}."

    return rooms
