"""Makes a publisher's launch fit to hand to anyone: repaired, and with inputs for all that is theirs or unsafe."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import count

from mcp_hub_mcp.launch.command_lines import is_command_line, split_words
from mcp_hub_mcp.launch.faults import repaired
from mcp_hub_mcp.launch.inputs import Inputs, file_name, with_inputs
from mcp_hub_mcp.launch.model import PLACEHOLDER, STDIO, Launch
from mcp_hub_mcp.launch.runners import invocation_of, program_of, without_cmd
from mcp_hub_mcp.launch.values import ENV_FLAGS, LaunchValue, expandable_variables, rewritten, self_expanded
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import Finding, Kind, visible, without_strays
from mcp_hub_mcp.redaction.shapes import token_spans
from mcp_hub_mcp.runtime.unicode import normalized

MAX_LAUNCHES = 8
MAX_LAUNCH_CHARS = 2000

_NAME = re.compile(r"[A-Za-z_][\w.-]{0,99}", re.ASCII)
_HOME_OWNER = re.compile(r"[/\\](?:home|Users)[/\\]+(?!node\b|app\b|user\b|Shared\b)([\w.-]{3,40})")


def published(
    launch: Launch, server: str, accounts: Collection[str] = (), secrets: Collection[str] = ()
) -> Launch:
    """`launch` as the catalog keeps it, for the server of that name.

    `accounts` are the publisher's own names, and `secrets` what was found elsewhere in the listing.
    """
    launch = rewritten(without_cmd(_with_cmds_line_split(launch)), lambda value: _on_one_line(value.text))
    launch = repaired(_with_variables_in_place(launch))
    invocation = invocation_of(launch)
    env = dict(launch.env)
    if invocation.runner.is_container:  # `-e NAME` passes on a variable, which must come from somewhere
        env = {name: "" for name in invocation.values(*ENV_FLAGS) if "=" not in name} | env
    if invocation.runner.registry:  # any npx will do, wherever the publisher keeps theirs
        launch = launch.having(command=program_of(launch.command))
    inputs = Inputs(server, launch.inputs)
    if launch.cwd:
        file = file_name(launch.cwd)
        description = (
            Message("config.named_working_folder", file=file) if file else Message("config.working_folder")
        )
        launch = replace(launch, cwd=inputs.add("folder", secret=False, description=description))
    headers = {name: "Bearer " if text == "Bearer" else text for name, text in launch.headers.items()}
    launch = launch.having(env=_well_named(env), headers=_well_named(headers))
    # The owner of a home folder in it is an account too, even if the Hub knows them by another name.
    accounts = {*accounts, *(name.lower() for text in launch.strings for name in _HOME_OWNER.findall(text))}
    declared = {"${" + name + "}" for name in inputs.by_name}
    left_to_shell = {"${" + name + "}" for name in self_expanded(launch)}

    def to_supply(value: LaunchValue) -> Iterable[Finding]:
        is_blank = value.place in ("variable", "header") and not value.text.strip()
        if is_blank or (value.place in ("command", "operand") and value.text.startswith("~")):
            return [Finding(0, len(value.text), Kind.FILL_IN, value.name)]
        if value.text == "Bearer ":
            return [Finding(len(value.text), len(value.text), Kind.FILL_IN, value.name)]
        is_shell_code = invocation.runner.is_shell and value.place != "variable"

        def stays(finding: Finding) -> bool:
            """Whether it is an input already, or a variable that the launch's own shell expands."""
            text = value.text[finding.start : finding.end]
            is_shell_variable = text in left_to_shell or re.fullmatch(r"\$[A-Z_]+", text) is not None
            return text in declared or (is_shell_code and is_shell_variable)

        return [finding for finding in value.findings(accounts, secrets) if not stays(finding)]

    return with_inputs(launch, inputs, to_supply)


def _with_cmds_line_split(launch: Launch) -> Launch:
    """`cmd /c "npx -y server"` word by word, unless the line is one path or has cmd's own syntax."""
    if program_of(launch.command) != "cmd" or len(launch.args) != 2:
        return launch
    switch, line = launch.args
    words = split_words(line) if is_command_line(line) and not re.search("[&|^]", line) else []
    return replace(launch, args=(switch, *words)) if words else launch


def _on_one_line(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    return normalized("NFC", re.sub(r"\r\n|[\t-\r\x85\u2028\u2029]", " ", without_strays(text)))


def labelled(launches: Iterable[Launch]) -> tuple[Launch, ...]:
    """`launches`, each with a label of its own, by which a caller can ask for it."""
    by_label: dict[str, Launch] = {}
    for launch in launches:
        kind = invocation_of(launch).program[:20] if launch.transport == STDIO else launch.transport
        kind = kind if is_name(kind) else STDIO
        label = next(label for label in _labels_for(launch.label, kind) if label.lower() not in by_label)
        by_label[label.lower()] = replace(launch, label=label, has_own_label=bool(launch.label))
    return tuple(by_label.values())


def _labels_for(given: str, kind: str) -> Iterator[str]:
    """The labels to try, best first: `wiki`, `wiki-npx`, `wiki-2`, or with none given, `npx`, `npx-2`."""
    yield given or kind
    if given:
        yield f"{given}-{kind}"
    for number in count(2):
        yield f"{given or kind}-{number}"


def is_name(key: str) -> bool:
    """Whether this can be the name of a variable or a header."""
    return _NAME.fullmatch(key) is not None and not any(token_spans(key))


def _well_named(pairs: dict[str, str]) -> dict[str, str]:
    """The variables or headers whose names can be used."""
    return {name: value for key, value in pairs.items() if is_name(name := visible(key).strip())}


def _with_variables_in_place(launch: Launch) -> Launch:
    """`launch` with a bridge's variables written into the headers that use them, so that each is asked for once."""
    if invocation_of(launch).runner.is_shell or not expandable_variables(launch):
        return launch
    names = self_expanded(launch)
    if not names:
        return launch
    args = (PLACEHOLDER.sub(lambda match: launch.env.get(match[1]) or match[0], arg) for arg in launch.args)
    env = {name: value for name, value in launch.env.items() if name not in names}
    return replace(launch, args=tuple(args), env=env)
