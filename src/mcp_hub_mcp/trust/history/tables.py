"""What each server was, how it changed, and what connecting to it showed.

`origin` is a source's host and port when a server was first seen there, and `ref` is `Server.ref`. Times are seconds
since the epoch.
"""

FORMAT_1: tuple[str, ...] = (
    # One row. Each write sets it to the time and stamps its rows with it, which tells others what to read again.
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

# Format 1 kept the reason why a verification failed as its English, and format 2 keeps its code.
_REASONS = {
    "it asks for an OAuth sign-in": "verification.wants_oauth",
    "it asks for a credential": "verification.wants_credential",
    "it denies access to a caller without a credential": "verification.forbidden",
    "its host name does not resolve": "verification.unknown_host",
    "nothing listens at its address": "verification.connection_refused",
    "the connection failed": "verification.connection_failed",
    "it did not answer within 10 s": "verification.timeout",
    "it answers with a server error": "verification.server_error",
    "its TLS certificate has expired": "verification.tls_expired",
    "its TLS certificate cannot be verified": "verification.tls_untrusted",
    "the TLS handshake failed": "verification.tls_failed",
    "its address has http for https, or the reverse": "verification.wrong_scheme",
    "its address is not found on that host": "verification.not_found",
    "its address is no MCP endpoint, though that host has one at another path": "verification.wrong_path",
    "its address redirects to another, which was not followed": "verification.redirect",
    "its SSE stream names no usable address for messages": "verification.bad_sse_endpoint",
    "it sends more than any list of tools needs": "verification.too_much_output",
    "it turned the check away with a rate limit": "verification.rate_limited",
    "its address is not a valid URL": "verification.invalid_url",
    "what answers there does not speak MCP": "verification.not_mcp",
    "it refused the check, perhaps for want of the values that its users supply": "verification.refused_without_values",
    "it does the handshake, but gives no valid list of tools": "verification.no_tool_list",
}

FORMAT_2: tuple[str, ...] = (
    # They tell a server from another that has its id after a restore of the Hub. The next sighting fills them in.
    "ALTER TABLE catalog_servers ADD COLUMN created_at DOUBLE PRECISION",
    "ALTER TABLE catalog_servers ADD COLUMN owner TEXT NOT NULL DEFAULT ''",
    # `accepted_by` is NULL for launches that were accepted as the first seen. At time 0, none can be earlier.
    "ALTER TABLE catalog_servers ADD COLUMN accepted_at DOUBLE PRECISION NOT NULL DEFAULT 0",
    "ALTER TABLE catalog_servers ADD COLUMN accepted_by TEXT",
    # A JSON list of the operator's latest word on the server and on single tools, each a `Block` as a list.
    "ALTER TABLE catalog_servers ADD COLUMN blocks TEXT NOT NULL DEFAULT '[]'",
    *(
        f"""UPDATE catalog_verifications SET verification = REPLACE(
            verification, '"reason":"{english}"', '"reason":{{{{"code":"{code}","params":{{{{}}}}}}}}')"""
        for english, code in _REASONS.items()
    ),
)
