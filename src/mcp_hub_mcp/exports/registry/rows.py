"""One Hub server as the server.json of an MCP Registry."""

import hashlib
import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from urllib.parse import quote

from pydantic import AnyHttpUrl, ValidationError

from mcp_hub_mcp.discovery.summaries import summary_of
from mcp_hub_mcp.exports.registry.installing import Json, installation, without_blanks
from mcp_hub_mcp.install.instructions import publisher_instructions
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import fenced, shortened
from mcp_hub_mcp.trust.decision import as_accepted, awaits_approval, block_of
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.warnings import warnings_about

MAX_TEXT_CHARS = 100  # of a title or a description

# Editors match what is installed by its name, so no part of one may come from a setting or from the listing.
NAMESPACE = "internal.mcp-hub"
_SCHEMA = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
_PUBLISHER_PROVIDED = "io.modelcontextprotocol.registry/publisher-provided"
_WARNING_SIGN = "⚠ "  # a gallery's list shows nothing but the title and the description
_MAX_TOPICS = 10
_ORIGIN = re.compile(r"https?://(?:[a-z0-9._-]+|\[[0-9a-f:]+\])(?::\d+)?/")  # with no login in it
_LONE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")

# They keep a page of a hundred rows small, whatever an owner writes.
_SUMMARY_CHARS = 500
_WARNING_CHARS = 500
_INSTRUCTIONS_CHARS = 1500
_MAX_TOOLS = 25
_TOOL_NAME_CHARS = 64
_TOOL_SUMMARY_CHARS = 100

_MARKUP = re.compile(r"[\\`*_\[\]<>&#|~]")


def short_name(server_id: int | None) -> str:
    return f"server-{server_id}"


def registry_name(server_id: int | None) -> str:
    return f"{NAMESPACE}/{short_name(server_id)}"


def server_json(listed: Server, site_url: str | None) -> Json:
    """`site_url` is where this deployment's own site is, if it has a public address."""
    server = as_accepted(listed)
    assert server  # one of which that is not known gets no row
    install = installation(server)
    warnings = list(map(str, warnings_about(server)))
    if awaits_approval(listed):
        warnings.insert(0, str(Message("export.awaits_approval")))
    page_url = _uri(f"{site_url}/servers/{server.id}" if site_url else server.page_url)
    details = {
        # Without these two, VS Code would show the namespace as the publisher of every server.
        "name": server.author_username and short_name(server.id),
        "nameWithOwner": server.author_username and f"{server.author_username}/{short_name(server.id)}",
        "stargazerCount": server.favorites_count,
        "topics": server.tags[:_MAX_TOPICS],
        "pushedAt": server.updated_at and timestamp(server.updated_at),
        "readme": readme(server, warnings, page_url, installable=bool(install)),
    }
    return without_blanks(
        {
            "$schema": _SCHEMA,
            "name": registry_name(server.id),
            "title": title(server),
            "description": description(server, _WARNING_SIGN if warnings else ""),
            "version": version_of(install),
            "websiteUrl": page_url,
            "repository": _repository(server),
            **install,
            "_meta": {_PUBLISHER_PROVIDED: {"github": without_blanks(details)}},
        }
    )


def withdrawn_json(server_id: int) -> Json:
    """What tells a copy of the registry to drop a server. It repeats nothing of the listing."""
    return {
        "$schema": _SCHEMA,
        "name": registry_name(server_id),
        "description": "This server is no longer in the catalog.",
        "version": version_of({}),
    }


def title(server: Server) -> str:
    return shortened(" ".join(server.name.split()), MAX_TEXT_CHARS)


def description(server: Server, prefix: str = "") -> str:
    """Never empty: for one row without a description, VS Code may drop the whole page."""
    return shortened(prefix + (summary_of(server.description) or title(server)), MAX_TEXT_CHARS)


def version_of(install: Json) -> str:
    """The Hub has no versions. This one changes just when what is installed does, and on every replica alike."""
    digest = hashlib.sha256(json.dumps(_without_prompts(install), sort_keys=True).encode()).hexdigest()
    return f"1.0.0-r{digest[:10]}"  # the letter keeps it a semantic version when the digest starts with 0


def _without_prompts(value: object) -> object:
    """Their wording follows the server's name, which an owner can change at any time."""
    if isinstance(value, dict):
        return {key: _without_prompts(item) for key, item in value.items() if key != "description"}
    return list(map(_without_prompts, value)) if isinstance(value, list) else value


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def _repository(server: Server) -> Json:
    url = _uri(server.repository_url)
    if not url:
        return {}
    host = AnyHttpUrl(url).host or ""
    return {"url": url, "source": next((it for it in ("github", "gitlab") if it in host), host)}


def _uri(text: str) -> str:
    """`text` as the schema wants a web address, or "" if it is none. The Hub takes any text for one."""
    try:
        url = AnyHttpUrl(text)
    except ValidationError:
        return ""
    origin = _ORIGIN.match(str(url))
    if origin is None:
        return ""
    # Browsers leave some characters as they are that a URI may not have, such as | and a lone %.
    path, _, fragment = _LONE_PERCENT.sub("%25", str(url)[origin.end() :]).partition("#")
    return origin[0] + "#".join(quote(part, safe="%/:?@!$&'()*+,;=") for part in (path, fragment)).rstrip("#")


def readme(server: Server, warnings: Sequence[str], page_url: str, *, installable: bool) -> str:
    """The Markdown that VS Code shows as a server's details: the only place for its warnings and its tools."""
    paragraphs = [f"> **Warning:** {_as_text(warning, _WARNING_CHARS)}" for warning in warnings]
    if not installable:
        paragraphs.append(str(Message("export.not_installable")))
    if summary := summary_of(server.description, _SUMMARY_CHARS):
        paragraphs.append(f'Its publisher says: "{_as_text(summary, _SUMMARY_CHARS)}"')
    if (steps := publisher_instructions(server, _INSTRUCTIONS_CHARS)) and steps != summary:
        paragraphs += [
            "Its publisher's own instructions:",
            fenced(steps, "text"),
        ]  # so with no image and no link
    if page_url:
        paragraphs.append(
            f"[Its page in the catalog](<{page_url}>) has the whole description and the reviews."
        )
    if tools := [tool for tool in server.known_tools if not block_of(server, tool.name)]:
        lines = []
        for tool in tools[:_MAX_TOOLS]:
            name = shortened(" ".join(tool.name.replace("`", "'").split()), _TOOL_NAME_CHARS)
            about = _as_text(tool.description, _TOOL_SUMMARY_CHARS)
            lines.append(f"- `{name}`: {about}" if about else f"- `{name}`")
        if len(tools) > _MAX_TOOLS:
            lines.append(f"- and {len(tools) - _MAX_TOOLS:,} more")
        paragraphs += ["## Tools", "\n".join(lines)]
    return "\n\n".join(paragraphs)


def _as_text(words: str, limit: int) -> str:
    """A stranger's words on one line, with Markdown escaped, so that they can hold no image and no link."""
    return _MARKUP.sub(r"\\\g<0>", shortened(" ".join(words[: 2 * limit].split()), limit))
