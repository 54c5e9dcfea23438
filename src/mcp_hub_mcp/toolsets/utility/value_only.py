"""The result type of `calcular` and `agora`, the names that the server we replaced gave its tools."""

from functools import cached_property

from mcp_hub_mcp.toolkit import Result


class ValueOnlyResult(Result):
    """A result whose text programs parse as one value, so notices go in its structured form only."""

    @cached_property
    def text(self) -> str:
        return self.render()
