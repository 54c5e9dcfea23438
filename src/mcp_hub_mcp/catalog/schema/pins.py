"""The gateway's tables: the definitions of listed servers' tools, the unread parts of long results, and recent writes.

`server` is a `Server.ref`, `owner` is a caller's identity, and times are ISO 8601 in UTC.
"""

TABLES: tuple[str, ...] = (
    # The servers whose tools the gateway has listed. The first list is accepted, even an empty one.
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
    # `sealed` is encrypted with a key that only its caller has. Rows expire in minutes, so a release may drop them.
    """CREATE TABLE catalog_result_pages (
        result TEXT NOT NULL,
        page INTEGER NOT NULL,
        owner TEXT NOT NULL,
        expires_at TEXT NOT NULL,
        sealed {bytes} NOT NULL,
        PRIMARY KEY (result, page)
    )""",
    "CREATE INDEX catalog_result_pages_by_owner ON catalog_result_pages (owner)",
    "CREATE INDEX catalog_result_pages_by_expiry ON catalog_result_pages (expires_at)",
    # The writes that a replica has taken on, so that no other does. These rows expire in minutes too.
    """CREATE TABLE catalog_claimed_calls (
        digest TEXT NOT NULL PRIMARY KEY,
        expires_at TEXT NOT NULL
    )""",
    "CREATE INDEX catalog_claimed_calls_by_expiry ON catalog_claimed_calls (expires_at)",
)
