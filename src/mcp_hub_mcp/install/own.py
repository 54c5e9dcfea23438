"""The config that connects a client to this deployment itself."""

from mcp_hub_mcp.install.clients import Client, System
from mcp_hub_mcp.install.render import Config, render
from mcp_hub_mcp.launch import SSE, Input, Launch
from mcp_hub_mcp.messages import Message

_TOKEN = Input("MCP_HUB_TOKEN", description=Message("config.own_token"))


def own_config(base_url: str, client: Client, system: System, *, token: bool) -> Config:
    transport = client.surest_transport
    launch = Launch(
        transport,
        url=base_url + ("/sse" if transport == SSE else "/mcp"),
        headers={"Authorization": f"Bearer ${{{_TOKEN.name}}}"} if token else {},
        inputs=(_TOKEN,) if token else (),
    )
    return render({"mcp-hub": launch}, client, system)
