"""The gateway's own refusals and failures. Each has its outcome for the audit line."""

from mcp_hub_mcp.errors import CallerError, OperatorError, UpstreamError


class NotRemoteError(CallerError):
    """The server has no address to call. Its users run it themselves."""


class NotReadOnlyError(CallerError):
    """A tool that may write was asked for through the read-only tool."""

    outcome = "not_read_only"


class RepeatedError(CallerError):
    """A request has come a second time, and its tool may have run at the first."""

    outcome = "repeated"


class DeadlineError(UpstreamError):
    """A listed server did not answer in time."""

    outcome = "timeout"


class StoreDeadlineError(OperatorError):
    """Our own store did not answer in time."""

    outcome = "timeout"
