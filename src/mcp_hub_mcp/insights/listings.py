"""Says what a listing's owner should mend."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.install import CLIENTS, choose


class Defect(NamedTuple):
    reason: Literal["secret_left_in", "no_usable_config", "unreachable", "tools_differ"]
    detail: str


def defects_of(server: Server) -> Iterator[Defect]:
    """The gravest first. Those that need a connection are as the last verification found them."""
    if server.has_exposed_secret:
        yield Defect("secret_left_in", "Its config holds a secret, which the Hub shows to all. Revoke it.")

    if not any(choose(server, client).launch for client in CLIENTS.values()):
        yield Defect("no_usable_config", choose(server, CLIENTS["generic"]).reason)

    found = server.evidence.verification
    if found.state in ("unreachable", "not_mcp"):
        since = found.since or found.checked_at
        yield Defect("unreachable", f"It has not worked since {since:%Y-%m-%d %H:%M} UTC: {found.reason}.")
    elif found.differences:
        yield Defect("tools_differ", " ".join(found.differences))
