"""What the checker learns from the catalog."""

from datetime import UTC, datetime

import pytest

from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.trust.model import Decision, Server, Verification
from tests.install.checking import MCP, SSE, one, remote, severities


def listed(**fields):
    return Server(
        "hub",
        "Team Wiki",
        7,
        launches=(Launch("streamable-http", "wiki", url=MCP, has_own_label=True),),
        **{"decision": Decision("accepted")} | fields,
    )


def test_an_old_path_is_moved_to_the_catalogs_but_another_host_is_only_reported():
    report, fixed = one(remote("sse", SSE + "?team=a"), "roo", listed())
    assert report.problems[-1].message == Message(
        "check.other_url", title=Message("check.server_id", id=7), address=MCP
    )
    assert fixed == remote("streamable-http", MCP + "?team=a")
    report, fixed = one({"url": "https://old.example.com/mcp"}, "cursor", listed())
    assert (severities(report), fixed) == (["warning"], {"url": "https://old.example.com/mcp"})


def test_the_catalog_knows_the_transport_better_than_the_url():
    server = Server("hub", "Odd", 1, launches=(Launch("sse", url=MCP),))
    assert one(remote("sse"), "roo", server)[0].problems == ()


def test_the_transport_that_was_seen_to_work_beats_the_listed_one():
    server = listed(verification=Verification("working", url=MCP, transport="sse"))
    assert one(remote("sse"), "roo", server)[0].problems == ()
    assert one(remote("streamable-http"), "roo", server)[1] == remote("sse")


def test_an_entry_with_the_accepted_address_is_recognised_and_stays_there():
    decision = Decision("pending", (Launch("sse", url=SSE),), datetime.now(UTC))
    report, fixed = one(remote("sse", SSE), "roo", server := listed(decision=decision))
    assert (report.listed, report.problems, fixed) == ((("wiki", server),), (), remote("sse", SSE))


@pytest.mark.parametrize(
    "entry",
    [
        {"url": MCP + "/"},
        {"command": "npx", "args": ["mcp-remote", MCP]},
        {"command": "cmd", "args": ["/c", "npx", "-y", "@org/pages@latest"]},
        {"command": "docker", "args": ["run", "-i", "-e", "A", "--rm", "example.com/pages:2"]},
    ],
)
@pytest.mark.parametrize(
    ("fields", "severity", "code"),
    [
        ({"status": "pending"}, "error", "check.not_approved"),
        ({"health": "unhealthy"}, "warning", "check.unhealthy"),
    ],
)
def test_the_servers_standing_is_reported_under_any_name(entry, fields, severity, code):
    launches = (
        Launch("streamable-http", url=MCP),
        Launch("stdio", command="npx", args=("@org/pages",)),
        Launch("stdio", command="docker", args=("run", "-i", "example.com/pages")),
    )
    (problem,) = one(entry, "cursor", Server("hub", "Pages", 3, launches=launches, **fields))[0].problems
    assert (problem.severity, problem.message.code) == (severity, code)


@pytest.mark.parametrize(
    "form",
    [
        "npx -y @smithery/cli@latest run {}",
        "npx -y supergateway --sse https://{}.example.com/sse",
        "npx mcp-remote https://example.com/mcp?server={}",
    ],
)
def test_servers_behind_one_launcher_or_gateway_are_told_apart(form):
    def entry(name):
        command, *args = form.format(name).split()
        return {"command": command, "args": tuple(args)}

    rejected = Server("hub", "Shady", 1, status="rejected", launches=(Launch("stdio", **entry("shady")),))
    assert severities(one(entry("shady"), "cursor", rejected)[0]) == ["error"]
    assert severities(one(entry("other"), "cursor", rejected)[0]) == []


@pytest.mark.parametrize("address", ["wiki.example.com:8000/mcp", "wiki/mcp"])
def test_a_missing_scheme_is_the_catalogs(address):
    server = Server("hub", "Pages", 1, launches=(Launch("streamable-http", url=f"http://{address}"),))
    report, fixed = one({"url": address}, "cursor", server)
    assert (severities(report), fixed) == (["error"], {"url": f"http://{address}"})


@pytest.mark.parametrize(
    ("name", "line", "is_listed"),
    [
        ("Other", "dart mcp-server", True),
        ("wiki", "python server.py", True),
        ("Other", "python server.py", False),
    ],
)
def test_a_local_program_is_known_by_its_line_but_a_script_only_with_its_name(name, line, is_listed):
    command, *args = line.split()
    server = Server("hub", name, 1, launches=(Launch("stdio", command=command, args=tuple(args)),))
    report, _ = one({"command": command, "args": args}, "cursor", server)
    assert report.listed == (("wiki", server if is_listed else None),)


def test_a_template_that_was_filled_in_does_not_differ():
    server = Server(
        "hub", "wiki", 1, launches=(Launch("streamable-http", url="https://${TENANT}.example.com/mcp"),)
    )
    assert one({"url": MCP}, "cursor", server)[0].problems == ()
