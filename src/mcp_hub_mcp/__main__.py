"""Runs the command as `python -m mcp_hub_mcp`."""

from mcp_hub_mcp.cli import main

main()
