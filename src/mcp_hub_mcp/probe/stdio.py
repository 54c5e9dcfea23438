"""Probes a server that is started as a process.

The SDK's stdio transport is not used. It adds to the environment, buffers a line without limit, keeps the
exit status and stray output to itself, and leaves the children of a server that exits by itself.
"""

import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream, Process
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.probe.conversation import Conversation
from mcp_hub_mcp.probe.executable import explain_start_error, find_executable
from mcp_hub_mcp.probe.model import Cause, Command, Failure, Success
from mcp_hub_mcp.probe.process_tree import ProcessTree
from mcp_hub_mcp.probe.quoting import WINDOW, Quoter

_WATCH_SECONDS = 0.25
_EXIT_SECONDS = 3  # from closing stdout to exiting: an interpreter's shutdown is slow on a busy machine
_PIPE_ERRORS = (OSError, anyio.BrokenResourceError, anyio.ClosedResourceError)

_CLOSED = Failure(Cause.EXITED, Message("probe.stdout_closed"), Message("probe.stdout_closed_fix"))


async def probe_command(target: Command, seconds: float, quote: Quoter) -> Success | Failure:
    executable = find_executable(target, quote)
    if isinstance(executable, Failure):
        return executable

    tree = ProcessTree()
    try:
        try:
            tree.root = await anyio.open_process(
                [executable, *target.args],
                env={**target.env, **tree.marker},
                cwd=target.cwd or None,
                start_new_session=True,  # or it could take over the terminal to ask for a password
            )
        except (OSError, ValueError) as error:
            return explain_start_error(error, executable, quote)
        return await _RunningServer(tree.root, tree, seconds, quote, target.revision).probe()
    finally:
        await tree.stop()


