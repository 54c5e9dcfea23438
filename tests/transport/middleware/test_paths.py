"""The one spelling that each path is given."""

import pytest

from mcp_hub_mcp.transport.middleware.paths import NormalizePath


@pytest.mark.parametrize(
    ("prefix", "path", "accept", "expected"),
    [
        ("", "/", "*/*", "/"),
        ("", "/mcp/", "*/*", "/mcp"),
        ("/hub", "/hub", "*/*", "/"),
        ("/hub", "/hub/sse/", "*/*", "/sse"),
        ("/hub", "/sse", "*/*", "/sse"),
        ("/hub", "/hubris", "*/*", "/hubris"),
        ("/mcp", "/mcp/mcp", "*/*", "/mcp"),
        ("/mcp", "/mcp", "application/json", "/mcp"),
        ("/mcp", "/mcp/", "text/html", "/"),
    ],
)
async def test_the_prefix_and_a_trailing_slash_are_removed(prefix, path, accept, expected):
    seen = []

    async def app(scope, receive, send):
        seen.append(scope["path"])

    await NormalizePath(app, prefix)({"path": path, "headers": [(b"accept", accept.encode())]}, None, None)
    assert seen == [expected]
