"""The one table of runners, the programs that start a server, and the parsing of their own options."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from mcp_hub_mcp.launch.model import Launch
from mcp_hub_mcp.redaction.names import Role, role_of
from mcp_hub_mcp.runtime.memo import memoized


@dataclass(frozen=True, slots=True)
class Runner:
    """A program that starts servers, such as npx or docker, and how to read its command line."""

    programs: str  # a pattern for its names
    runtime: str  # what the user must install; {} stands for the program
    subcommand: tuple[str, ...] = ()
    valued: str = "(?!)"  # a pattern for its options that take a value; the others are switches
    registry: str = ""  # where it fetches from, as the MCP Registry calls it
    package_options: tuple[str, ...] = ()  # with one of these, the operand is a program inside that package
    index_option: str = ""  # names a private index
    folder_option: str = ""  # makes it work in another folder
    is_windows_script: bool = False  # a .cmd file, which only a shell can start
    is_container: bool = False
    is_shell: bool = False  # it expands variables itself


_NPM = r"-[pcwC]|--(?:package|call|registry|cache|prefix|userconfig|loglevel|node-options|workspace|dir|cwd|filter)"
_UV = (
    r"-[pwifcbPC]|--(?:from|with[\w-]*|python(?:-\w+)?|(?:default-)?index(?:-url|-strategy)?|extra(?:-index-url)?"
    r"|directory|project|env-file|find-links|constraints?|overrides?|prerelease|exclude-newer|cache-dir|config-file"
    r"|group|package|(?:refresh|reinstall|upgrade)-package|(?:allow-insecure|trusted)-host|keyring-provider|color)"
)
_DOCKER = (  # nearly all of its options take a value
    r"-[itd]*[acehlmpuvwH]|--(?!(?:rm|init|interactive|tty|detach|privileged|read-only|publish-all|quiet"
    r"|no-healthcheck|oom-kill-disable|sig-proxy|disable-content-trust|use-api-socket|tls|tlsverify)$).+"
)
_NPX = Runner("npx", "Node.js", (), _NPM, "npm", ("-p", "--package"), "--registry", is_windows_script=True)
_UVX = Runner("uvx", "uv", (), _UV, "pypi", ("--from",), "--default-index")
_RUN_IMAGE = Runner("docker", "Docker", ("run",), _DOCKER, "oci", is_container=True)

# The first row that fits is taken. The first of each registry is the one that we start its packages with.
RUNNERS = (
    _NPX,
    replace(_NPX, programs="npm", subcommand=("exec",)),
    replace(_NPX, programs="pnpm|yarn", runtime="Node.js with {}", subcommand=("dlx",)),
    replace(_NPX, programs="bunx", runtime="Bun", is_windows_script=False),
    Runner("npm", "Node.js", valued=_NPM, folder_option="--prefix", is_windows_script=True),
    Runner("pnpm", "Node.js with {}", valued=_NPM, folder_option="--dir", is_windows_script=True),
    Runner("yarn", "Node.js with {}", valued=_NPM, folder_option="--cwd", is_windows_script=True),
    Runner("node", "Node.js", valued=r"-r|--(?:require|import|loader|env-file)"),
    Runner("bun", "Bun", valued="--cwd", folder_option="--cwd"),
    Runner("deno", "Deno"),
    _UVX,
    replace(_UVX, programs="uv", subcommand=("tool", "run")),
    Runner("uv", "uv", ("run",), _UV, folder_option="--directory"),
    Runner("uv", "uv", valued=_UV),
    Runner(
        "pipx", "Python with pipx", ("run",), r"-i|--(?:spec|python|index-url|pip-args)", "pypi", ("--spec",)
    ),
    Runner(r"python[\d.]*|py|pipx", "Python", valued="-[WX]"),
    _RUN_IMAGE,
    replace(_RUN_IMAGE, programs="podman", runtime="Podman"),
    Runner("docker|podman", "{}", ("exec",), _DOCKER, is_container=True),
    Runner("docker", "Docker"),
    Runner("dnx", ".NET SDK 10 or later", (), "--source", "nuget", (), "--source", is_windows_script=True),
    Runner("dotnet", ".NET", ("run",), "--project"),
    Runner("dotnet", ".NET"),
    Runner("java", "Java", valued="-cp|-classpath|--(?:class|module)-path"),
    Runner("go", "Go", ("run",), "-C"),
    Runner("go", "Go", valued="-C"),
    Runner("cargo|ruby|php|env|podman", "the program {}"),
    Runner("sh|bash|zsh|cmd|pwsh|powershell", "the program {}", is_shell=True),
)
_OTHER_PROGRAM = Runner("", "the program {}")

# These are not servers themselves. A bridge relays to an address, and a launcher starts what its arguments name.
BRIDGES = ("mcp-remote", "supergateway", "mcp-proxy")
LAUNCHERS = ("@smithery/cli", *BRIDGES)
# A runner's options that name where it fetches packages from.
INDEX_FLAGS = (
    "--registry",
    "-i",
    "--index",
    "--index-url",
    "--default-index",
    "--extra-index-url",
    "-f",
    "--find-links",
    "--source",
)
SHELL_OPERATORS = frozenset(("&&", "||", "|", ";", ">", "&"))
_MAX_PROGRAM_CHARS = 40  # longer than any runner's name; it keeps the cache small
_VERSION_OR_EXTRAS = re.compile(r"[@:\[]|[=><~]=")


class Option(NamedTuple):
    """One of a runner's own options. A switch has an empty value."""

    flag: str
    value: str
    position: int  # of the flag, in `Launch.args`


