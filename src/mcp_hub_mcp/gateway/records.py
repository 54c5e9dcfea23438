"""The audit entry, the log line and the metrics of a call through the gateway. None has its arguments or its result."""

import logging
import time
from dataclasses import dataclass, field
from functools import cache

from prometheus_client import Counter, Histogram

from mcp_hub_mcp.access.audit import AuditTrail, Entry
from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.gateway.upstream.delivery import Delivery
from mcp_hub_mcp.runtime.logs import audit
from mcp_hub_mcp.runtime.metrics import GATEWAY_CALL_SECONDS, GATEWAY_CALLS
from mcp_hub_mcp.trust.model import Server

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class CallRecord:
    """What is known of a call so far. `write` ends it."""

    caller: Identity
    server: Server
    tool: str
    delivery: Delivery
    outcome: str = "cancelled"
    has_route: bool = False  # the server has a launch that may be called
    started: float = field(default_factory=time.perf_counter)

    @property
    def was_sent(self) -> bool:
        """Whether the tool ran, or may have."""
        return self.delivery.may_have_run

    def write(self, trail: AuditTrail) -> None:
        seconds = time.perf_counter() - self.started
        # Only a server that may be called becomes a label, or a public registry would give thousands.
        calls, durations = _metrics(self.server.ref if self.has_route else "other", self.outcome)
        calls.inc()
        durations.observe(seconds)

        detail = {
            "server_name": self.server.name,
            "sent": self.was_sent,
            "duration_ms": round(seconds * 1000, 2),
        }
        trail.note(
            Entry(
                time.time(),
                "call",
                self.caller.owner,
                self.caller.name,
                self.server.handle,
                self.tool,
                self.outcome,
                detail,
            )
        )

        fields = {
            "event": "gateway_call",
            "caller": self.caller.owner,
            "caller_name": self.caller.name or None,
            "server": self.server.ref,
            "tool": self.tool,
            "outcome": self.outcome,
            **detail,
        }
        # A text log leaves out the audit lines of other calls, but must show what was done in a user's name.
        log = audit if audit.isEnabledFor(logging.INFO) else logger
        names = (self.caller.owner, self.tool, self.server.ref, self.server.name)
        log.info("%s called %s of %s (%s): %s", *names, self.outcome, extra={"fields": fields})


@cache  # finding a metric by its labels costs more than updating it
def _metrics(server: str, outcome: str) -> tuple[Counter, Histogram]:
    return GATEWAY_CALLS.labels(server, outcome), GATEWAY_CALL_SECONDS.labels(server)
