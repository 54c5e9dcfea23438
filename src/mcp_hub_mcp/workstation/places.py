"""Where clients keep their MCP servers on this machine, and which clients are installed.

A client's row in `install/clients/table.py` names the files that a snippet is for. Those that only matter when
looking at a real machine are here.
"""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import CLIENTS, Client, this_system

Scope = Literal["user", "project"]

KNOWN_CLIENTS = tuple(client for client in CLIENTS.values() if not client.is_generic)

# EDITOR stands for the folder in which VS Code, or an editor that is built on it, keeps a user's settings.
_USUALLY_ANOTHERS = {"visual-studio": [".mcp.json"]}  # it reads that too, but Claude Code is what writes it
_MORE_FILES = {
    "roo": (
        "EDITOR/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json",
        "EDITOR/globalStorage/zoocodeorganization.zoo-code/settings/mcp_settings.json",
    ),
    "cline": ("EDITOR/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",),
    "vscode": ("EDITOR/mcp.json", "EDITOR/profiles/*/mcp.json"),
    "claude-code": ("~/.claude.json",),
    "claude-desktop": (
        "~/AppData/Local/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
    ),
    "windsurf": ("~/.config/devin/mcp_config.json",),
    "opencode": ("~/.config/opencode/opencode.jsonc", "opencode.jsonc"),
    "kilo": ("~/.config/kilo/kilo.jsonc", "kilo.jsonc", ".kilo/kilo.json"),
    "continue": (
        "~/.continue/config.yaml",
        *(
            f"{base}.continue/mcpServers/*.{suffix}"
            for base in ("~/", "")
            for suffix in ("yaml", "yml", "json")
        ),
    ),
    "antigravity": ("~/.gemini/antigravity/mcp_config.json",),
    "visual-studio": (".mcp.json",),
}
# The start of a path, and the variable that moves it.
_MOVED_BY = {
    "~/.claude.json": ("CLAUDE_CONFIG_DIR", ".claude.json"),
    "~/.codex/": ("CODEX_HOME", ""),
    "~/.cline/": ("CLINE_DIR", ""),
    "~/.copilot/": ("COPILOT_HOME", ""),
    "~/.gemini/settings.json": ("GEMINI_CLI_HOME", ".gemini/settings.json"),
    "~/.config/": ("XDG_CONFIG_HOME", ""),
    "%APPDATA%/": ("APPDATA", ""),
}
_APPLICATION_DATA = {"linux": "~/.config", "macos": "~/Library/Application Support", "windows": "%APPDATA%"}
_VSCODE_EDITIONS = ("Code", "Code - Insiders", "VSCodium")
_OTHER_EDITORS = ("Cursor", "Windsurf")  # they run VS Code's extensions, but have their own MCP files


@dataclass(frozen=True)
class Place:
    """A file that a client reads, whether or not it exists."""

    client: Client
    scope: Scope
    path: Path
    project: Path

    @property
    def is_shared(self) -> bool:
        """Whether others may get to see it: it is a project's, or lies in a repository, as linked dotfiles do."""
        home, real = Path.home().resolve(), Path(os.path.realpath(self.path))
        folders = [folder for folder in real.parents if not home.is_relative_to(folder)]
        leads_into_project = self.project.resolve() in folders and not self.path.is_relative_to(self.project)
        return self.scope == "project" or leads_into_project or any(_exists(it / ".git") for it in folders)


def current_project() -> Path:
    """The current folder. Inside a repository, the nearest folder up to its root that has a client's file."""
    here = Path.cwd()
    folders = [here, *(it for it in here.parents if not Path.home().is_relative_to(it))]
    root = next((folder for folder in folders if _exists(folder / ".git")), here)
    for folder in folders[: folders.index(root)]:
        if any(
            place.scope == "project" for client in KNOWN_CLIENTS for place in existing_places(client, folder)
        ):
            return folder
    return root