@dataclass(frozen=True, slots=True)
class Invocation:
    """A command line, parsed: the runner, its own options, and the operand that it is told to run."""

    runner: Runner
    program: str
    options: tuple[Option, ...] = ()
    options_at: int = 0  # where in `Launch.args` an option of the runner's may be added
    operand: str = ""  # a package, an image or a script
    operand_at: int = -1  # the server's own arguments follow it

    @property
    def is_known(self) -> bool:
        """Whether the program is in the table of runners."""
        return self.runner is not _OTHER_PROGRAM

    @property
    def is_bridge(self) -> bool:
        name = self.package.rpartition("/")[2] if self.runner.is_container else self.package
        return name in BRIDGES or self.program in BRIDGES

    @property
    def package(self) -> str:
        """What it fetches, less its version and extras. Empty if it fetches nothing."""
        if not self.runner.registry:
            return ""
        named = next(iter(self.values(*self.runner.package_options)), self.operand)
        if "://" in named:
            return named
        # Only after the last slash: before it, "@" marks a scope and ":" a registry's port.
        version = _VERSION_OR_EXTRAS.search(named, max(1, named.rfind("/")))
        name = (named[: version.start()] if version else named).lower().removeprefix("docker.io/")
        return re.sub(r"[_.]", "-", name) if self.runner.registry == "pypi" else name

    @property
    def runtime(self) -> str:
        """What the user must have installed, in words."""
        name = "that you name" if "${" in self.program else self.program[:60]
        return self.runner.runtime.format(name)

    def values(self, *flags: str) -> list[str]:
        """The values of the options with any of these flags."""
        return [option.value for option in self.options if option.flag in flags]


def program_of(command: str) -> str:
    """The name of the program, without its folder or extension: `npx` for `C:\\nodejs\\npx.cmd`."""
    name = command.replace("\\", "/").rpartition("/")[2].lower()
    return name[:-4] if name.endswith((".exe", ".cmd", ".bat")) else name


def is_runner(command: str) -> bool:
    return bool(_runners_called(program_of(command)[:_MAX_PROGRAM_CHARS]))


def without_cmd(launch: Launch) -> Launch:
    """Undoes Windows' `cmd /c`, unless the line needs a shell."""
    if program_of(launch.command) == "cmd" and len(launch.args) > 1 and launch.args[0].lower() == "/c":
        _, command, *args = launch.args
        if re.fullmatch(r"[\w.-]+", command) and not SHELL_OPERATORS & set(args):
            return replace(launch, command=command, args=tuple(args))
    return launch


def invocation_of(launch: Launch) -> Invocation:
    """The command line of `launch`, parsed. It looks through `cmd /c`, but positions are those in `launch.args`."""
    return _invocation(launch.command, launch.args)


@memoized
def _invocation(command: str, args: tuple[str, ...]) -> Invocation:
    unwrapped = without_cmd(Launch("", command=command, args=args))
    program = program_of(unwrapped.command)
    start = len(args) - len(unwrapped.args)
    for runner in _runners_called(program[:_MAX_PROGRAM_CHARS]):
        if parsed := _parse(runner, program, args, start):
            return parsed
    return Invocation(_OTHER_PROGRAM, program, operand_at=start - 1)


@lru_cache(maxsize=256)
def _runners_called(program: str) -> tuple[Runner, ...]:
    return tuple(runner for runner in RUNNERS if re.fullmatch(runner.programs, program))


def _takes_a_value(runner: Runner, flag: str) -> bool:
    """A server's `--key` may have been put before the package, and its value must not pass for one."""
    return re.fullmatch(runner.valued, flag) is not None or is_for_a_secret(flag)


def is_for_a_secret(flag: str) -> bool:
    return flag.startswith("--") and role_of(flag) in (Role.SECRET, Role.SENSITIVE)


def _parse(runner: Runner, program: str, args: tuple[str, ...], position: int) -> Invocation | None:
    """Reads the runner's subcommand and options, from `position` to the operand. None for another subcommand."""
    expected = list(runner.subcommand)  # the words of it that are still to come
    options = []
    options_at = position
    while position < len(args):
        word = args[position]
        flag, equals, value = word.partition("=")
        if not word.startswith("-"):
            if not expected:
                break
            if word != expected.pop(0):
                return None
            options_at = position + 1
        elif not equals and _takes_a_value(runner, flag) and position + 1 < len(args):
            options.append(Option(flag, args[position + 1], position))
            position += 1
        elif runner.is_container and re.fullmatch(runner.valued, word[:2]):  # -p8080, -eNAME=value
            options.append(Option(word[:2], word[2:].removeprefix("="), position))
        else:
            options.append(Option(flag, value, position))
        position += 1
    operand = args[position] if position < len(args) else ""
    return None if expected else Invocation(runner, program, tuple(options), options_at, operand, position)
