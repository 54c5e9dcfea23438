"""Makes a publisher's launch fit to hand to anyone: repaired, and with inputs for all that is theirs or unsafe."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from mcp_hub_mcp.launch.faults import repaired
from mcp_hub_mcp.launch.inputs import Inputs, path_ending, with_inputs
from mcp_hub_mcp.launch.model import PLACEHOLDER, STDIO, Launch
from mcp_hub_mcp.launch.runners import invocation_of, program_of, without_cmd
from mcp_hub_mcp.launch.values import ENV_FLAGS, Value, expandable_variables, rewritten, self_expanded
from mcp_hub_mcp.redaction import Finding, Kind, visible
from mcp_hub_mcp.redaction.shapes import token_spans

MAX_LAUNCHES = 8
MAX_LAUNCH_CHARS = 2000

_NAME = re.compile(r"[A-Za-z_][\w.-]{0,99}", re.ASCII)
_WORKING_FOLDER = "The working folder (cwd): your own copy of the server's repository"


def published(
    launch: Launch, server: str, accounts: Collection[str] = (), secrets: Collection[str] = ()
) -> Launch:
    """`accounts` are the publisher's own names, and `secrets` what was found elsewhere in the listing."""
    launch = rewritten(without_cmd(launch), lambda value: visible(value.text).replace("\n", " "))
    launch = repaired(_with_variables_in_place(launch))
    invocation = invocation_of(launch)
    env = dict(launch.env)
    if invocation.runner.is_container:  # `-e NAME` passes on a variable, which must come from somewhere
        env = {name: "" for name in invocation.values(*ENV_FLAGS) if "=" not in name} | env
    if invocation.runner.registry:  # any npx will do, wherever the publisher keeps theirs
        launch = replace(launch, command=program_of(launch.command))
    inputs = Inputs(server, launch.inputs)
    if launch.cwd:
        description = _WORKING_FOLDER + path_ending(launch.cwd)
        launch = replace(launch, cwd=inputs.add("folder", secret=False, description=description))
    launch = replace(launch, env=_well_named(env), headers=_well_named(launch.headers))
    declared = {"${" + name + "}" for name in inputs.by_name}
    left_to_shell = {"${" + name + "}" for name in self_expanded(launch)}

    def to_supply(value: Value) -> Iterable[Finding]:
        is_blank = value.place in ("variable", "header") and not value.text.strip()
        if is_blank or (value.place in ("command", "operand") and value.text.startswith("~")):
            return [Finding(0, len(value.text), Kind.FILL_IN, value.name)]
        is_shell_code = invocation.runner.is_shell and value.place != "variable"

        def stays(text: str) -> bool:
            is_the_shells = text in left_to_shell or re.fullmatch(r"\$[A-Z_]+", text) is not None
            return text in declared or (is_shell_code and is_the_shells)

        return [it for it in value.findings(accounts, secrets) if not stays(value.text[it.start : it.end])]

    return with_inputs(launch, inputs, to_supply)


def labelled(launches: Iterable[Launch]) -> tuple[Launch, ...]:
    """`launches`, each with a label of its own, by which a caller can ask for it."""
    by_label: dict[str, Launch] = {}
    for launch in launches:
        kind = invocation_of(launch).program[:20] if launch.transport == STDIO else launch.transport
        kind = kind if is_name(kind) else STDIO
        label = launch.label or kind
        further = (f"{label}-{suffix}" for suffix in (*([kind] if launch.label else []), *range(2, 100)))
        label = next(it for it in (label, *further) if it.lower() not in by_label)
        by_label[label.lower()] = replace(launch, label=label, has_own_label=bool(launch.label))
    return tuple(by_label.values())


def is_name(key: str) -> bool:
    """Whether this can be the name of a variable or a header."""
    return _NAME.fullmatch(key) is not None and not any(token_spans(key))


def _well_named(pairs: dict[str, str]) -> dict[str, str]:
    return {name: value for key, value in pairs.items() if is_name(name := visible(key).strip())}


def _with_variables_in_place(launch: Launch) -> Launch:
    """A bridge fills its headers in from its own variables, which would otherwise be asked for twice."""
    names = set() if invocation_of(launch).runner.is_shell else self_expanded(launch)
    if not names or not expandable_variables(launch):
        return launch
    args = (PLACEHOLDER.sub(lambda it: launch.env.get(it[1]) or it[0], arg) for arg in launch.args)
    return replace(
        launch, args=tuple(args), env={key: it for key, it in launch.env.items() if key not in names}
    )
