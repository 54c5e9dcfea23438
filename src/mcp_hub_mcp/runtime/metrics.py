"""What `/metrics` reports. Every label has a small, fixed set of values."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

ALERTS = Gauge("mcp_hub_alerts", "Things that need the operator now", ["kind"])
CALLS = Counter("mcp_hub_tool_calls", "Tool calls", ["tool", "outcome"])
CALL_SECONDS = Histogram(
    "mcp_hub_tool_call_seconds",
    "Time taken by tool calls",
    ["tool", "outcome"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
)
UPSTREAM_REQUESTS = Counter(
    "mcp_hub_upstream_requests", "Requests sent upstream, by status or failure", ["upstream", "outcome"]
)
CACHE_LOOKUPS = Counter("mcp_hub_cache_lookups", "Cache lookups: hit, miss or merged", ["cache", "outcome"])
SEARCHES = Counter("mcp_hub_searches", "Searches of the catalog: match, unsure or no_match", ["outcome"])
SNAPSHOT_AGE = Gauge(
    "mcp_hub_snapshot_age_seconds", "Age of a source's snapshot; NaN without one", ["source"]
)
GATEWAY_CALLS = Counter("mcp_hub_gateway_calls", "Calls to listed servers' tools", ["server", "outcome"])
GATEWAY_CALL_SECONDS = Histogram(
    "mcp_hub_gateway_call_seconds",
    "Time taken by calls to listed servers' tools",
    ["server"],
    buckets=(0.01, 0.05, 0.25, 1, 5, 20, 60),
)
GATEWAY_CONNECTIONS = Gauge("mcp_hub_gateway_connections", "Pooled connections of users to listed servers")
OPEN_STREAMS = Gauge("mcp_hub_open_streams", "Open SSE streams")
REFUSALS = Counter("mcp_hub_refused_requests", "HTTP requests turned away, by status", ["status"])
VERIFICATIONS = Counter("mcp_hub_verifications", "Checks of listed servers, by what they found", ["state"])
