"""The definitions of listed servers' tools that the gateway has accepted."""

TABLES: tuple[str, ...] = ()
