"""The listed server behind the gateway's benchmark and soak: python -m benchmarks.gateway_upstream KIND PORT [LOG]

It is the SDK's server with ten tools. Each run is appended to LOG, before the tool does anything else.
"""

import asyncio
import json
import sys
from collections import deque
from pathlib import Path
from typing import Any

import uvicorn

from tests.gateway.upstream import Run, Upstream, text

SCHEMA = {
    "properties": {"user": {"type": "string"}, "ticket": {"type": "string", "maxLength": 100}},
    "required": ["user", "ticket"],
}


class LoggedUpstream(Upstream):
    def __init__(self, kind: str, port: int, log: Path | None) -> None:
        super().__init__(kind, port)
        self.requests = deque(maxlen=1)
        self._log = log and log.open("ab", buffering=0)

    def note(self, run: Run) -> None:
        if self._log:
            line = {
                "tool": run.tool,
                "key": run.headers.get("x-api-key"),
                "session": run.session,
                **run.arguments,
            }
            self._log.write(json.dumps(line).encode() + b"\n")


def answering(chars: int, seconds: float = 0) -> Any:
    """A tool whose answer ends with what it was asked, and with the key that it was sent."""

    async def answer(context: Any, arguments: dict[str, str]) -> dict[str, Any]:
        if seconds:
            await asyncio.sleep(seconds)
        key = context.request.headers.get("x-api-key", "")
        return text(f"{'.' * chars} {arguments['user']} {arguments['ticket']} {key}")

    return answer


def main(kind: str, port: str, log: str = "") -> None:
    upstream = LoggedUpstream(kind, int(port), Path(log) if log else None)
    upstream.add("look", answering(1000), schema=SCHEMA)
    upstream.add("report", answering(30_000), schema=SCHEMA)
    upstream.add("book", answering(100, seconds=0.02), schema=SCHEMA, read_only=False)
    upstream.add("hang", answering(0, seconds=3600), schema=SCHEMA, read_only=False)
    for number in range(6):
        upstream.add(f"other_{number}", schema=SCHEMA)
    uvicorn.run(upstream.app(), port=upstream.port, log_level="critical", timeout_graceful_shutdown=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
