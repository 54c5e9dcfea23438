"""Node, and the TypeScript SDK's client."""

import json
import subprocess
from contextlib import contextmanager

from tests.clients.network import isolated_environment
from tests.clients.programs import HERE, installed_package
from tests.support.product import process, program, unavailable


def node(oldest):
    version = subprocess.check_output([path := program("node"), "--version"], encoding="utf-8").strip()
    return (
        path
        if int(version[1:].partition(".")[0]) >= oldest
        else unavailable(f"Node {version} is before {oldest}")
    )


@contextmanager
def typescript_client(home, url, *token, **variables):
    """Yields a function that has the TypeScript SDK's SSE client ask for a server's details."""
    installed_package("roo-code-sdk", "roo-code-sdk")
    command, pipe = [node(18), HERE / "sse_client.mjs", url, *token], subprocess.PIPE
    env = isolated_environment(home, **variables)
    with process(command, env=env, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0) as client:

        def details(server_id):
            client.stdin.write(b"%d\n" % server_id)
            line = client.stdout.readline()
            return json.loads(line) if line else {"failed": client.stderr.read().decode()}

        yield details
