"""Finds and stops a server's process together with everything that it started."""

import os
import sys
import uuid
from contextlib import suppress

import anyio
import psutil
from anyio.abc import Process

MARKER = "MCP_HUB_PROBE_ID"

_GRACE_SECONDS = 1.0
_POLL_SECONDS = 0.02


class ProcessTree:
    """A server's processes.

    A process group is not enough, since a child can start a session of its own, and Windows has none. Nor is
    descent, which is lost when a parent exits. So a process also counts if it has inherited this tree's
    marker, a variable with a random value. A process escapes only if, between two calls of `refresh`,
    it leaves the session, loses its parent and drops the marker.
    """

    def __init__(self) -> None:
        self.marker = {MARKER: uuid.uuid4().hex}
        self.root: Process | None = None
        self._older = set(psutil.pids())
        self._members: set[psutil.Process] = set()

    def refresh(self) -> set[psutil.Process]:
        """Look for new members, and return all that are still running."""
        pids = set(psutil.pids())
        self._older &= pids  # the id of a process that has ended may be given to one of ours
        for pid in sorted(pids - self._older - {member.pid for member in self._members}):
            with suppress(psutil.Error, OSError):  # it has ended, or it is another user's
                process = psutil.Process(pid)
                if self._belongs(process):
                    self._members.add(process)
        self._members = set(filter(_is_running, self._members))
        return self._members

    def listening_ports(self) -> list[int]:
        """The TCP ports on which a member accepts connections."""
        ports: set[int] = set()
        for member in self.refresh():
            with suppress(psutil.Error):
                sockets = member.net_connections("tcp")
                ports.update(each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN)
        return sorted(ports)

    async def stop(self) -> None:
        """Close stdin, then terminate, then kill, as the MCP specification asks. Works when cancelled too."""
        with anyio.CancelScope(shield=True):
            try:
                self.refresh()
                if self.root and self.root.stdin:
                    with anyio.move_on_after(_GRACE_SECONDS), suppress(OSError, anyio.BrokenResourceError):
                        await self.root.stdin.aclose()
                    await self._wait()
                for member in self.refresh():
                    with suppress(psutil.Error):
                        member.terminate()
                await self._wait()
            finally:
                # No await comes before this: a second Ctrl-C can cut the waiting short, but not the killing.
                self._kill()
                await self._wait()
                if self.root:
                    with anyio.move_on_after(_GRACE_SECONDS):
                        await self.root.aclose()

    def _belongs(self, process: psutil.Process) -> bool:
        if self.root and process.pid == self.root.pid:
            return self.root.returncode is None
        if any(member.pid == process.ppid() and member.is_running() for member in self._members):
            return True
        if sys.platform != "win32" and self.root and os.getsid(process.pid) == self.root.pid:
            return True
        return process.environ().get(MARKER) == self.marker[MARKER]

    def _kill(self) -> None:
        # The root too is killed as a member: its own `kill` may collect the status that the event loop awaits.
        killed: set[psutil.Process] = set()
        while remaining := self.refresh() - killed:  # a member may have started another in the meantime
            for member in remaining:
                with suppress(psutil.Error):
                    member.kill()
            killed |= remaining

    async def _wait(self) -> None:
        # Not psutil.wait_procs: it would collect the exit status for which the event loop is waiting.
        with anyio.move_on_after(_GRACE_SECONDS):
            while any(map(_is_running, self._members)):  # noqa: ASYNC110 - only a parent is told of an exit
                await anyio.sleep(_POLL_SECONDS)


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
