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
    return tuple(warnings)


def status_warning(server: Server) -> str:
    """What its source holds against it, as the end of a sentence."""
    if server.deprecated:
        reason = server.deprecation and f': "{" ".join(server.deprecation.split())}"'
        return f"deprecated by its publisher{reason}"
    return "failed its last health check" if server.health == "unhealthy" else ""


def _where(launch: Launch) -> str:
    return (launch.url or bridged_url(launch)).partition("?")[0][:200] or f"`{launch.command_line[:200]}`"
