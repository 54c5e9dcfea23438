"""A language model answers a question with the other enabled tools ([agent](utility-and-agent.md))."""

from mcp_hub_mcp.agent import Agent
from mcp_hub_mcp.toolkit import Readiness, Toolset
from mcp_hub_mcp.toolsets.agent.ask_agent import ask_agent

TOOLS = (ask_agent,)


def toolset(agent: Agent) -> Toolset[Agent]:
    return Toolset(agent, TOOLS, readiness=lambda: Readiness(agent.ready))
