"""What one kind of store consists of, and the check that a database holds that store in a known format."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from mcp_hub_mcp.errors import OperatorError

# The statements that take a store from one format to the next, in SQL that both databases accept. They write
# `{id}` for the type of a generated primary key, and `{bytes}` for that of binary data.
Migration = tuple[str, ...]


class Stamp(NamedTuple):
    """What a database says that it holds. Both numbers are 0 where it says nothing."""

    application_id: int = 0
    version: int = 0


@dataclass(frozen=True, slots=True)
class StoreDefinition:
    """One kind of store: where it is kept, its tables, and what messages call it.

    A store's format version is the number of migrations that it has had. The remaining ones run, in one
    transaction, when it is opened. To change the format, append a migration; never edit a released one.
    """

    file_name: str  # of the SQLite file
    format_table: str  # the PostgreSQL table that holds the stamp. SQLite keeps it in the file's header
    application_id: int  # 31 bits that tell this kind of store from other kinds and from other programs' data
    migrations: tuple[Migration, ...]  # the first one creates the tables
    label: str  # as in "The {label} could not be opened" and "is not a {label}"
    folder_setting: str  # the setting that chooses the SQLite file's folder, for advice in messages

    @property
    def stamp(self) -> Stamp:
        """The stamp of a store that has had every migration."""
        return Stamp(self.application_id, len(self.migrations))

    def statements_after(self, version: int, column_types: Mapping[str, str]) -> list[str]:
        """The statements that bring a store from `version` up to date, with one database's column types."""
        pending = self.migrations[version:]
        return [statement.format_map(column_types) for migration in pending for statement in migration]

    def check_can_open(self, location: str, found: Stamp) -> None:
        """Refuses other data, and a store that a newer release wrote."""
        if found.application_id != self.application_id or found.version < 1:
            raise self.foreign_data_error(location)
        if found.version > self.stamp.version:
            raise OperatorError(
                "storage.newer_format", location=location, found=found.version, supported=self.stamp.version
            )

    def check_is_current(self, location: str, found: Stamp) -> None:
        """Refuses any format but ours. Every transaction asks, since a newer release may migrate at any time."""
        self.check_can_open(location, found)
        if found.version < self.stamp.version:
            raise OperatorError("storage.replaced_by_older", location=location)

    def foreign_data_error(self, location: str) -> OperatorError:
        return OperatorError(
            "storage.foreign_data", location=location, label=self.label, setting=self.folder_setting
        )
