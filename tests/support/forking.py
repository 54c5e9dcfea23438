"""Starts the product by forking a process that has done its imports, which are most of what a start costs.

It is still a process of its own, with its own environment, folder and signals. What depends on the imports themselves
is tested with `python -m mcp_hub_mcp`: start-up, stdio, the docs' examples and the real clients.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

# Not for benchmarks: a forked process's memory is partly its parent's, and its CPU time is not counted as a child's.
IS_USED = sys.platform == "linux" and "PYTEST_VERSION" in os.environ

_PRELOADED = [
    "filelock",
    "httpcore",
    "mcp",
    "numpy",
    "uvloop",
    "mcp_hub_mcp.cli.serve",
    "mcp_hub_mcp.trust.service",
    "mcp_hub_mcp.discovery.search.servers",
    "mcp_hub_mcp.catalog.sources.hub.source",
    "mcp_hub_mcp.toolsets.catalog",
    "mcp_hub_mcp.toolsets.memory",
    "mcp_hub_mcp.transport.http",
    "mcp_hub_mcp.transport.listener",
    "mcp_hub_mcp.cli.trial",
    "mcp_hub_mcp.workstation.adding",
    "mcp_hub_mcp.workstation.deployment",
    "uvicorn.protocols.http.httptools_impl",
]


class Forked:
    """The part of `subprocess.Popen` that the tests use. The three streams are paths, and two may be the same."""

    def __init__(self, args, *, env, cwd, stdin, stdout, stderr):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_PRELOADED)
        self.args = args
        self._process = context.Process(target=_run, args=(args, env, cwd, (stdin, stdout, stderr)))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):  # the fork server reaps a child before it reports the exit
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(args, env, cwd, streams):
    from mcp_hub_mcp.cli import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.stdin.close()
    for number, path in enumerate(streams):
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND if number else os.O_RDONLY
        os.dup2(os.open(path, flags), number)
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115 - it lasts as long as the process
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", line_buffering=True)
    sys.argv = ["mcp-hub-mcp", *args]
    main()
