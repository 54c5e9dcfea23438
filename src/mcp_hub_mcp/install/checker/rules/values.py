"""Rules on what an entry's strings hold: secrets, references, fill-ins, addresses and paths."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from mcp_hub_mcp.install import adapting
from mcp_hub_mcp.install.checker.report import quoted
from mcp_hub_mcp.install.clients import Client, System
from mcp_hub_mcp.install.writer import literal
from mcp_hub_mcp.launch import PLACEHOLDER, STDIO, Input, Launch
from mcp_hub_mcp.launch.faults import Fault
from mcp_hub_mcp.launch.inputs import Inputs, variable_name, with_inputs
from mcp_hub_mcp.launch.runners import invocation_of, program_of, without_cmd
from mcp_hub_mcp.launch.values import ENV_FLAGS, LaunchValue, rewritten, self_expanded, values_of
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import MASK, Finding, Kind, classify, names_a_secret, without_strays
from mcp_hub_mcp.urls import parse_url

_TWO_SCHEMES = re.compile(r"^(Bearer )+(?=\S)(?<=Bearer Bearer )", re.IGNORECASE)
# `Bearer` after the header's own name, with a colon, or with no space before a reference.
_GARBLED_SCHEME = re.compile(
    r"^(?:Authorization: *+Bearer\b[: ]*+|Bearer(?: *+: *+|(?=[$<{])))", re.IGNORECASE
)
_HOST = re.compile(r"[\w.%-]++|\[[^\]\s]++\]")
_ABOUT_THE_EDITOR = re.compile(r"workspace\w+|userHome|pathSeparator|HOME|USERPROFILE|PWD|VALUE")


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What a rule may need to know besides the launch."""

    name: str
    client: Client
    system: System | None = None
    prompts: Collection[str] = ()  # the ids in the file's `inputs`
    secrets: Collection[str] = ()  # found anywhere in the file
    taken: Collection[str] = ()  # the variables that already stand for something in the file
    keeps_transport: bool = False  # the catalog has had its say on it


def reference_faults(launch: Launch, around: Surroundings) -> Iterator[Fault]:
    client = around.client
    unexpanded: list[str] = []
    as_input = partial(_as_inputs, unexpanded)  # one fix for all, since each fix reads the whole launch
    for value, reference in references_in(launch):
        # Amid other text, a bare $WORD may be meant as it stands.
        is_sure = "{" in reference or re.fullmatch(r"(?:Bearer )?\$\w+(?:/.*)?", value.text)
        shown = quoted(re.sub(r":-.*", ":-…}", reference))

        if client.expands is None:
            yield Fault("warning", Message("check.may_not_expand", client=client.title, shown=shown))
        elif not re.fullmatch(client.expands, reference):
            message = Message("check.does_not_expand", client=client.title, shown=shown)
            if is_sure:
                unexpanded.append(reference)
            yield Fault("error", message, as_input) if is_sure else Fault("warning", message)
        elif (
            not client.expands_in_host
            and value.place == "url"
            and reference in parse_url(value.text).host_and_port
        ):
            unexpanded.append(reference)
            yield Fault(
                "error", Message("check.expands_too_late", client=client.title, shown=shown), as_input
            )
        elif reference.startswith("${input:") and referred_name(reference) not in around.prompts:
            unexpanded.append(reference)
            yield Fault(
                "error", Message("check.input_missing", name=quoted(referred_name(reference))), as_input
            )
        elif client.expands_only_in:
            yield Fault(
                "warning",
                Message(
                    "check.expands_only_in", client=client.title, shown=shown, edition=client.expands_only_in
                ),
            )


def _as_inputs(references: Collection[str], launch: Launch) -> Launch:
    """`launch` with an input for each of `references`, which the writer then spells in the client's own way."""
    names = {}
    for reference in references:
        name = referred_name(reference)
        names[reference] = (
            name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else variable_name(name) or "VALUE"
        )
    items = [Input(name, secret=not _ABOUT_THE_EDITOR.fullmatch(name)) for name in names.values()]
    # Each whole, so that $KEY is not found in $KEY_FILE.
    pattern = re.compile("(?:" + "|".join(map(re.escape, names)) + r")(?:(?<=\})|\b)")
    launch = rewritten(launch, lambda value: pattern.sub(lambda it: "${" + names[it[0]] + "}", value.text))
    return replace(launch, inputs=tuple(dict.fromkeys((*launch.inputs, *items))))


