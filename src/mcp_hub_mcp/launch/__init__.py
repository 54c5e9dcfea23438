"""How a server is started or reached. A Hub config, a registry package and a pasted config all become a `Launch`.

Reading: syntax.py parses a file, entries.py reads one entry, command_lines.py a line of free text, and
addresses.py a URL. Understanding: runners.py parses the options of npx, docker and their like, values.py names each
value, and faults.py says what is wrong with a command. Handing on: inputs.py puts placeholders for what a user must
supply, and published.py does so for all that is the publisher's own.
"""

from mcp_hub_mcp.launch.model import BUNDLE, HTTP, PLACEHOLDER, SSE, STDIO, WEBSOCKET, Input, Launch

__all__ = ["BUNDLE", "HTTP", "PLACEHOLDER", "SSE", "STDIO", "WEBSOCKET", "Input", "Launch"]
