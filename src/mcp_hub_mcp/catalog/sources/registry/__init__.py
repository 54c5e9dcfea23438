"""An MCP Registry as a source."""
