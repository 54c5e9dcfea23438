"""Translates a registry's rows into the catalog's model. Any field may be null, missing or of the wrong type."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.catalog.sources.fields import clean_line, digest_of, object_at, read_time
from mcp_hub_mcp.catalog.sources.registry.launches import read_launches
from mcp_hub_mcp.redaction import clean, has_hidden_characters

_OFFICIAL = "io.modelcontextprotocol.registry/official"
# `namespace/name`, as in the server.json schema, or a name alone, as in Azure API Center. A name alone does not
# start with a dot, since it becomes a segment of a URL's path.
_NAME = re.compile(r"(?=.{,200}\Z)(?:[A-Za-z0-9.-]+/|(?!\.))[A-Za-z0-9._-]+")


@dataclass(frozen=True, slots=True)
class RegistryRow:
    """One version of one server."""

    key: str  # the server's name, or a digest of a malformed record
    listing: Listing | None  # None if it is malformed
    deleted: bool
    latest: bool | None  # None where the registry does not say


def is_server_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def read_row(row: object) -> RegistryRow:
    """Translates a row, which has the publisher's server.json and the registry's own ("official") metadata."""
    record = object_at(row, "server")
    official = object_at(object_at(row, "_meta"), _OFFICIAL)
    name, latest = record.get("name"), official.get("isLatest")
    listing = _listing(name, record, official) if isinstance(name, str) and is_server_name(name) else None
    return RegistryRow(
        key=listing.name if listing else _digest(name or row),
        listing=listing,
        deleted=official.get("status") == "deleted",
        latest=latest if isinstance(latest, bool) else None,
    )


def _digest(value: object) -> str:
    """Stands for a malformed record, so that it is counted once and none of its text is kept."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]


def _listing(name: str, record: dict[str, Any], official: dict[str, Any]) -> Listing:
    namespace = name.rpartition("/")[0]
    deprecated = official.get("status") == "deprecated"
    repository_url = clean_line(object_at(record, "repository").get("url"), 500)
    texts = (record.get("title"), record.get("description"))
    return Listing(
        source="registry",
        in_house=False,
        needs_approval=False,  # a registry has no review: what it does not delete is listed
        has_registry_name=True,
        # Validated, but never masked: callers ask for the server by it, and `sk-learn-…` only looks like a key.
        name=name,
        title=clean_line(record.get("title"), 100),
        description=clean(record.get("description"), 1000),
        status="deprecated" if deprecated else "active",
        deprecation=clean(official.get("statusMessage"), 300) if deprecated else "",
        author=_owner(namespace),
        author_username=namespace,
        repository_url=repository_url or clean_line(record.get("websiteUrl"), 500),
        created_at=read_time(official.get("publishedAt") or official.get("createdAt")),
        updated_at=read_time(official.get("updatedAt")),
        launches=read_launches(record),
        launch_digest=digest_of(record),
        has_hidden_characters=any(
            has_hidden_characters(text[:5000]) for text in texts if isinstance(text, str)
        ),
    )


def _owner(namespace: str) -> str:
    """The GitHub account or the domain that a namespace stands for."""
    if namespace.startswith("io.github."):
        return namespace.removeprefix("io.github.")
    return ".".join(reversed(namespace.split(".")))
