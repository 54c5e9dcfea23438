"""Users' own credentials for listed servers, which the gateway sends on their behalf."""

TABLES: tuple[str, ...] = ()
