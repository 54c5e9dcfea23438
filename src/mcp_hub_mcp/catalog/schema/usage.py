"""What was searched for and chosen, if `MCP_HUB_USAGE` is on."""

TABLES: tuple[str, ...] = ()
