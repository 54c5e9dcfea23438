"""Finds the program that a command names, as its own PATH and working directory would, or says what is wrong."""

import errno
import os
import shutil
import sys
from pathlib import Path

from mcp_hub_mcp.probe.model import Cause, Command, Failure
from mcp_hub_mcp.probe.quoting import Quoter


def find_executable(target: Command, quote: Quoter) -> str | Failure:
    """The program's full path."""
    texts = [target.command, *target.args, *target.env, *target.env.values(), target.cwd or ""]
    if not target.command.strip():
        return Failure(Cause.INVALID_COMMAND, "The command is empty.", "Name the program to start.")
    if any("\0" in text for text in texts):
        message = "The command, an argument or a variable holds a NUL character."
        return Failure(Cause.INVALID_COMMAND, message, "Remove the character.")

    folder = Path(target.cwd or ".").absolute()
    if not os.path.isdir(folder):  # noqa: PTH112 - unlike Path.is_dir, it never raises
        message = (
            f'The working directory "{quote.line(target.cwd or ".")}" does not exist or is not a folder.'
        )
        return Failure(Cause.CWD_NOT_FOUND, message, "Create the folder, or correct cwd.")

    is_path = Path(target.command).name != target.command
    command = str(folder / target.command) if is_path else target.command
    search_path = os.pathsep.join(str(folder / entry) for entry in _path_variable(target).split(os.pathsep))
    if found := shutil.which(command, path=search_path):
        return str(Path(found).absolute())
    # On Windows before Python 3.12, `which` adds .exe or .cmd only to a bare name.
    if is_path and (found := shutil.which(Path(command).name, path=Path(command).parent)):
        return str(Path(found).absolute())

    if found := shutil.which(command, mode=os.F_OK, path=search_path):
        fix = (
            "Make it executable with chmod +x, or make its interpreter the command and the file an argument."
        )
        return Failure(Cause.NOT_EXECUTABLE, f'"{quote.line(found)}" is not executable.', fix)
    name = quote.line(target.command)
    if is_path and os.path.isdir(command):  # noqa: PTH112
        return Failure(Cause.NOT_EXECUTABLE, f'"{name}" is a folder.', "Name the program inside it.")

    if is_path:
        message, fix = f'The command "{name}" does not exist.', "Correct the path, or install the program."
    else:
        message = f'The command "{name}" is not on the PATH ({quote.line(_path_variable(target), 400)}).'
        fix = "Install it, or give its full path: a desktop app often has a shorter PATH than a terminal."
    if target.command.startswith("~"):
        fix = "Write the home folder out in full: only a shell expands ~."
    elif " " in target.command:
        fix += " If the command includes arguments, move them to args."
    return Failure(Cause.COMMAND_NOT_FOUND, message, fix)


def explain_start_error(error: OSError | ValueError, executable: str, quote: Quoter) -> Failure:
    """Why the system would not start a program that exists."""
    name = quote.line(executable)
    if isinstance(error, ValueError) or error.errno == errno.E2BIG:
        message = f"The system refused the arguments or the environment: {quote.line(str(error))}."
        return Failure(Cause.INVALID_COMMAND, message, "Correct args and env.")
    if isinstance(error, FileNotFoundError):
        return Failure(
            Cause.NOT_EXECUTABLE,
            f'"{name}" exists, but the interpreter that it needs does not.',
            "Check its first line (#!) for a program that has moved or a Windows line ending, or reinstall it.",
        )
    return Failure(
        Cause.NOT_EXECUTABLE,
        f'"{name}" could not be started: {quote.line(error.strerror or str(error))}.',
        "Check that it is built for this system. For a script, make its interpreter the command.",
    )


def _path_variable(target: Command) -> str:
    if sys.platform == "win32":  # names ignore case there, and this one is usually spelled Path
        return {name.upper(): value for name, value in target.env.items()}.get("PATH", os.defpath)
    return target.env.get("PATH", os.defpath)