def references_in(launch: Launch) -> Iterator[tuple[LaunchValue, str]]:
    """The references that are the client's to expand. A shell expands its own, and a bridge some."""
    named = {item.name for item in launch.inputs}
    left_to_command, is_shell = self_expanded(launch), invocation_of(launch).runner.is_shell
    for value in values_of(launch):
        is_in_line = value.place != "variable" and bool(launch.command)
        for finding in value.findings():
            text = value.text[finding.start : finding.end]
            name = re.fullmatch(r"\$\{?(\w+)(?::-.*)?\}?", text)
            is_the_commands = name and is_in_line and (is_shell or name[1] in left_to_command)
            if finding.kind is Kind.REFERENCE and not is_the_commands and not (name and name[1] in named):
                yield value, text


def variables_of(launch: Launch) -> set[str]:
    """The names of the variables that it refers to, in any client's syntax."""
    return {item.name for item in launch.inputs} | {referred_name(it) for _, it in references_in(launch)}


def referred_name(reference: str) -> str:
    """NAME, for `${env:NAME}`, `${NAME:-default}`, `${{ secrets.NAME }}` and the like."""
    return re.sub(r"^(?:\w+:|secrets\.|inputs\.)", "", reference.strip("${ }").partition(":-")[0])


def content_faults(launch: Launch, around: Surroundings) -> Iterator[Fault]:
    def without_secrets(launch: Launch) -> Launch:
        launch = replace(
            launch, env=_without_secret_keys(launch.env), headers=_without_secret_keys(launch.headers)
        )
        inputs = Inputs(around.name, launch.inputs, around.taken)
        return with_inputs(launch, inputs, lambda value: _secrets(value, around.secrets))

    if any(classify("", key) is Kind.SECRET for key in (*launch.env, *launch.headers)):
        yield Fault("warning", Message("check.secret_as_name"), without_secrets)
    for value in values_of(launch):
        where = quoted(value.name, around.secrets) if value.name else Message("check.argument_or_url")
        kinds = {finding.kind for finding in value.findings(secrets=around.secrets)}
        if Kind.SECRET in kinds:
            yield Fault("warning", Message("check.secret_in_clear", where=where), without_secrets)
        elif Kind.UNKNOWN in kinds:
            yield Fault("note", Message("check.possible_secret", where=where))
        is_empty = value.place in ("variable", "header") and value.text.strip() in ("", "Bearer")
        if Kind.FILL_IN in kinds or (is_empty and names_a_secret(value.name)):
            named = Message("check.not_filled_in_at", where=where)
            yield Fault("warning", named if value.name else Message("check.not_filled_in"))


def character_faults(launch: Launch) -> Iterator[Fault]:
    """Characters that cannot be seen, or cannot be sent."""
    if any("\xa0" in it.text or without_strays(it.text) != it.text for it in values_of(launch)):
        yield Fault("warning", Message("check.invisible_character"), _all_visible)
    for name, value in launch.headers.items():
        if re.search(r"[^\x00-\xff]", without_strays(value)) and classify(name, value) is Kind.PLAIN:
            yield Fault("warning", Message("check.header_not_latin", name=quoted(name)))


def address_faults(launch: Launch) -> Iterator[Fault]:
    if launch.url and not re.match(r"(?i)(?:http|ws)s?://|\$|\{env:|<", launch.url):
        yield Fault("error", Message("check.not_http"))
    url = parse_url(launch.url)
    if re.fullmatch(r"\d{5,10}", url.port) and int(url.port) > 65535:
        yield Fault("error", Message("check.port_too_high"))
    if url.scheme and not any(re.search(r"[$<{]", part) for part in (url.login, url.host, url.port)):
        if not _HOST.fullmatch(url.host) or not re.fullmatch(r"[0-9]*", url.port):
            yield Fault("error", Message("check.bad_host_or_port"))
        elif re.search(r"/(?:sse|mcp)(?:/?[ (]|[^ -~][^/]*+$)", url.path):
            yield Fault("error", Message("check.remark_in_url"))
    if url.host == "0.0.0.0":
        yield Fault("warning", Message("check.listen_address"), _at_localhost)


def _at_localhost(launch: Launch) -> Launch:
    return replace(launch, url=str(parse_url(launch.url)._replace(host="localhost")))


def header_faults(launch: Launch) -> Iterator[Fault]:
    def trimmed(launch: Launch) -> Launch:
        headers = {
            name.strip(" :"): _TWO_SCHEMES.sub(r"\1", _GARBLED_SCHEME.sub("Bearer ", value))
            for name, value in launch.headers.items()
        }
        return replace(launch, headers=headers)

    for name, value in launch.headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            yield Fault("error", Message("check.bad_header_name", name=quoted(name)), trimmed)
        if _TWO_SCHEMES.match(value):
            yield Fault("error", Message("check.bearer_twice", name=quoted(name)), trimmed)
        if _GARBLED_SCHEME.match(value):
            yield Fault("error", Message("check.garbled_bearer", name=quoted(name)), trimmed)


