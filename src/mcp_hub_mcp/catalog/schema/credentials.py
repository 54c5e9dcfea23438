"""Users' own credentials for listed servers, which the gateway sends on their behalf.

`sealed` is a 12-byte nonce and then AES-256-GCM ciphertext, which opens only in the row that it was written for.
docs/credentials.md gives the whole format. Times are Unix times in seconds.
"""

TABLES: tuple[str, ...] = (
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
)
