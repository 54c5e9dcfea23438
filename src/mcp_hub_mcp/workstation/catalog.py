"""The catalog's tools as a command sees them, wherever they run."""

from collections.abc import Mapping
from typing import Any, Protocol


class Answer(Protocol):
    """A tool's result, in its two forms."""

    @property
    def text(self) -> str: ...

    @property
    def structured(self) -> dict[str, Any]: ...


class Catalog(Protocol):
    @property
    def address(self) -> str:
        """Of the deployment or the Hub, without secrets."""

    async def ask(self, tool: str, arguments: Mapping[str, Any]) -> Answer:
        """Raises an `ExpectedError` if the call fails."""
