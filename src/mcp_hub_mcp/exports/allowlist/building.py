"""Decides what an allow-list holds, and says what it had to leave out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.exports.accepted import with_gateway
from mcp_hub_mcp.exports.allowlist.forms import SYSTEMS, Form, as_requested, written_form
from mcp_hub_mcp.exports.allowlist.policies import Entries, Policy, fit_one_name
from mcp_hub_mcp.install import CLIENTS, NoConfigError, choose, entry_name
from mcp_hub_mcp.install.server_urls import ServerUrls
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.memo import memoizing
from mcp_hub_mcp.text import shortened, with_id
from mcp_hub_mcp.trust.decision import as_accepted, awaits_approval, block_notice, block_of
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.urls import parse_url

_OWN_NAME = "mcp-hub"
_MAX_QUOTED_CHARS = 300


@dataclass(frozen=True, slots=True)
class Allowlist:
    """A policy file, and what its administrator should know before deploying it."""

    text: str
    allowed_servers: int  # those of which it lists at least one form
    remarks: tuple[Message, ...]


@dataclass(frozen=True, slots=True)
class _Allowed:
    """The forms of one server that can be listed exactly, its default one first."""

    server: Server
    name: str  # the key of its entry in a snippet
    forms: tuple[Form, ...]


@memoizing()
def build_allowlist(
    policy: Policy, servers: Sequence[Server], own_url: str, urls: ServerUrls | None = None, *, gallery: bool
) -> Allowlist:
    """`own_url` is this deployment's address. `gallery` says that it serves its registry too."""
    allowed, remarks = [], []
    for listed in sorted(servers, key=lambda server: server.id or 0):
        if block := block_of(listed):
            remarks.append(Message("export.blocked", server=_label(listed), notice=block_notice(block)))
            continue
        server = as_accepted(with_gateway(listed, urls))
        if server is None:  # a list without it would block a server that people rely on
            raise OperatorError("export.not_in_history", server=_label(listed))
        if awaits_approval(listed):
            remarks.append(Message("export.stays_blocked", server=_label(server), id=server.id))
        if not server.launches:
            remarks.append(Message("export.no_launch", server=_label(server)))
        name = entry_name(server, CLIENTS[policy.clients[0]])
        forms: list[Form] = []
        omissions: list[Message] = []
        launches = _default_first(server, policy)
        if urls and (route := urls.route(listed)):
            launches += [] if route.is_default else [route.launch]
        elif urls and urls.rules.restricts(listed.handle) and any(it.url for it in launches):
            remarks.append(Message("export.rules_do_not_bind", server=_label(server)))
        for launch in launches:
            exact, omission = _exact_forms(launch, name, policy)
            forms += exact
            omissions += [omission] if omission and omission not in omissions else []
        remarks += [Message("config.about", name=_label(server), text=it) for it in omissions]
        if policy.blocks_bare_hosts and any(form.url and not parse_url(form.url).path for form in forms):
            remarks.append(Message("export.bare_host", server=_label(server)))
        if forms:
            allowed.append(_Allowed(server, name, tuple(dict.fromkeys(forms))))

    if gallery and policy.has_gallery and any(form.command for it in allowed for form in it.forms):
        remarks.append(Message("export.gallery_packages"))

    own = [Form(f"{own_url}/mcp"), Form(f"{own_url}/sse")]
    entries: Entries
    if policy.goes_by_name:
        entries, renamings = _by_name(allowed, own[0])  # Codex does not speak SSE
        remarks += renamings
    else:
        entries = {_OWN_NAME: own} | {it.server.ref: it.forms for it in allowed}
    return Allowlist(policy.write(entries), len(allowed), tuple(remarks))


def _default_first(server: Server, policy: Policy) -> list[Launch]:
    """The launches as `get_install_config` gives them, with any verified transport, and then as they are listed."""
    client, labels = CLIENTS[policy.clients[0]], ["", *(launch.label for launch in server.launches)]
    launches: list[Launch] = []
    for launch in (*(choose(server, client, label).launch for label in labels), *server.launches):
        if launch and launch not in launches:
            launches.append(launch)
    return launches


def _exact_forms(launch: Launch, name: str, policy: Policy) -> tuple[list[Form], Message | None]:
    """The forms of `launch` that the policy can allow and nothing else with them, and a remark if there are others."""
    if _has_wildcard(launch.url):
        return [], Message("export.wildcard", address=_quoted(launch.url))
    try:
        written = [
            (system, written_form(launch, name, CLIENTS[client], system))
            for client in policy.clients
            for system in SYSTEMS
        ]
    except NoConfigError as error:
        return [], Message("export.unusable_launch", label=launch.label, cause=error.message)
    inexact = [(system, form) for system, form in written if _why_inexact(form, policy)]
    exact = [form for _, form in written if not _why_inexact(form, policy)]
    if not inexact:
        return exact, None
    systems, (_, example) = dict.fromkeys(system for system, _ in inexact), inexact[0]
    where = (
        "" if len(systems) == len(SYSTEMS) else Message("export.on_systems", systems=" and ".join(systems))
    )
    return exact, Message(
        "export.inexact", form=_quoted(str(example)), where=where, reason=_why_inexact(example, policy)
    )


def _why_inexact(form: Form, policy: Policy) -> Message | None:
    # Claude Code would accept a variable in its list, and then allow whatever value a user gives it.
    if form.has_blanks or any(re.search(policy.variable, word) for word in form.words):
        return Message("export.users_own")
    if form.url and not as_requested(form.url):
        return Message("export.invalid_address")
    return None


def _has_wildcard(url: str) -> bool:
    """A host may spell its * as %2A, or in another width."""
    return "*" in url or "*" in as_requested(url)


def _by_name(allowed: Sequence[_Allowed], own: Form) -> tuple[Entries, list[Message]]:
    """Entries for a policy that goes by name, and a remark for each form that cannot have its snippet's name."""
    entries = {_OWN_NAME: [own]}

    def add(name: str, form: Form) -> bool:
        together = list(dict.fromkeys([*entries.get(name, ()), form]))
        if fits := fit_one_name(together):
            entries[name] = together
        return fits

    # Every server's default comes before anyone's alternative, and an older server before a newer one.
    defaults = [(it, it.forms[0]) for it in allowed]
    alternatives = [(it, form) for it in allowed for form in it.forms[1:]]
    displaced = [(it, form) for it, form in (*defaults, *alternatives) if not add(it.name, form)]

    remarks = []
    for it, form in displaced:
        name = next(name for name in _spare_names(it) if add(name, form))
        remarks.append(
            Message(
                "export.renamed", server=_label(it.server), form=_quoted(str(form)), name=name, taken=it.name
            )
        )
    return entries, remarks


def _spare_names(allowed: _Allowed) -> Iterator[str]:
    first = f"{allowed.name}-{allowed.server.id}"
    return chain([first], (f"{first}-{number}" for number in count(2)))


def _label(server: Server) -> str:
    return with_id(server.name, server.id)


def _quoted(text: str) -> str:
    return f"`{shortened(text, _MAX_QUOTED_CHARS)}`"
