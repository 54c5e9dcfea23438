"""How long `add` and `status` take against a deployment, beside a bare import of the SDK and beside add-mcp.

    npm install --ignore-scripts --prefix FOLDER add-mcp@2.4.0
    tests/clients/loopback-only python -m benchmarks.workstation [--runs N] [--add-mcp FOLDER]

Each run is a new process with a new home folder. The commands take turns, so that a busy machine slows all alike.
`add` writes a remote server into a commented file and tries it; that server is running already, so its start does
not count. `status` checks twenty entries. Exits with 1 if a median is above 1.2 times the import's.

Compile the sources first (`python -m compileall src`) wherever Python does not keep bytecode by itself.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from mock_hub import running
from tests.support.oidc import LoginIssuer
from tests.support.product import COMMAND, Product, environment, free_port
from tests.workstation.support import BROWSER, TOKEN, Machine, company, listing, remote_entry

MAX_RATIO = 1.2
ENTRIES = 20
BARE = "import mcp"

# For each client: its file, and what that holds. Every comment has the word "mine".
FILES = {
    "vscode": (
        ".vscode/mcp.json",
        '// mine, above\n{\n\t"servers": {\n\t\t// mine, inside\n\t\t"a": {"command": "a"} // mine, beside\n\t}\n}\n',
    ),
    "codex": (
        "~/.codex/config.toml",
        '# mine, above\nmodel = "m"\n\n# mine, inside\n[mcp_servers.a]\ncommand = "a" # mine, beside\n',
    ),
    "goose": (
        "~/.config/goose/config.yaml",
        "# mine, above\nextensions:\n  # mine, inside\n  a:\n    type: stdio\n    cmd: a # mine, beside\n",
    ),
}


class Timing(NamedTuple):
    wall_seconds: float
    cpu_seconds: float  # of the command alone


def listings(remote: str) -> list[dict[str, Any]]:
    return [listing(name, entry) for name, entry in twenty_entries(remote).items()]


def twenty_entries(remote: str) -> dict[str, Any]:
    return {
        f"server{number}": {"command": "npx", "args": ["-y", f"sample-{number}"], "env": {"KEY": "${KEY}"}}
        if number % 2
        else remote_entry(f"{remote}/server{number}/mcp")
        for number in range(ENTRIES)
    }


def timed(command: list[str], machine: Machine, env: dict[str, str]) -> Timing:
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        command, env=env, cwd=machine.project, stdin=subprocess.DEVNULL, capture_output=True
    )
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode == 0, done
    return Timing(wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


class Bench:
    """The commands to compare. Each is given a new machine."""

    def __init__(self, folder: Path, remote: str, add_mcp: Path | None) -> None:
        self._folder, self._remote, self._add_mcp = folder, remote, add_mcp

    def machine(self, client: str = "vscode") -> Machine:
        machine = Machine(Path(tempfile.mkdtemp(dir=self._folder)))
        machine.write(*FILES[client])
        return machine

    def bare_import(self, machine: Machine) -> Timing:
        return timed([sys.executable, "-c", BARE], machine, environment(machine.project, **machine.settings))

    def ours(self, machine: Machine, settings: dict[str, Any], *args: str) -> Timing:
        return timed([*COMMAND, *args], machine, environment(machine.project, **machine.settings | settings))

    def add(self, machine: Machine, settings: dict[str, Any], *flags: str, client: str = "vscode") -> Timing:
        return self.ours(machine, settings, "add", "server0", "--client", client, "--yes", *flags)

    def status(self, machine: Machine, settings: dict[str, Any]) -> Timing:
        machine.path(FILES["vscode"][0]).unlink()
        machine.write(".mcp.json", json.dumps({"mcpServers": twenty_entries(self._remote)}))
        return self.ours(machine, settings, "status")

    def rival(self, machine: Machine, client: str = "vscode") -> Timing:
        program = [str(shutil.which("node")), f"{self._add_mcp}/node_modules/add-mcp/dist/index.js"]
        arguments = [f"{self._remote}/server0/mcp", "--name", "server0", "--agent", client, "--yes"]
        scope = ["--global"] if FILES[client][0].startswith("~") else []
        return timed([*program, *arguments, *scope], machine, {"HOME": str(machine.home)})


def compare_times(bench: Bench, commands: dict[str, Callable[[Machine], Timing]], runs: int) -> bool:
    """Whether ours are within the target."""
    timings: dict[str, list[Timing]] = {name: [] for name in commands}
    for _ in range(1 + runs):  # the first is not counted: it fills the system's file cache
        for name, command in commands.items():
            timings[name].append(command(bench.machine()))
    medians = {name: Timing(*map(median, zip(*it[1:], strict=True))) for name, it in timings.items()}
    print(f"{f'Median of {runs} runs':<24}{'wall':>8}{'CPU':>9}   times the import's")
    worst = 0.0
    for name, (wall, cpu) in medians.items():
        ratios = wall / medians[BARE].wall_seconds, cpu / medians[BARE].cpu_seconds
        print(f"{name:<24}{wall:>6.2f} s{cpu:>7.2f} s{ratios[0]:>9.2f}{ratios[1]:>7.2f}")
        worst = worst if name == "add-mcp" else max(worst, *ratios)
    return worst <= MAX_RATIO


def compare_comments(bench: Bench, adders: dict[str, Callable[[Machine, str], Timing]]) -> None:
    print(f"\n{'Comments kept, of 3':<24}" + "".join(f"{Path(file).suffix:>8}" for file, _ in FILES.values()))
    for name, add in adders.items():
        kept = []
        for client, (file, _) in FILES.items():
            add(machine := bench.machine(client), client)
            assert "server0" in machine.text(file)
            kept.append(machine.text(file).count("mine"))
        print(f"{name:<24}" + "".join(f"{count:>8}" for count in kept))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--add-mcp", type=Path, metavar="FOLDER", help="where npm has installed it")
    options = parser.parse_args()

    issuer, port = LoginIssuer(), free_port()
    oidc_url = f"http://127.0.0.1:{port}"
    with (
        tempfile.TemporaryDirectory() as folder,
        company(Path(folder, "tokens"), listings, refresh_seconds=300) as acme,
        running(issuer) as issuer.url,
        Product(
            Path(folder, "oidc"),
            PORT=port,
            MCP_HUB_URL=acme.hub.url,
            MCP_HUB_PUBLIC_URL=oidc_url,
            MCP_HUB_OIDC_ISSUER=issuer.url,
        ),
    ):
        bench = Bench(Path(folder), acme.remote, options.add_mcp and options.add_mcp.absolute())
        with_token = {"MCP_HUB_SERVER_URL": acme.deployment.url, "MCP_HUB_TOKEN": TOKEN}
        signed_in = {"MCP_HUB_SERVER_URL": oidc_url, "MCP_HUB_DATA_DIR": Path(folder, "signed-in")}
        first = bench.machine()
        first.run("show", 1, BROWSER=first.browser(BROWSER), **signed_in)

        commands: dict[str, Callable[[Machine], Timing]] = {
            BARE: bench.bare_import,
            "add": lambda machine: bench.add(machine, with_token),
            "add --no-try": lambda machine: bench.add(machine, with_token, "--no-try"),
            "status": lambda machine: bench.status(machine, with_token),
            "add, under OIDC": lambda machine: bench.add(machine, signed_in),
            "status, under OIDC": lambda machine: bench.status(machine, signed_in),
        }
        adders: dict[str, Callable[[Machine, str], Timing]] = {
            "add": lambda machine, client: bench.add(machine, with_token, "--no-try", client=client)
        }
        if options.add_mcp:
            commands["add-mcp"] = adders["add-mcp"] = bench.rival
        is_within_target = compare_times(bench, commands, options.runs)
        compare_comments(bench, adders)
    if not is_within_target:
        sys.exit(1)


if __name__ == "__main__":
    main()
