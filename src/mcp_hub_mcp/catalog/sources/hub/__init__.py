"""The company's MCP Hub as a source."""
