"""The deprecated SSE transport, and the Redis relay that lets replicas share it."""
