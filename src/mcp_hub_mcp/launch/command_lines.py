"""Command lines as people write them: in a config's `command`, or in free text."""

import json
import re
import shlex
from contextlib import suppress
from itertools import pairwise, takewhile
from typing import Any

from mcp_hub_mcp.launch.model import Launch
from mcp_hub_mcp.launch.runners import SHELL_OPERATORS, invocation_of, is_runner, program_of

_FILL_IN = re.compile(r"""<\w[^<>"'\t\r\n]{0,80}\w>""")
_VARIABLE = re.compile(r"([A-Z_][A-Z0-9_]*)=(.*)")
_LINE_CONTINUATION = re.compile(r"\s[\\^`]\n")  # in sh, cmd and PowerShell
# A terminal's prompt before a line, and the end of a sentence after it.
_AROUND_A_LINE = re.compile(r"^(?:[$%>]|(?:PS )?[A-Z]:\\[^<>\n]{0,200}+>) ++|(?<=\w)[.;]$")
_OPTION_OR_SERVING = re.compile(r"-|(?:mcp|mcp-server|serve|server|stdio)$")
_INSTALLING = re.compile(r"install|i|add|clone|pull|build|init|setup|download")
_NO_SERVER = re.compile(r"(?:install|add)-mcp|mcp-installer|@modelcontextprotocol/inspector")
_VERB = re.compile(r"(?:run|use|start|execute|command|실행|実行|运行)[:：]?", re.IGNORECASE)
_STARTS_A_REMARK = re.compile(
    r"#|//|[(（※]\S*|or|또는|혹은|または|或者?"
    r"|으?로|[을를]|(?:실행|명령|[をで]|実行|运行)\S*"  # "… run this", with the verb last
)
_NO_COMMAND = re.compile(r"n/a|na|none|null|tbd|todo|stdio|local|[^a-z]*", re.IGNORECASE)
_ADD_OPTIONS = {  # of `claude mcp add` and its like, with the key that each one sets
    **dict.fromkeys(("-t", "--transport"), "type"),
    **dict.fromkeys(("-e", "--env"), "env"),
    **dict.fromkeys(("-H", "--header"), "headers"),
    **dict.fromkeys(("-s", "--scope", "--timeout"), "ignored"),
    "--url": "url",
    "--bearer-token-env-var": "bearer_token_env_var",
}


def split_words(line: str) -> list[str]:
    """The words of a command line; none if it takes a shell to run."""
    # A non-breaking space keeps `<your key>` in one word.
    line = _FILL_IN.sub(lambda fill_in: fill_in[0].replace(" ", "\xa0"), line)
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""  # keep C:\Shared whole
    try:
        words = [word.replace("\xa0", " ") for word in lexer]
    except ValueError:
        return []
    return [] if SHELL_OPERATORS & set(words) else words


def is_command_line(command: str) -> bool:
    """Whether it holds arguments too: true of `npx -y server`, and not of `C:\\Program Files\\server.exe`."""
    first, _, rest = command.partition(" ")
    if not rest or first.startswith(("<", "${{")) or not first.isascii():
        return False
    could_be_one_path = re.search(r"[/\\]", first) and re.search(r"[/\\.]", rest)
    return " -" in command or is_runner(first) or not could_be_one_path


def entry_in_line(text: str) -> dict[str, Any] | None:
    """The config entry that a line of free text amounts to. None for a remark, or for several commands."""
    line = _LINE_CONTINUATION.sub(" ", _AROUND_A_LINE.sub("", text.strip("` \n")))
    if re.match(r"\S+ (?:mcp add-json|--add-mcp) ", line):
        with suppress(ValueError, RecursionError):
            text = line[line.index("{") : line.rindex("}") + 1]
            return dict(json.loads(text.replace('\\"', '"') if text.startswith('{\\"') else text))
        return None
    env, words = leading_variables([] if "\n" in line else _without_remarks(split_words(line)))
    if not words or _NO_COMMAND.fullmatch(words[0]) or is_package_name(words[0]):
        return None
    if words[1:3] == ["mcp", "add"]:
        return _added_entry(words[3:])
    reads_as_a_sentence = words[0].isalpha() and not is_runner(words[0]) and len(words) > 1
    if reads_as_a_sentence and not any(map(_OPTION_OR_SERVING.match, words)):
        return None
    return {"command": words[0], "args": words[1:], "env": env}


