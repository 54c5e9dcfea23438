"""The accepted definitions of listed servers' tools."""