def existing_places(client: Client, project: Path) -> list[Place]:
    return [place for place in _places_of(client, project) if _exists(place.path)]


def place_to_write(client: Client, scope: Scope | None, project: Path) -> Place:
    """Without a `scope`, that of the file which `get_install_config` names."""
    if client.is_generic:
        raise CallerError("workstation.no_file_known")
    places = list(_places_of(client, project, with_patterns=False))
    if not (fitting := [place for place in places if place.scope == (scope or places[0].scope)]):
        raise CallerError("workstation.no_such_scope", client=client.title, scope=scope)
    in_use = (place for place in fitting if _exists(place.path) and not _is_anothers(place))
    has_its_folder = (place for place in fitting if _exists(place.path.parent))
    return next(in_use, None) or next(has_its_folder, fitting[0])


def installed_clients(project: Path) -> list[Client]:
    """Those that have left a file or a folder here. Failing any, those whose program is on the PATH."""
    used = [client for client in KNOWN_CLIENTS if _has_been_used(client, project)]
    return used or [client for client in KNOWN_CLIENTS if shutil.which(_program_of(client))]


def shown(path: Path) -> str:
    """A path as people write it: from the current folder, or from ~."""
    here, home = Path.cwd(), Path.home()
    if path.is_relative_to(here) and not home.is_relative_to(here):
        return str(path.relative_to(here))
    return str("~" / path.relative_to(home)) if path.is_relative_to(home) else str(path)


def _places_of(client: Client, project: Path, *, with_patterns: bool = True) -> Iterator[Place]:
    files = (
        client.file_on.get(this_system(), client.file),
        client.project_file,
        *_MORE_FILES.get(client.id, ()),
    )
    for file in filter(None, files):
        scope: Scope = "user" if file.startswith(("~", "%", "EDITOR")) else "project"
        if ("*" in file and not with_patterns) or (scope == "project" and project == Path.home()):
            continue
        fixed, pattern = re.split(r"(?=/[^/]*\*)|$", file, maxsplit=1)
        for path in _user_paths(fixed) if scope == "user" else [project / fixed]:
            found = sorted(path.glob(pattern.lstrip("/"))) if pattern and _exists(path) else []
            yield from (Place(client, scope, it, project) for it in (found if pattern else [path]))


def _user_paths(file: str) -> list[Path]:
    if not file.startswith("EDITOR"):
        return [_expanded(file)]
    is_an_extensions = "/globalStorage/" in file  # which other editors can run too
    editors = (*_VSCODE_EDITIONS, *_OTHER_EDITORS) if is_an_extensions else _VSCODE_EDITIONS
    folders = [f"{_APPLICATION_DATA[this_system()]}/{editor}/User" for editor in editors]
    return [_expanded(file.replace("EDITOR", it)) for it in (*folders, "~/.vscode-server/data/User")]


def _expanded(file: str) -> Path:
    for start, (variable, below) in _MOVED_BY.items():
        if file.startswith(start) and (folder := os.environ.get(variable)):
            return Path(folder, below, file.removeprefix(start)).absolute()
    return Path(file.replace("%APPDATA%", "~/AppData/Roaming")).expanduser()


def _has_been_used(client: Client, project: Path) -> bool:
    home = Path.home()
    for place in _places_of(client, project):
        folder = place.path.parent
        is_own_folder = place.scope == "user" or folder.name == f".{client.id}"
        if (_exists(place.path) and not _is_anothers(place)) or (
            is_own_folder and folder != home and _exists(folder)
        ):
            return True
    return _exists(home / f".{_program_of(client)}")


def _is_anothers(place: Place) -> bool:
    return any(place.path == place.project / file for file in _USUALLY_ANOTHERS.get(place.client.id, ()))


def _program_of(client: Client) -> str:
    return client.add_command.local.partition(" ")[0] or client.id


def _exists(path: Path) -> bool:
    """True also where we may not look, so that reading it fails and is reported."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True
    return True
