"""Sample entries, and short ways to run the checker on them."""

import json
import tomllib

import yaml

from mcp_hub_mcp.install import CLIENTS
from mcp_hub_mcp.install.checker import ListingIndex, check
from mcp_hub_mcp.install.writer import write_file
from mcp_hub_mcp.messages import Message

MCP, SSE = "https://wiki.example.com/mcp", "https://wiki.example.com/sse"
NPX = {"command": "npx", "args": ["-y", "wiki"]}
GOOD = {"mcpServers": {"wiki": NPX}}
TOKEN = "ghp_" + "a1B2c3D4" * 5
NOT_FILLED_IN = ("check.not_filled_in", "check.not_filled_in_at")


def checked(config, client, *servers, system=None):
    text = config if isinstance(config, str) else json.dumps(config)
    report = check(text, CLIENTS.get(client), ListingIndex(servers), system)
    # The site can translate only a Message. Asserting it here covers every rule that has a test.
    findings = (*(problem.message for problem in report.problems), *report.notes)
    assert [finding for finding in findings if not isinstance(finding, Message)] == []
    return report


def one(entry, client, *servers, system=None):
    """The report on a file with one entry, in that client's format, and that entry as corrected."""
    report = checked(write_file(CLIENTS[client], {"wiki": entry}, []), client, *servers, system=system)
    return report, entry_in(report.fixed, client)


def entry_in(snippet, client):
    """The one entry of a config."""
    row = CLIENTS[client]
    entries = {"json": json.loads, "toml": tomllib.loads, "yaml": yaml.safe_load}[row.format](snippet)[
        row.top_key
    ]
    (entry,) = entries if isinstance(entries, list) else entries.values()
    return entry


def faults(report):
    """Its problems, but for the blanks that a snippet leaves to its user."""
    return [problem for problem in report.problems if problem.message.code not in NOT_FILLED_IN]


def severities(report):
    return [problem.severity for problem in report.problems]


def remote(kind, url=MCP, **more):
    return {"type": kind, "url": url, **more}


def bearer(token):
    return {"url": MCP, "headers": {"Authorization": f"Bearer {token}"}}
