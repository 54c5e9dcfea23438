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
    """A JSON-RPC error. `answer` is the server's whole message, and `quoted` the start of its words."""

    def __init__(self, answer: dict[str, Any], quoted: str) -> None:
        self.answer = answer
        self.code = code_of(answer)
        super().__init__("forwarding.rpc_error", error_code=self.code, quoted=quoted)


def code_of(answer: dict[str, Any]) -> int:
    match answer:
        case {"error": {"code": int(code)}}:
            return code
    return 0
