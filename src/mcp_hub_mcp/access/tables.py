"""The tables of the audit trail, of who is shut out, and of what the operator has been told.

`actor` and `owner` are a caller's identity, `server` is a `Server.handle`, and times are seconds since the epoch.
"""

# They may be there already: restoring a dump of format 1 with `pg_restore --clean` drops only the tables that it has.
FORMAT_2: tuple[str, ...] = (
    # `detail` is a JSON object.
    """CREATE TABLE IF NOT EXISTS catalog_audit (
        id {id},
        happened_at DOUBLE PRECISION NOT NULL,
        event TEXT NOT NULL,
        actor TEXT NOT NULL,
        actor_name TEXT NOT NULL,
        server TEXT NOT NULL,
        tool TEXT NOT NULL,
        outcome TEXT NOT NULL,
        detail TEXT NOT NULL
    )""",
    "CREATE INDEX IF NOT EXISTS catalog_audit_by_time ON catalog_audit (happened_at)",
    "CREATE INDEX IF NOT EXISTS catalog_audit_by_actor ON catalog_audit (actor, id)",
    "CREATE INDEX IF NOT EXISTS catalog_audit_by_name ON catalog_audit (actor_name, id)",
    "CREATE INDEX IF NOT EXISTS catalog_audit_by_server ON catalog_audit (server, id)",
    # A person is refused until `lifted_at` is set. Sessions that began before then stay ended.
    """CREATE TABLE IF NOT EXISTS catalog_revocations (
        owner TEXT NOT NULL PRIMARY KEY,
        revoked_at DOUBLE PRECISION NOT NULL,
        lifted_at DOUBLE PRECISION
    )""",
    # Browsers' sessions that were signed out, until they would have ended anyway. `session` is a hash.
    """CREATE TABLE IF NOT EXISTS catalog_ended_sessions (
        session TEXT NOT NULL PRIMARY KEY,
        expires_at DOUBLE PRECISION NOT NULL
    )""",
    # One row: the replica that sends alerts, if any does. `told` is a JSON object of the parts of each, by its key.
    "CREATE TABLE IF NOT EXISTS catalog_announcer "
    "(replica TEXT NOT NULL, heartbeat BIGINT NOT NULL, told TEXT NOT NULL)",
    "INSERT INTO catalog_announcer SELECT '', 0, '{{}}' WHERE NOT EXISTS (SELECT 1 FROM catalog_announcer)",
)
