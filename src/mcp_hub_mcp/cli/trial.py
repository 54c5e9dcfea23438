"""What the `try` command does: tries each entry of a config file on this machine, and reports on it."""

import asyncio
import json
import os
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl, quote

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import Client
from mcp_hub_mcp.install.checker.config_file import ConfigFile, FileEntry, read_config_file
from mcp_hub_mcp.install.checker.rules.spelling import is_switched_off, whole_file_faults
from mcp_hub_mcp.install.resolving import EntryResolver, ResolvedEntry, UnusableEntryError, project_of
from mcp_hub_mcp.launch import SSE, STDIO, Launch
from mcp_hub_mcp.launch.faults import command_faults
from mcp_hub_mcp.launch.syntax import ConfigSyntaxError
from mcp_hub_mcp.launch.values import values_of
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.probe import Cause, Command, Endpoint, Failure, Success, probe
from mcp_hub_mcp.redaction import Kind, classify, clean
from mcp_hub_mcp.text import counted
from mcp_hub_mcp.urls import parse_url

_ADDRESS_OR_PATH = re.compile(r"https?://[^@?]*$|(?:[A-Za-z]:)?[/\\]")
_AT_ONCE = 4
_TOOLS_NAMED = 12


@dataclass(frozen=True)
class TrialResult:
    """How one entry fared, in English and without secrets. Its fields are the keys of `--json`."""

    name: str
    status: str  # ok, failed or skipped
    message: str
    cause: str = ""
    fix: str = ""
    output: str = ""  # the end of what the process printed
    transport: str = ""
    tools: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def lines(self) -> Iterator[str]:
        yield f"{self.status.upper() if self.status == 'failed' else self.status:<8}{self.name}: {self.message}"
        more = f" and {len(self.tools) - _TOOLS_NAMED} more" if len(self.tools) > _TOOLS_NAMED else ""
        details = [
            ", ".join(self.tools[:_TOOLS_NAMED]) + more,
            *(f"| {line}" for line in self.output.splitlines()),
        ]
        details += [self.fix and f"Fix: {self.fix}", *(f"Warning: {warning}" for warning in self.warnings)]
        yield from (" " * 8 + line for line in details if line)


def try_config(
    text: str,
    path: Path,
    client: Client | None,
    name: str | None,
    timeout: float,
    show: Callable[[TrialResult], None],
) -> tuple[Client, list[TrialResult]]:
    """Tries the entry `name`, or all of them. Each outcome is shown, in the file's order, once it is known."""
    try:
        file = read_config_file(text, client)
    except ConfigSyntaxError as error:
        raise CallerError(
            "trial.syntax_error", path=path, line=error.line, column=error.column, cause=error.message
        ) from None
    if reasons := tuple(_reasons_not_to_load(file)):
        fix = Message("trial.bad_config_fix")
        raise CallerError(
            "trial.would_not_load", client=file.client.title, path=path, reasons=reasons, fix=fix
        )
    items = [item for item in file.entries if name in (None, item.name)]
    if not items:
        names = ", ".join(clean(item.name, 60) for item in file.entries)
        raise CallerError("trial.no_such_entry", path=path, names=names)

    prompts = {str(prompt.get("id")): prompt for prompt in file.prompts}
    folders = {item.project: Path(item.project or project_of(path, file.client)) for item in items}
    resolvers = {project: EntryResolver(file.client, folder, prompts) for project, folder in folders.items()}
    # Every entry is resolved before any is started, since resolving may prompt on the terminal.
    plans = [
        (clean(it.name, 60), _plan(it, resolvers[it.project], is_named=name is not None)) for it in items
    ]
    try:
        return file.client, asyncio.run(_try_all(plans, timeout, show))
    except asyncio.CancelledError:
        raise CallerError("trial.stopped") from None


def _reasons_not_to_load(file: ConfigFile) -> Iterator[Message]:
    yield from (fault.message for fault in file.faults if fault.severity == "error")
    for item in file.entries:
        for fault in whole_file_faults(item.read(file.client), file.client):
            yield Message("config.about", name=clean(item.name, 60), text=fault.message)


def _plan(item: FileEntry, resolver: EntryResolver, *, is_named: bool) -> ResolvedEntry | TrialResult:
    """What to try, or the outcome if there is nothing."""
    name, client = clean(item.name, 60), resolver.client
    entry = item.read(client)
    if is_switched_off(entry, client) and not is_named:
        return TrialResult(name, "skipped", str(Message("trial.switched_off")))
    if not entry.launch.url and not entry.launch.command and client.dialect.is_built_in(entry):
        return TrialResult(name, "skipped", str(Message("trial.built_in", client=client.title)))
    try:
        return resolver.resolve(entry)
    except UnusableEntryError as error:
        return TrialResult(name, "failed", str(error.message), error.cause, str(error.fix))


