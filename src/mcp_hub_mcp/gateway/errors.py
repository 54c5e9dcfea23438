"""The gateway's own refusals and failures, and the words that they share. Each has its outcome for the audit line."""

from mcp_hub_mcp import NAME
from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.errors import CallerError, OperatorError, UpstreamError
from mcp_hub_mcp.text import inline


class NotRemoteError(CallerError):
    """The server has no address to call. Its users run it themselves."""


class NotReadOnlyError(CallerError):
    """A tool that may write was asked for through the read-only tool."""

    outcome = "not_read_only"


class HeldError(OperatorError):
    """A launch or a tool is not the one that was accepted."""

    outcome = "held"


class RepeatedError(CallerError):
    """A request has come a second time, and its tool may have run at the first."""

    outcome = "repeated"


class DeadlineError(UpstreamError):
    """A listed server did not answer in time."""

    outcome = "timeout"


def label_of(server: Server) -> str:
    return f'"{inline(server.name)}"' + ("" if server.id is None else f" (id {server.id})")


def who_can_approve(server: Server) -> str:
    key = inline(server.name) if server.id is None else server.id
    return f"The operator of this gateway can see the difference, and accept it, with `{NAME} approve {key}`."
