"""The catalog in other tools' formats.

accepted.py     which servers are exported, and with which launches. Both exports start here
packages.py     a command line as a registry's package, and the line that an editor makes of that
registry/       the MCP Registry API, and Kiro's document
allowlist/      the managed policies of Claude Code, Copilot, VS Code and Codex
"""
