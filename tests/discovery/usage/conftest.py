"""A test that takes `place` runs once on SQLite and once on PostgreSQL."""

from tests.trust.conftest import database, place

__all__ = ["database", "place"]
