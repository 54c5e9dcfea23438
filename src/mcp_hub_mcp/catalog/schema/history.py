"""What each server was, how it changed, and what connecting to it showed."""

TABLES: tuple[str, ...] = ()
