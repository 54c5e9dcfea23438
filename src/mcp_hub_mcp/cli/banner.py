"""What the server prints when it starts to listen: its addresses, and a config to connect with."""

import json
from pathlib import PurePath

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.settings import Settings

DEMO_NOTICE = "Demo mode: the data is a sample, served by the bundled mock Hub."


def own_url(settings: Settings) -> str:
    """Where a server with these settings is reached, as far as a command can tell."""
    return settings.public_url or local_url(settings, settings.port)


def local_url(settings: Settings, port: int) -> str:
    """The address at which a client on this machine reaches the server."""
    scheme = "https" if settings.tls_cert_file else "http"
    host = settings.host
    if host in ("0.0.0.0", "::"):
        host = "localhost"
    elif ":" in host:
        host = f"[{host}]"
    return f"{scheme}://{host}:{port}"


def banner(settings: Settings, listening_at: str, *, demo: bool) -> str:
    base_url = settings.public_url or listening_at
    toolsets = ", ".join(settings.toolsets)
    lines = [f"{NAME} {__version__} is listening at {listening_at} with toolsets: {toolsets}"]
    if demo:
        lines.append(DEMO_NOTICE)
    lines += [
        "",
        f"  Front page       {base_url}/",
        f"  Streamable HTTP  {base_url}/mcp",
        f"  SSE              {base_url}/sse",
        f"  Health           {base_url}/health",
    ]
    if demo and "catalog" in settings.toolsets:
        lines.append(
            f"  Admin            {base_url}/admin (a sample server has moved, and waits there for approval)"
        )
    if settings.serve_registry:
        lines.append(f"  MCP Registry     {base_url}/v0.1/servers (open: no authentication)")
    lines += [
        "",
        f"For Roo Code or Zoo Code, paste this into {PurePath('.roo', 'mcp.json')}:",
        "",
        _roo_config(base_url, needs_token=bool(settings.tokens)),
        "",
    ]
    if not settings.exposed:
        lines.append("Only this machine can connect. Set HOST=0.0.0.0 to serve others.")
    return "\n".join(lines)


def _roo_config(base_url: str, *, needs_token: bool) -> str:
    """What `install/` would write, as a test checks. That package is not loaded when the catalog is off."""
    entry: dict[str, object] = {"type": "sse", "url": f"{base_url}/sse"}
    if needs_token:
        entry["headers"] = {"Authorization": "Bearer ${env:MCP_HUB_TOKEN}"}
    return json.dumps({"mcpServers": {"mcp-hub": entry}}, indent=2, ensure_ascii=False)
