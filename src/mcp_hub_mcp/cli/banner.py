"""What the server prints when it starts to listen."""

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.settings import Settings

_SAMPLE = "Demo mode: the data is a sample, served by the bundled mock Hub."


def _local_url(settings: Settings, port: int) -> str:
    host = {"0.0.0.0": "localhost", "::": "localhost"}.get(settings.host, settings.host)
    return f"{'https' if settings.tls_cert_file else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def _banner(settings: Settings, local: str, demo: bool) -> str:
    from mcp_hub_mcp.install import CLIENTS, own_config, this_system

    base = settings.public_url or local
    config = own_config(base, CLIENTS["roo"], this_system(), token=bool(settings.tokens))
    lines = [
        f"{NAME} {__version__} is listening at {local} with toolsets: {', '.join(settings.toolsets)}",
        *([_SAMPLE] if demo else []),
        "",
        f"  Front page       {base}/",
        f"  Streamable HTTP  {base}/mcp",
        f"  SSE              {base}/sse",
        f"  Health           {base}/health",
        "",
        f"For Roo Code or Zoo Code, paste this into {config.file}:",
        "",
        config.snippet.rstrip(),
        "",
    ]
    if not settings.exposed:
        lines.append("Only this machine can connect. Set HOST=0.0.0.0 to serve others.")
    return "\n".join(lines)
