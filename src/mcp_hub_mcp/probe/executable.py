"""Finds the program that a command names, as its own PATH and working directory would, or says what is wrong."""

import errno
import os
import shutil
import sys
from pathlib import Path

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.probe.model import Cause, Command, Failure
from mcp_hub_mcp.probe.quoting import Quoter


def find_executable(target: Command, quote: Quoter) -> str | Failure:
    """The program's full path."""
    texts = [target.command, *target.args, *target.env, *target.env.values(), target.cwd or ""]
    if not target.command.strip():
        return Failure(
            Cause.INVALID_COMMAND, Message("probe.empty_command"), Message("probe.empty_command_fix")
        )
    if any("\0" in text for text in texts):
        return Failure(
            Cause.INVALID_COMMAND, Message("probe.nul_character"), Message("probe.nul_character_fix")
        )

    folder = Path(target.cwd or ".").absolute()
    if not os.path.isdir(folder):  # noqa: PTH112 - unlike Path.is_dir, it never raises
        message = Message("probe.no_such_cwd", folder=quote.line(target.cwd or "."))
        return Failure(Cause.CWD_NOT_FOUND, message, Message("probe.no_such_cwd_fix"))

    is_path = Path(target.command).name != target.command
    command = str(folder / target.command) if is_path else target.command
    search_path = os.pathsep.join(str(folder / entry) for entry in _path_variable(target).split(os.pathsep))
    if found := shutil.which(command, path=search_path):
        return str(Path(found).absolute())
    # On Windows before Python 3.12, `which` adds .exe or .cmd only to a bare name.
    if is_path and (found := shutil.which(Path(command).name, path=Path(command).parent)):
        return str(Path(found).absolute())

    if found := shutil.which(command, mode=os.F_OK, path=search_path):
        message = Message("probe.not_executable", name=quote.line(found))
        return Failure(Cause.NOT_EXECUTABLE, message, Message("probe.not_executable_fix"))
    name = quote.line(target.command)
    if is_path and os.path.isdir(command):  # noqa: PTH112
        message = Message("probe.is_a_folder", name=name)
        return Failure(Cause.NOT_EXECUTABLE, message, Message("probe.is_a_folder_fix"))

    if is_path:
        message, fix = Message("probe.no_such_file", name=name), Message("probe.no_such_file_fix")
    else:
        message = Message("probe.not_on_path", name=name, path=quote.line(_path_variable(target), 400))
        fix = Message("probe.not_on_path_fix")
    if target.command.startswith("~"):
        fix = Message("probe.tilde_fix")
    elif " " in target.command:
        fix = Message("probe.arguments_in_command_fix", fix=fix)
    return Failure(Cause.COMMAND_NOT_FOUND, message, fix)


def explain_start_error(error: OSError | ValueError, executable: str, quote: Quoter) -> Failure:
    """Why the system would not start a program that exists."""
    name = quote.line(executable)
    if isinstance(error, ValueError) or error.errno == errno.E2BIG:
        message = Message("probe.arguments_refused", detail=quote.line(str(error)))
        return Failure(Cause.INVALID_COMMAND, message, Message("probe.arguments_refused_fix"))
    if isinstance(error, FileNotFoundError):
        message = Message("probe.no_interpreter", name=name)
        return Failure(Cause.NOT_EXECUTABLE, message, Message("probe.no_interpreter_fix"))
    message = Message("probe.not_started", name=name, detail=quote.line(error.strerror or str(error)))
    return Failure(Cause.NOT_EXECUTABLE, message, Message("probe.not_started_fix"))


def _path_variable(target: Command) -> str:
    if sys.platform == "win32":  # names ignore case there, and this one is usually spelled Path
        return {name.upper(): value for name, value in target.env.items()}.get("PATH", os.defpath)
    return target.env.get("PATH", os.defpath)
