"""A network namespace with only loopback, so that a third-party client can reach nothing but the test."""

import subprocess
from contextlib import contextmanager

import psutil

from tests.support.product import PATIENCE, program, unavailable

# When a command ends, its own PID namespace takes with it all that it started, such as Cline's daemon.
OWN_PROCESSES = ["--pid", "--fork", "--kill-child", "--mount-proc"]


def isolated_environment(home, **variables):
    """For a third-party program that shares pytest's own network, which must therefore have only loopback."""
    if [name for name, interface in psutil.net_if_stats().items() if interface.isup] != ["lo"]:
        unavailable("this network has more than loopback: run `make test-clients`")
    return {name: str(value) for name, value in {"HOME": home, "PATH": "/usr/bin:/bin", **variables}.items()}


class Network:
    """Runs commands in the network namespace of the process `pid`, where every port is free, or else in ours."""

    def __init__(self, pid=None):
        enter = [program("nsenter"), f"--target={pid}", "--user", "--net", "--preserve-credentials"]
        unshare = [*enter, program("unshare")] if pid else [program("unshare"), "--map-root-user"]
        self._prefix = [*unshare, *OWN_PROCESSES]

    def run(self, command, *, env, cwd=None, input=""):
        """What a command printed. It must succeed."""
        try:
            ended = subprocess.run(
                [*self._prefix, *command],
                env=env,
                cwd=cwd,
                input=input.encode(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=3 * PATIENCE,
            )
        except subprocess.TimeoutExpired as error:
            raise AssertionError(f"{command} did not end:\n{(error.output or b'').decode()}") from None
        assert ended.returncode == 0, f"{command} failed:\n{ended.stdout.decode()}"
        return ended.stdout.decode()

    @contextmanager
    def serving(self, command, *, env, cwd):
        """A server that runs until the block ends. What it prints goes to pytest's report."""
        with subprocess.Popen([*self._prefix, *map(str, command)], env=env, cwd=cwd) as server:
            try:
                yield server
            finally:
                server.kill()  # unshare ignores SIGTERM

    def curl(self, *args, input=""):
        return self.run([program("curl"), "--silent", "--show-error", *args], env={}, input=input)

    def wait_for(self, port):
        retries = ["--retry-connrefused", "--retry", str(2 * PATIENCE), "--retry-delay", "1"]
        self.curl(*retries, f"http://127.0.0.1:{port}/")

    def wait_until_closed(self, port):
        script = f"while {program('curl')} --silent http://127.0.0.1:{port}/; do :; done"
        self.run(["/bin/sh", "-c", script], env={})


def this_network():
    """For a client that must reach servers in pytest's own process."""
    isolated_environment(home="")  # which skips the test unless there is only loopback
    return Network()


@contextmanager
def loopback_only():
    """A new `Network`. The user namespace around it makes this work without root."""
    script = f"{program('ip')} link set lo up && echo ready && read -r until_closed"
    command = [program("unshare"), "--map-root-user", "--net", *OWN_PROCESSES, "sh", "-c", script]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8") as holder:
        if not holder.stdout.readline():
            unavailable(f"namespaces are not available: {holder.stderr.read().strip()}")
        yield Network(holder.pid)
