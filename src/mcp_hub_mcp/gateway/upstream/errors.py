"""How a request to a listed server can fail, sorted by what is known of its fate.

UpstreamError                   it may have been acted on
├── NotRunError                 it certainly was not
│   └── SessionLostError        and a new session may succeed
├── WrongTransportError         the address does not answer the handshake as this transport would
├── QuestionError               the server wants something from the user first
└── RpcError                    the server answered with a JSON-RPC error
"""

from typing import Any

from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.toolkit.relayed import json_block, text_block


class NotRunError(UpstreamError):
    """The request never left, or the server turned it away."""


class SessionLostError(NotRunError):
    """The server no longer knows the session, as after a restart."""

    def __init__(self) -> None:
        super().__init__("forwarding.session_lost")


class WrongTransportError(UpstreamError):
    """Something answers at the address, but not the handshake of this transport."""


class QuestionError(UpstreamError):
    """The server asked for the user's input, for a model's, or for the client's folders."""

    outcome = "needs_input"

    def __init__(self) -> None:
        super().__init__("forwarding.asked_a_question")


class RpcError(UpstreamError):
    """A JSON-RPC error. `error` is the server's own object, and `quoted` the start of its message."""

    def __init__(self, error: dict[str, Any], quoted: str) -> None:
        self.code: int = error["code"] if isinstance(error.get("code"), int) else 0
        self._error = error
        super().__init__("forwarding.rpc_error", error_code=self.code, quoted=quoted)

    def as_tool_result(self) -> dict[str, Any]:
        content = [text_block(f"Error {self.code}: {self._error.get('message', '')}")]
        if self._error.get("data") is not None:
            content.append(json_block(self._error["data"]))
        return {"content": content, "isError": True}
