"""The two things that a caller does which count as usage, and how a server is named in the store."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mcp_hub_mcp.trust.model import ServerKey


@dataclass(frozen=True, slots=True)
class Search:
    """A page of results that was shown. Its texts are not masked yet."""

    owner: str
    at: float
    query: str
    shown: tuple[ServerKey, ...]
    shown_by_phrase: Mapping[
        str, Sequence[ServerKey]
    ]  # a phrase describes only the servers shown for its need
    unmet: Sequence[str]  # a phrase for each need that nothing in the whole catalog meets


@dataclass(frozen=True, slots=True)
class InstallRequest:
    """A request for a server's install config."""

    owner: str
    at: float
    server: ServerKey
    client: str


def stored_key(key: ServerKey) -> str:
    """The name is part of it, so that neither another Hub's server nor a repurposed listing inherits choices."""
    return json.dumps(key if key.incarnation else key[:3], ensure_ascii=False, separators=(",", ":"))


def key_from_stored(text: str) -> ServerKey:
    return ServerKey(*json.loads(text))
