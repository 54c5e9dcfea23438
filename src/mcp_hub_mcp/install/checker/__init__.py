"""Finds what stops a config from working in one client, and writes it again without those faults.

The text is parsed, its entries are found (`config_file`) and read (`launch.entries`), and each rule, a pure
function, gives the faults of one entry. The corrected config is the writer's output for the mended launches.
"""

from mcp_hub_mcp.install.checker.checking import check
from mcp_hub_mcp.install.checker.listings import ListingIndex
from mcp_hub_mcp.install.checker.report import Report

__all__ = ["ListingIndex", "Report", "check"]
