"""Whether a launch or a tool may be used, and what people must know about a server."""
