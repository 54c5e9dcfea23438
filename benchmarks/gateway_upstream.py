"""The listed server behind the gateway's benchmark and soak: python -m benchmarks.gateway_upstream KIND PORT [LOG]

It is the SDK's server with 18 tools. Each run is appended to LOG, before the tool does anything else.
"""

import asyncio
import json
import sys
from collections import deque
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import uvicorn
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from tests.gateway.upstream import Run, Upstream, text

SCHEMA = {
    "properties": {"user": {"type": "string"}, "ticket": {"type": "string", "maxLength": 100}},
    "required": ["user", "ticket"],
}

# Tools that fail as servers in the field do: the status, whether the tool runs, and whether the call's id is answered.
HABITS = {
    "fails_with_404": (404, True, True),
    "fails_with_401": (401, True, True),
    "fails_with_500": (500, True, True),
    "finds_nothing": (404, True, False),
    "is_forbidden": (403, False, False),
    "is_throttled": (429, False, False),
}


class LoggedUpstream(Upstream):
    def __init__(self, kind: str, port: int, log: Path | None) -> None:
        super().__init__(kind, port)
        self.requests = deque(maxlen=1)
        self._forgotten: dict[str, int] = {}
        self.intercept = self.answer_by_hand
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

    async def forget(self, context: Any, arguments: dict[str, str]) -> dict[str, Any]:
        """A tool after which its session is refused, with each status that servers use for that in turn."""
        if session := session_of(context.request):
            self._forgotten[session] = (400, 401, 404)[len(self._forgotten) % 3]
        return await answering(0)(context, arguments)

    def answer_by_hand(self, request: Request, message: dict[str, Any]) -> Response | None:
        """The large results, and the habits that the SDK's server does not have."""
        if status := self._forgotten.get(session_of(request)):
            return Response("Unknown session", status)
        if message.get("method") != "tools/call":
            return None
        tool, arguments = message["params"]["name"], message["params"].get("arguments", {})
        envelope = {"jsonrpc": "2.0", "id": message["id"]}
        if tool in LARGE_RESULTS:
            body = b'{"jsonrpc":"2.0","id":%d,"result":%b}' % (message["id"], encoded(tool))
            if self.kind == "json":
                return Response(body, media_type="application/json")
            return Response(b"data: %b\n\n" % body, media_type="text/event-stream")
        if tool not in HABITS:
            return None
        status, has_run, is_answer = HABITS[tool]
        if has_run:
            self.note(Run(tool, arguments, request.headers, {}))
        words = f"{tool} {arguments['user']} {arguments['ticket']} {request.headers['x-api-key']}"
        headers = {"retry-after": "47"} if status == 429 else {}
        if is_answer:
            return JSONResponse(envelope | {"error": {"code": -32000, "message": words}}, status, headers)
        return Response(words, status, headers)


def session_of(request: Request) -> str:
    return request.headers.get("mcp-session-id") or request.query_params.get("session_id", "")


def prose(chars: int) -> str:
    line = 'Room {0} on floor {0} is "free" until noon, and seats eight.\n'
    return "".join(line.format(number) for number in range(chars // 50))[:chars]


def rows(count: int) -> dict[str, Any]:
    """Structured content, with the same as text."""
    table = {"rows": [{"id": number, "room": f"Room {number}", "free": True} for number in range(count)]}
    return text(json.dumps(table)) | {"structuredContent": table}


# Each is 13 MB as JSON, but for the last, which is 4 MB.
LARGE_RESULTS: dict[str, Callable[[], dict[str, Any]]] = {
    "text": lambda: text(prose(12_400_000)),
    "korean_text": lambda: text("3층 회의실은 정오까지 비어 있습니다 🙂\n" * 240_000),
    "image": lambda: {"content": [{"type": "image", "data": "QUJD" * 3_250_000, "mimeType": "image/png"}]},
    "rows": lambda: rows(122_000),
    "text_blocks": lambda: {"content": [{"type": "text", "text": "a"}] * 480_000},
    "tiny_blocks": lambda: {"content": [1] * 2_000_000},
}


@cache
def encoded(name: str) -> bytes:
    return json.dumps(LARGE_RESULTS[name](), ensure_ascii=False, separators=(",", ":")).encode()


def answering(chars: int, seconds: float = 0) -> Any:
    """A tool whose answer ends with what it was asked, and with the key that it was sent."""
    filler = prose(chars)

    async def answer(context: Any, arguments: dict[str, str]) -> dict[str, Any]:
        if seconds:
            await asyncio.sleep(seconds)
        key = context.request.headers.get("x-api-key", "")
        return text(f"{filler} {arguments['user']} {arguments['ticket']} {key}")

    return answer


def main(kind: str, port: str, log: str = "") -> None:
    upstream = LoggedUpstream(kind, int(port), Path(log) if log else None)
    upstream.add("look", answering(1000), schema=SCHEMA)
    upstream.add("report", answering(30_000), schema=SCHEMA)
    upstream.add("book", answering(100, seconds=0.02), schema=SCHEMA, read_only=False)
    upstream.add("hang", answering(0, seconds=3600), schema=SCHEMA, read_only=False)
    upstream.add("export", answering(100_000), schema=SCHEMA)
    upstream.add("forget", upstream.forget, schema=SCHEMA)
    for name in (*LARGE_RESULTS, *HABITS):
        upstream.add(name, schema=SCHEMA)
    uvicorn.run(upstream.app(), port=upstream.port, log_level="critical", timeout_graceful_shutdown=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
