"""What any service needs while it runs: outgoing HTTP, child processes, workers, a cache, logs and metrics."""