class _RunningServer:
    """Carries messages over a process's pipes, and keeps what else it writes as evidence."""

    def __init__(
        self, process: Process, tree: ProcessTree, seconds: float, quote: Quoter, revision: str
    ) -> None:
        self._process = process
        self._tree = tree
        self._quote = quote
        self._conversation = Conversation("stdio", seconds, quote, revision=revision)
        self._stderr = bytearray()
        self._stderr_closed = anyio.Event()
        self._stray = bytearray()  # the lines on stdout that are not JSON-RPC
        self._unfinished_line = bytearray()

    async def probe(self) -> Success | Failure:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._read_stderr)
            tasks.start_soon(self._watch)
            outcome = await self._conversation.run(self._connection())
            if isinstance(outcome, Failure) and outcome.cause in (Cause.EXITED, Cause.CONNECTION_FAILED):
                outcome = _CLOSED
                with anyio.move_on_after(_EXIT_SECONDS):
                    await self._stderr_closed.wait()
                    await self._process.wait()
            tasks.cancel_scope.cancel()

        if isinstance(outcome, Failure):
            return replace(self._explain(outcome), output=self._last_output())
        if self._stray:
            # The specification forbids it. Some clients skip such lines, but others disconnect.
            return self._stray_output(has_answered=True)
        return outcome

    @asynccontextmanager
    async def _connection(
        self,
    ) -> AsyncIterator[tuple[ObjectReceiveStream[SessionMessage], ObjectSendStream[SessionMessage]]]:
        from_server, read = anyio.create_memory_object_stream[SessionMessage]()
        write, to_server = anyio.create_memory_object_stream[SessionMessage]()
        with from_server, read, write, to_server:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._read_stdout, from_server)
                tasks.start_soon(self._write_stdin, to_server)
                yield read, write
                tasks.cancel_scope.cancel()

    async def _write_stdin(self, messages: ObjectReceiveStream[SessionMessage]) -> None:
        assert self._process.stdin
        async for each in messages:
            line = each.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
            with suppress(*_PIPE_ERRORS):  # if the process has gone, its stdout will say more than this does
                await self._process.stdin.send(line.encode())

    async def _read_stdout(self, messages: ObjectSendStream[SessionMessage]) -> None:
        assert self._process.stdout
        async with messages:
            with suppress(*_PIPE_ERRORS):
                async for chunk in self._process.stdout:
                    self._unfinished_line += chunk
                    if b"\n" in chunk:
                        *lines, self._unfinished_line = self._unfinished_line.split(b"\n")
                        for line in lines:
                            await self._deliver(line, messages)
                    if not self._conversation.count(len(chunk), chunk.count(b"\n")):
                        return

    async def _deliver(self, line: bytearray, messages: ObjectSendStream[SessionMessage]) -> None:
        if not line.strip():
            return
        try:
            message = jsonrpc_message_adapter.validate_json(line.decode(errors="replace"), by_name=False)
        except ValueError:
            self._stray += line + b"\n"
        else:
            await messages.send(SessionMessage(message))

    async def _read_stderr(self) -> None:
        assert self._process.stderr
        with suppress(*_PIPE_ERRORS):
            async for chunk in self._process.stderr:
                self._stderr += chunk
                del self._stderr[: -2 * WINDOW]
        self._stderr_closed.set()

    async def _watch(self) -> None:
        """Keep track of new children, and notice a crash even while one of them holds stdout open."""
        while not self._process.returncode:  # a launcher may exit with 0 and leave its child to serve
            self._tree.refresh()
            await anyio.sleep(_WATCH_SECONDS)
        await anyio.sleep(_WATCH_SECONDS)  # for what is still in the pipe
        self._conversation.fail(_CLOSED)

    def _explain(self, failure: Failure) -> Failure:
        """The most telling cause, given what the process did. `failure` is only what the session saw."""
        if failure.cause == Cause.PROTOCOL_ERROR:
            return failure
        silent = failure.cause == Cause.TIMEOUT and self._conversation.step == "initialize"
        if silent and (ports := self._tree.listening_ports()):
            listed = ", ".join(map(str, ports[:5]))
            message = Message("probe.listens_on_port", seconds=self._conversation.seconds, ports=listed)
            return Failure(Cause.NOT_STDIO, message, Message("probe.listens_on_port_fix"))
        if (status := self._process.returncode) is not None:
            return self._exited(status)
        if failure is _CLOSED:
            return failure
        if self._stray_text().strip():
            return self._stray_output(has_answered=False)
        return replace(failure, fix=Message("probe.silent_process_fix")) if silent else failure

    def _exited(self, status: int) -> Failure:
        step = self._conversation.step
        if status < 0:
            message = Message("probe.killed", signal=-status, name=signal.strsignal(-status), step=step)
        else:
            message = Message("probe.exited", status=status, step=step)
        if status == 0:
            fix = Message("probe.exited_cleanly_fix")
        elif self._last_output():
            fix = Message("probe.exited_with_output_fix")
        else:
            fix = Message("probe.exited_silently_fix")
        return Failure(Cause.EXITED, message, fix)

    def _stray_output(self, *, has_answered: bool) -> Failure:
        text = self._quote.line(self._stray_text().decode(errors="replace"))
        if has_answered:
            message = Message("probe.answers_with_stray_output", text=text)
        else:
            message = Message("probe.stray_output", step=self._conversation.step, text=text)
        is_npx_prompt = b"Ok to proceed?" in self._stray_text()
        fix = Message("probe.npx_prompt_fix") if is_npx_prompt else Message("probe.stray_output_fix")
        return Failure(Cause.STRAY_OUTPUT, message, fix, self._quote.last_lines(bytes(self._stderr)))

    def _stray_text(self) -> bytes:
        if self._unfinished_line.startswith(b"{"):  # a message that is still on its way
            return bytes(self._stray)
        return bytes(self._stray + self._unfinished_line)

    def _last_output(self) -> str:
        """The end of both streams: many programs report an error on stdout."""
        streams = (self._stray_text(), bytes(self._stderr))
        return "\n".join(filter(None, map(self._quote.last_lines, streams)))
