"""The tables of pinned tools.

`server` is a `Server.ref`, `owner` a caller's identity, and times are ISO 8601 in UTC.
"""

FORMAT_1: tuple[str, ...] = (
    # The servers whose tools the gateway has listed. The first list that has a tool is accepted.
    """CREATE TABLE catalog_pinned_servers (
        server TEXT NOT NULL PRIMARY KEY,
        pinned_at TEXT NOT NULL
    )""",
    # `definition` is JSON, and `digest` its SHA-256 in hex. A definition without `accepted_at` is held.
    """CREATE TABLE catalog_tool_definitions (
        server TEXT NOT NULL,
        digest TEXT NOT NULL,
        tool TEXT NOT NULL,
        definition TEXT NOT NULL,
        seen_at TEXT NOT NULL,
        accepted_at TEXT,
        PRIMARY KEY (server, digest)
    )""",
    # The held definitions in each user's latest list. One that nobody is offered any more is forgotten.
    """CREATE TABLE catalog_tool_sightings (
        server TEXT NOT NULL,
        owner TEXT NOT NULL,
        digest TEXT NOT NULL,
        PRIMARY KEY (server, owner, digest)
    )""",
)

# NULL for a definition of the first list, and for one that was approved in format 1.
FORMAT_2: tuple[str, ...] = ("ALTER TABLE catalog_tool_definitions ADD COLUMN accepted_by TEXT",)
