"""What any service needs while it runs: background tasks, child processes, thread pools, a cache, logs and metrics."""