def is_package_name(command: str) -> bool:
    """Whether it is written as only a package can be, such as `@corp/wiki` or `wiki==1.2`, and so is no program."""
    return re.fullmatch(r"@[\w.-]++/[\w.@-]++|[\w.-]++(?:==[\d.]++|@latest)", command) is not None


def leading_variables(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The `NAME=value` words with which a shell's line may start, and the words after them."""
    variables = list(takewhile(bool, map(_VARIABLE.fullmatch, words)))
    return {match[1]: match[2] for match in variables if match}, words[len(variables) :]


def has_remark(line: str) -> bool:
    """Whether it says more than its command or its address."""
    words = split_words(line)
    return len(_without_remarks(words)) < len(words) or (len(words) > 1 and "://" in words[0])


def _without_remarks(words: list[str]) -> list[str]:
    """Without a verb before the command, or a comment, a bracket or a second choice after it."""
    if len(words) > 2 and _VERB.fullmatch(words[0]) and is_runner(words[1]):
        words = words[1:]
    return list(takewhile(lambda word: not _STARTS_A_REMARK.fullmatch(word), words))


def is_installer(launch: Launch) -> bool:
    """Whether the command installs or inspects a server, as `pip install` does, instead of being one."""
    invocation = invocation_of(launch)
    if invocation.runner.is_container:
        return False
    if invocation.runner.registry and _NO_SERVER.fullmatch(invocation.package):
        return True
    from_operand = launch.args[max(0, invocation.operand_at) :]
    pairs = pairwise(("", *from_operand))
    first_words = [
        word for before, word in pairs if not word.startswith("-") and not before.startswith("--")
    ][:2]
    return program_of(launch.command) == "git" or any(map(_INSTALLING.fullmatch, first_words))


def _added_entry(words: list[str]) -> dict[str, Any] | None:
    """The entry that a client's `mcp add` would write: options, a name, then an address or a command."""
    entry: dict[str, Any] = {"env": {}, "headers": {}}
    operands: list[str] = []
    awaited_key = ""  # of the option that the next word is the value of
    for position, word in enumerate(words):
        flag, _, value = word.partition("=")
        command_has_begun = len(operands) > 1 and "://" not in operands[1]
        if word == "--" or (command_has_begun and flag not in _ADD_OPTIONS and not awaited_key):
            operands += [rest for rest in words[position:] if rest != "--"]
            break
        if flag in _ADD_OPTIONS and not value:
            awaited_key = _ADD_OPTIONS[flag]
        elif awaited_key:
            _set_option(entry, awaited_key, word)
            awaited_key = ""
        elif flag in _ADD_OPTIONS:
            _set_option(entry, _ADD_OPTIONS[flag], value)
        elif _VARIABLE.fullmatch(word):  # one `-e` may be followed by several
            _set_option(entry, "env", word)
        elif not word.startswith("-"):
            operands.append(word)
    if len(operands) > 1 and "://" in operands[1]:
        entry["url"] = operands[1]
    elif len(operands) > 1:
        entry |= {"command": operands[1], "args": operands[2:]}
    return entry if "url" in entry or "command" in entry else None


def _set_option(entry: dict[str, Any], key: str, value: str) -> None:
    """Variables and headers add up, as `NAME=value` or `Name: value`. Any other option is set."""
    if key in ("env", "headers"):
        name, *rest = re.split(r"[=:] *", value, maxsplit=1)
        entry[key][name] = rest[0] if rest else ""
    else:
        entry[key] = value
