"""The pipe between the server and the processes that build a model, run it, or parse a document.

They are processes, not threads, because reading the default tokenizer holds the GIL for a second, a
build's memory is never handed back, and neither a download nor a stuck parser can otherwise be interrupted.
A frame is one byte for its kind, four for its length, and the payload. A child also sends a heartbeat, so that
one which is frozen can be told from one whose work takes long.
"""

import asyncio
import json
import os
import signal
import struct
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message

Send = Callable[[bytes], None]

_LIBRARY_SETTINGS = {
    "TOKENIZERS_PARALLELISM": "false",
    "OPENBLAS_NUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",  # or ONNX Runtime makes a device id and reports to Microsoft
}
# Like `python -m`, but it also finds our package in a checkout that is not installed.
_BOOTSTRAP = """
import runpy, sys
root, module = sys.argv.pop(1), sys.argv.pop(1)
if root not in sys.path:
    sys.path.insert(0, root)
runpy.run_module(module, run_name="__main__")
"""
_HEADER = struct.Struct("<BI")  # kind, length
# The payload of an `_OPERATOR_ERROR` is its message in JSON. That of a `_FAILURE` is any other exception's text.
_ANSWER, _OPERATOR_ERROR, _FAILURE, _HEARTBEAT = range(4)
_HEARTBEAT_SECONDS = 5
_FROZEN_SECONDS = 90  # of silence; a native library may hold the child's GIL for many seconds


class Child:
    """The parent's end of the pipe to a child process."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        self._process = process
        self._input = process.stdin
        self._output = process.stdout

    def send(self, line: bytes) -> None:
        """Writes one line to the child's stdin."""
        if not self._input.is_closing():  # otherwise `receive` says what became of the process
            self._input.write(line + b"\n")

    async def receive(self) -> bytes:
        """The child's next answer. Raises `OperatorError` if it failed, ended or froze."""
        while True:
            kind, payload = await self._read_frame()
            if kind == _FAILURE:
                raise OperatorError("runtime.child_failed", report=payload.decode())
            if kind == _ANSWER:
                return payload
            if kind == _OPERATOR_ERROR:
                raise OperatorError(json.loads(payload, object_hook=_message_from_json))

    async def _read_frame(self) -> tuple[int, bytes]:
        try:
            async with asyncio.timeout(_FROZEN_SECONDS):
                kind, length = _HEADER.unpack(await self._output.readexactly(_HEADER.size))
                return kind, await self._output.readexactly(length)
        except TimeoutError:
            raise OperatorError("runtime.child_frozen", seconds=_FROZEN_SECONDS) from None
        except asyncio.IncompleteReadError:
            code = await self._process.wait()
            raise OperatorError("runtime.child_ended", exit_code=code) from None


@asynccontextmanager
async def spawn(module: str, *arguments: str) -> AsyncIterator[Child]:
    """Runs one of our modules, named from the package's root, as a child. It is killed when the block ends."""
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",  # a client starts us in any project's folder, whose modules must not shadow ours
        "-c",
        _BOOTSTRAP,
        str(Path(__file__).parents[2]),
        f"mcp_hub_mcp.{module}",
        *arguments,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={**os.environ, **_LIBRARY_SETTINGS},
    )
    try:
        yield Child(process)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        assert process.stdin
        process.stdin.close()
        await process.communicate()


def run_as_child(work: Callable[[Send], None]) -> None:
    """The child's end of the pipe. `work` is given a function to answer with; what it raises goes to the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that a library's stray print cannot break a frame
    write_lock = threading.Lock()

    def send(payload: bytes, kind: int = _ANSWER) -> None:
        with write_lock:
            pipe.write(_HEADER.pack(kind, len(payload)) + payload)
            pipe.flush()

    def send_heartbeats() -> None:
        try:
            while True:
                time.sleep(_HEARTBEAT_SECONDS)
                send(b"", _HEARTBEAT)
        except OSError:  # the parent is gone
            os._exit(1)

    threading.Thread(target=send_heartbeats, name="heartbeat", daemon=True).start()
    try:
        work(send)
    except OperatorError as error:
        send(json.dumps(error.message, default=_message_to_json).encode(), _OPERATOR_ERROR)
    except Exception as error:  # noqa: BLE001 - the process's outermost handler
        send(f"{type(error).__name__}: {error}".encode(errors="replace"), _FAILURE)


def _message_to_json(value: object) -> object:
    """Any other parameter that JSON cannot hold, such as a path, goes as its text."""
    return {"message_code": value.code, "params": value.params} if isinstance(value, Message) else str(value)


def _message_from_json(fields: dict[str, Any]) -> Any:
    return Message(fields["message_code"], **fields["params"]) if "message_code" in fields else fields
