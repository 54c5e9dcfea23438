"""Outgoing connections: how a URL is read, which certificates and proxies are used, and what may be contacted."""
