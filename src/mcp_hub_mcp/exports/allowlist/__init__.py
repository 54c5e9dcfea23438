"""The catalog as a client's managed policy, which lets its users run the listed servers and no others.

building.py     `build_allowlist`, which decides what is listed and says what is not. Start here
forms.py        what a policy can match of a config: an address, or a command line
policies.py     a row for each client, and the writers of their formats
"""

from mcp_hub_mcp.exports.allowlist.building import Allowlist, build_allowlist
from mcp_hub_mcp.exports.allowlist.policies import POLICIES, Policy

__all__ = ["POLICIES", "Allowlist", "Policy", "build_allowlist"]
