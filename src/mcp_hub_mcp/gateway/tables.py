"""The gateway's tables: users' credentials, the unread pages of long results, and recent writes.

`server` is a `Server.ref`, and `owner` a caller's identity. A time is Unix seconds in a BIGINT column, and ISO 8601 in
UTC in a TEXT one. A credential's `sealed` is a 12-byte nonce and then AES-256-GCM ciphertext, which opens only in the
row that it was written for. docs/credentials.md gives that format in full.
"""

FORMAT_1: tuple[str, ...] = (
    # What one user gave for one listing. `server` is a `Server.ref`, `address` the launch's URL with `${}` for
    # each placeholder, and `revision` is random and new with each save.
    """CREATE TABLE catalog_connections (
        owner TEXT NOT NULL,
        server TEXT NOT NULL,
        server_name TEXT NOT NULL,
        address TEXT NOT NULL,
        revision TEXT NOT NULL,
        saved_at BIGINT NOT NULL,
        sealed {bytes} NOT NULL,
        PRIMARY KEY (owner, server)
    )""",
    # The records of the SDK's OAuth client: tokens, registrations and authorizations under way. `owner` and
    # `server` are empty where the SDK does not say whose a record is.
    """CREATE TABLE catalog_oauth_records (
        record_key TEXT PRIMARY KEY,
        owner TEXT NOT NULL,
        server TEXT NOT NULL,
        expires_at BIGINT,
        sealed {bytes} NOT NULL
    )""",
    "CREATE INDEX catalog_oauth_records_by_connection ON catalog_oauth_records (owner, server)",
    "CREATE INDEX catalog_oauth_records_by_expiry ON catalog_oauth_records (expires_at)",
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
