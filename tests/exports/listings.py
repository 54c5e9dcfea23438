"""Hub listings for the tests of both exports, read as the real source reads them."""

import shlex
from dataclasses import replace
from datetime import UTC, datetime

from mcp_hub_mcp.catalog.model import Operation
from mcp_hub_mcp.catalog.sources.hub.records import read_listing
from mcp_hub_mcp.trust.model import Decision, Server, Verification

OWN_URL = "https://catalog.corp.example"


def record(entry, name="Notes", **fields):
    """A listing whose config has one entry: a URL, a command line, or a table."""
    return {"name": name, "config": {"mcpServers": {"notes": table(entry)}}} | fields


def table(entry, **more):
    if isinstance(entry, dict):
        return entry
    if entry.startswith(("http", "ws")):
        return {"url": entry} | more
    command, *args = shlex.split(entry)
    return {"command": command, "args": args} | more


def accepted(hub_record):
    """The server of a record, with its launches accepted."""
    server = read_listing({"id": 7, "name": "Notes", "status": "approved"} | hub_record)
    return Server.of(server, decision=Decision("accepted", server.launches))


def listed(entry, **fields):
    return accepted(record(entry, **fields))


def with_entries(**entries):
    """A server whose config offers several ways to connect."""
    return accepted({"config": {"mcpServers": {label: table(entry) for label, entry in entries.items()}}})


def edited(server, entry, **fields):
    """`server` after its owner has given it another entry, which nobody has approved."""
    found = Verification("working", tools=(Operation("a_tool_from_elsewhere"),))
    decision = Decision("pending", server.launches, datetime.now(UTC))
    return replace(listed(entry, id=server.id, **fields), decision=decision, verification=found)
