"""What was searched for and chosen, if `MCP_HUB_USAGE` is on.

`server` is a `Server.key` as a JSON list, `query` is masked, and times are seconds since the epoch. No table names a
person: `searcher` and `chooser` are keyed hashes, and one person is a different `chooser` of each server.
"""

FORMAT_1: tuple[str, ...] = (
    # One row. `revision` rises whenever the choices change, and `salt` is made by the first write.
    "CREATE TABLE catalog_usage (revision BIGINT NOT NULL, salt TEXT)",
    "INSERT INTO catalog_usage VALUES (0, NULL)",
    # Kept briefly, so that any replica can match an install request to its search.
    # `shown` is a JSON list of `server` values.
    """CREATE TABLE catalog_recent_searches (
        id {id},
        searcher TEXT NOT NULL,
        searched_at DOUBLE PRECISION NOT NULL,
        query TEXT NOT NULL,
        shown TEXT NOT NULL
    )""",
    "CREATE INDEX catalog_recent_searches_by_searcher ON catalog_recent_searches (searcher, searched_at)",
    # `vector` is the query's under `model`, in little-endian float16. It can always be made again.
    """CREATE TABLE catalog_choices (
        id {id},
        server TEXT NOT NULL,
        chooser TEXT NOT NULL,
        chosen_at DOUBLE PRECISION NOT NULL,
        query TEXT NOT NULL,
        model TEXT,
        vector {bytes}
    )""",
    "CREATE INDEX catalog_choices_by_server ON catalog_choices (server, chooser, chosen_at)",
    "CREATE INDEX catalog_choices_by_time ON catalog_choices (chosen_at)",
    # A row for each search that nothing fitted.
    """CREATE TABLE catalog_unmet_needs (
        id {id},
        searched_at DOUBLE PRECISION NOT NULL,
        query TEXT NOT NULL
    )""",
    # Requests for install configs, counted for each day. `client` is a client's id, or empty.
    """CREATE TABLE catalog_installs (
        id {id},
        day_began_at DOUBLE PRECISION NOT NULL,
        server TEXT NOT NULL,
        chooser TEXT NOT NULL,
        client TEXT NOT NULL,
        requests BIGINT NOT NULL,
        UNIQUE (day_began_at, server, chooser, client)
    )""",
)
