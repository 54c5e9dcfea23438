"""What each server was, how it changed, and what connecting to it showed.

`origin` is a source's host and port, so that two Hubs can share a store. `ref` is `Server.ref`. Times are seconds since
the epoch.
"""

FORMAT_1: tuple[str, ...] = (
    # One row. Each write raises it and stamps its rows with it, which tells other processes what to read again.
    "CREATE TABLE catalog_revision (revision BIGINT NOT NULL)",
    "INSERT INTO catalog_revision VALUES (0)",
    # The sources whose first complete list has been recorded.
    "CREATE TABLE catalog_baselines (origin TEXT NOT NULL PRIMARY KEY, taken_at DOUBLE PRECISION NOT NULL)",
    # A server as it was last seen. `withdrawn_as` is NULL while it is offered, and then its status or "removed".
    # `tools` is a JSON list of names, and both kinds of launches are JSON lists of `Launch` objects.
    # `launch_digest` is `Server.launch_digest`, and empty for a withdrawn server. `launch_changed_at` is NULL while
    # the launches are the accepted ones.
    """CREATE TABLE catalog_servers (
        origin TEXT NOT NULL,
        ref TEXT NOT NULL,
        revision BIGINT NOT NULL,
        seen_at DOUBLE PRECISION NOT NULL,
        server_id BIGINT,
        name TEXT NOT NULL,
        withdrawn_as TEXT,
        announcement TEXT NOT NULL,
        tools TEXT NOT NULL,
        launches TEXT NOT NULL,
        launch_digest TEXT NOT NULL,
        accepted_launches TEXT NOT NULL,
        launch_changed_at DOUBLE PRECISION,
        PRIMARY KEY (origin, ref)
    )""",
    "CREATE INDEX catalog_servers_by_revision ON catalog_servers (revision)",
    """CREATE TABLE catalog_changes (
        id {id},
        origin TEXT NOT NULL,
        ref TEXT NOT NULL,
        noticed_at DOUBLE PRECISION NOT NULL,
        kind TEXT NOT NULL,
        server_id BIGINT,
        name TEXT NOT NULL,
        old_value TEXT NOT NULL,
        new_value TEXT NOT NULL
    )""",
    "CREATE INDEX catalog_changes_by_server ON catalog_changes (origin, ref, id)",
    # `verification` is a `Verification` as a JSON object.
    """CREATE TABLE catalog_verifications (
        origin TEXT NOT NULL,
        ref TEXT NOT NULL,
        revision BIGINT NOT NULL,
        checked_at DOUBLE PRECISION NOT NULL,
        verification TEXT NOT NULL,
        PRIMARY KEY (origin, ref)
    )""",
)
