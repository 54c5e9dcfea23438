"""A user with a new home folder and one client, who does what `get_install_config` says and no more."""

import json
import shlex
import sys
from dataclasses import asdict
from pathlib import Path

from tests.clients.node import node

RECORDING_SERVER = Path(__file__).with_name("recording_server.py")


def as_result(config):
    """A `Config` in the shape that `get_install_config` gives it."""
    return asdict(config) | {"inputs": [{"name": it.name, "how": str(it.how)} for it in config.blanks]}


class User:
    def __init__(self, home, program, network, recording_log):
        self._home, self._program, self._network = home, program, network
        self._project, commands = home / "project", home / "bin"
        self.env = {"HOME": str(home), "PATH": f"{commands}:/usr/bin:/bin"}

        self._project.mkdir()
        for file, settings in program.project_files.items():
            _write(self.path(file), json.dumps(settings))

        commands.mkdir()
        for target in (program.installed(), Path(node(22))):
            (commands / target.name).symlink_to(target)
        start = shlex.join([sys.executable, str(RECORDING_SERVER), str(recording_log), "stdio"])
        _write(commands / "recording-server", f'#!/bin/sh\nexec {start} "$@"\n')
        (commands / "recording-server").chmod(0o755)

    def path(self, file):
        """Where a result's `file` is: under the home folder, or else in the project."""
        return self._home / file.removeprefix("~/") if file.startswith("~/") else self._project / file

    def paste(self, config, secret):
        """Merges the snippet into its file, beside the entries that are there."""
        snippet, path = (
            self._supply(config["snippet"], config.get("inputs", []), secret),
            self.path(config["file"]),
        )
        if path.exists():
            existing = path.read_text(encoding="utf-8")
            snippet = f"{existing}\n\n{snippet}" if path.suffix == ".toml" else _merged(existing, snippet)
        _write(path, snippet)

    def run_add_command(self, config, secret):
        command = self._supply(config["add_command"], config.get("inputs", []), secret)
        self._shell(command, env=self.env)

    def take_a_turn(self, server_names):
        """Sends the model one prompt. Returns what the client printed."""
        return self._shell(self._program.turn, *server_names, env=self.env | self._program.env)

    def _supply(self, text, inputs, secret):
        """Supplies `secret` in the one way that each input names. Returns the text with its blanks filled."""
        for item in inputs:
            blank = f"<YOUR_{item['name']}>"
            if blank in item["how"]:
                text = text.replace(blank, secret)
            else:
                assert f"environment variable {item['name']}" in item["how"]
                self.env[item["name"]] = secret
        return text

    def _shell(self, script, *args, env):
        return self._network.run(["/bin/sh", "-c", script, "sh", *args], env=env, cwd=self._project)


def _merged(existing, snippet):
    document = json.loads(existing)
    for key, servers in json.loads(snippet).items():
        document.setdefault(key, {}).update(servers)
    return json.dumps(document, indent=2)


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