async def _try_all(
    plans: list[tuple[str, ResolvedEntry | TrialResult]], seconds: float, show: Callable[[TrialResult], None]
) -> list[TrialResult]:
    # Servers run in sessions of their own, so they outlive us unless a signal becomes a cancellation.
    if task := asyncio.current_task():
        for name in ("SIGTERM", "SIGHUP"):
            with suppress(NotImplementedError, AttributeError):  # on Windows
                asyncio.get_running_loop().add_signal_handler(getattr(signal, name), task.cancel)
    turns = asyncio.Semaphore(_AT_ONCE)

    async def in_turn(name: str, plan: ResolvedEntry | TrialResult) -> TrialResult:
        async with turns:
            return plan if isinstance(plan, TrialResult) else await _try(name, plan, seconds)

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(in_turn(name, plan)) for name, plan in plans]
        for trial in tasks:
            show(await trial)
    return [trial.result() for trial in tasks]


async def _try(name: str, resolved: ResolvedEntry, seconds: float) -> TrialResult:
    launch, client = resolved.launch, resolved.client
    hide = partial(_hidden, secrets=_secrets_of(resolved))
    target: Command | Endpoint
    if launch.transport == STDIO:
        target = Command(
            launch.command,
            launch.args,
            {**resolved.inherited, **launch.env},
            launch.cwd,
            client.newest_revision,
        )
    else:
        target = Endpoint(
            launch.url,
            "sse" if launch.transport == SSE else "streamable-http" if launch.transport else "auto",
            launch.headers,
            client.newest_revision,
        )
    authority = os.environ.get("MCP_HUB_CA_FILE") or os.environ.get("NODE_EXTRA_CA_CERTS")
    trust = Network(Path(authority) if authority else None).tls if launch.url else None
    result = await probe(target, timeout=seconds, hide=hide, ssl_context=trust)

    if (
        isinstance(result, Success) and "" < client.newest_revision < result.protocol_version
    ):  # they are dates
        too_new = Message(
            "trial.revision_too_new",
            found=result.protocol_version,
            client=client.title,
            newest=client.newest_revision,
        )
        result = Failure(
            Cause.PROTOCOL_ERROR,
            too_new,
            Message("trial.revision_too_new_fix", newest=client.newest_revision),
        )

    suspicions = list(_suspicions(launch, failed=isinstance(result, Failure)))
    if isinstance(result, Success) and result.null_fields and client.refuses_nulls:
        suspicions.append(Message("trial.nulls", fields=", ".join(result.null_fields), client=client.title))
    warnings = tuple(hide(str(warning)) for warning in (*resolved.warnings, *suspicions))
    if isinstance(result, Failure):
        return TrialResult(
            name,
            "failed",
            str(result.message),
            result.cause,
            str(result.fix),
            result.output,
            warnings=warnings,
        )
    server = f"{result.server_name} {result.server_version}".strip() or "It"
    count = counted(len(result.tools), "tool")
    message = f"{server} answered over {result.transport} in {result.seconds:.1f} s, with {count}."
    tools = tuple(tool.name for tool in result.tools)
    warnings = (*map(str, result.warnings), *warnings)
    return TrialResult(name, "ok", message, transport=result.transport, tools=tools, warnings=warnings)


def _suspicions(launch: Launch, *, failed: bool) -> Iterator[Message]:
    """What the checker would say that may explain a failure, or one to come when a tool is called."""
    if failed:
        yield from (fault.message for fault in command_faults(launch))
    for value in values_of(launch):
        if any(finding.kind is Kind.FILL_IN for finding in value.findings()):
            yield Message("trial.not_filled_in", where=value.name or Message("check.argument_or_url"))


def _secrets_of(resolved: ResolvedEntry) -> set[str]:
    """What to hide in the report: generously, since hiding a word there breaks nothing."""
    secrets = {text for text in resolved.secrets if not _ADDRESS_OR_PATH.match(text)}
    for value in values_of(resolved.launch):
        for finding in value.findings():
            if finding.kind in (Kind.SECRET, Kind.UNKNOWN):
                secrets.add(value.text[finding.start : finding.end])
    secrets |= {text for _, text in parse_qsl(parse_url(resolved.launch.url).query)}
    for name, text in resolved.inherited.items():
        if name != "PWD" and classify(name, text) is Kind.SECRET:
            secrets.add(text)
    # A server prints them as they stand in a URL, in JSON or in a repr.
    spellings = (
        str,
        partial(quote, safe=""),
        quote,
        lambda it: json.dumps(it)[1:-1],
        lambda it: repr(it)[1:-1],
    )
    return {spell(secret) for secret in secrets if secret.isprintable() for spell in spellings} | secrets


def _hidden(text: str, secrets: set[str]) -> str:
    return clean(text, 2 * len(text) + 100, secrets=secrets)