def process_faults(launch: Launch, client: Client) -> Iterator[Fault]:
    """What a command needs, and does not get from the way in which this client starts it."""
    invocation = invocation_of(launch)
    if invocation.runner.is_container and client.inherits_environment is False:
        for name in invocation.values(*ENV_FLAGS):
            if "=" not in name and name not in launch.env:
                yield Fault(
                    "warning", Message("check.unset_in_container", name=quoted(name), client=client.title)
                )
    for name in (name for name in launch.env if name != name.strip()):
        yield Fault("warning", Message("check.padded_variable", name=quoted(name)), _with_names_trimmed)
    if any(
        re.search(r"[\s=$]", name.strip()) for name in launch.env
    ):  # not quoted: `NAME=value` holds a value
        yield Fault("warning", Message("check.bad_variable_name"))
    if client.has_no_project and adapting.relative_paths(launch):
        yield Fault("warning", Message("check.relative_path", client=client.title))


def _with_names_trimmed(launch: Launch) -> Launch:
    """A name stays as it is if the entry has the trimmed one too."""
    env: dict[str, str] = {}
    for name, value in launch.env.items():
        env[name if name.strip() in (*launch.env, *env) else name.strip()] = value
    return replace(launch, env=env)


def system_faults(launch: Launch, around: Surroundings) -> Iterator[Fault]:
    client, system = around.client, around.system
    if system == "windows" and adapting.is_windows_script(launch) and not client.finds_scripts:
        if client.finds_scripts is None:
            yield Fault(
                "note", Message("check.may_need_cmd", client=client.title_in_sentence, command=launch.command)
            )
        else:
            yield Fault(
                "error",
                Message("check.needs_cmd", client=client.title, command=launch.command),
                adapting.through_cmd,
            )
    if system and system != "windows" and program_of(launch.command) == "cmd":
        yield Fault("error", Message("check.cmd_outside_windows"), without_cmd)
    for value in values_of(launch):
        if system and adapting.is_foreign_path(value, launch, system):
            yield Fault("error" if value.place == "command" else "warning", Message("check.foreign_path"))


def scrubbed(setting: Any, secrets: Collection[str], key: str = "") -> Any:
    """A setting that we do not know, such as `oauth`, with a literal blank for each secret in it."""
    if key == "env_keys":  # the names of variables, which Goose lists beside a remote server's headers
        return [name for name in setting if not classify("", str(name))] if isinstance(setting, list) else []
    if isinstance(setting, dict):
        called = {"value": str(setting.get("name", "value"))}  # as in {"name": "API_KEY", "value": …}
        kept = {
            name: scrubbed(value, secrets, called.get(name, str(name))) for name, value in setting.items()
        }
        return _without_secret_keys(kept)
    if isinstance(setting, list) and not (
        setting and key == "args" and all(isinstance(it, str) for it in setting)
    ):
        return [scrubbed(item, secrets, key) for item in setting]
    if not isinstance(setting, str | list) and (isinstance(setting, bool | None) or not names_a_secret(key)):
        return setting
    # As a launch, so that the same rules apply. Whether the client expands a variable here is unknown.
    if isinstance(setting, list):
        launch = Launch(STDIO, command="program", args=tuple(setting))
    else:
        launch = Launch(STDIO, env={key: str(setting)})
    mended = with_inputs(launch, Inputs(""), lambda value: _secrets(value, secrets))
    names = {item.name for item in mended.inputs}
    texts = [
        PLACEHOLDER.sub(lambda it: literal(it[1]) if it[1] in names else it[0], text)
        for text in (*mended.args, *mended.env.values())
    ]
    return setting if not names else texts if isinstance(setting, list) else texts[0]


def _secrets(value: LaunchValue, known: Collection[str]) -> list[Finding]:
    """The certain secrets. A value that only might be one is left alone in a user's config, unlike in a listing."""
    return [finding for finding in value.findings(secrets=known) if finding.kind is Kind.SECRET]


def _without_secret_keys(pairs: dict[str, Any]) -> dict[str, Any]:
    """Masks each key that is itself a token, as in `{"ghp_…": ""}`."""
    return {MASK if classify("", str(key)) is Kind.SECRET else key: value for key, value in pairs.items()}


def _all_visible(launch: Launch) -> Launch:
    return rewritten(launch, lambda value: without_strays(value.text.replace("\xa0", " ")))
