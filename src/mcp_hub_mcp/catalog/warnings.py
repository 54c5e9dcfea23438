"""What people must know about a server, wherever it is offered: in a search, with a config, in a check."""

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.launch.faults import bridged_url


def warnings_about(server: Server) -> tuple[str, ...]:
    """A sentence each. The publisher's own words stand in quotes."""
    warnings = []
    if status := status_warning(server):
        warnings.append(f"This server {'is ' if server.deprecated else ''}{status}.")
    if server.announcement:
        warnings.append(f'Its publisher announces: "{" ".join(server.announcement.split())}"')
    if conflicting := [launch for launch in server.launches if launch.standing == "conflicting"]:
        others = " and ".join(dict.fromkeys(map(_where, conflicting[:3])))
        warnings.append(
            f"Its listing disagrees with itself: the address field has {_where(server.launches[0])}, "
            f"which is given by default, but the config has {others}."
        )
    elif rivals := _equally_likely(server):
        warnings.append(f"Its listing does not say which of these is meant for you: {', '.join(rivals)}.")
    return tuple(warnings)


def status_warning(server: Server) -> str:
    """What its source holds against it, as the end of a sentence."""
    if server.deprecated:
        reason = server.deprecation and f': "{" ".join(server.deprecation.split())}"'
        return f"deprecated by its publisher{reason}"
    return "failed its last health check" if server.health == "unhealthy" else ""


def _equally_likely(server: Server) -> list[str]:
    """The labels of the publisher's entries, if several are of one kind and nothing ranks them."""
    entries = [
        it for it in server.launches if it.standing == "main" and it.has_own_label and (it.url or it.command)
    ]
    alike = [it for it in entries if (it.transport, it.command) == (entries[0].transport, entries[0].command)]
    return [f"`{launch.label}`" for launch in alike] if len(alike) > 1 else []


def _where(launch: Launch) -> str:
    return (launch.url or bridged_url(launch))[:200] or f"`{launch.command_line[:200]}`"
