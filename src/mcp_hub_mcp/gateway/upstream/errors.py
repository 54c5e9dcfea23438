"""How a request to a listed server can fail, sorted by what is known of its fate.

UpstreamError                   it may have been acted on
├── NotRunError                 it certainly was not
│   └── SessionLostError        and a new session may succeed
├── WrongTransportError         the address does not answer as this transport would
├── QuestionError               the server wants something from the user first
└── RpcError                    the server answered with a JSON-RPC error
"""

from mcp_hub_mcp.errors import UpstreamError


class NotRunError(UpstreamError):
    """The request never left, or the server turned it away."""


class SessionLostError(NotRunError):
    """The server no longer knows the session, as after a restart."""

    def __init__(self) -> None:
        super().__init__("It has ended our session.")


class WrongTransportError(UpstreamError):
    """Something answers at the address, but not the handshake of this transport."""


class QuestionError(UpstreamError):
    """The server asked for the user's input, for a model's, or for the client's folders."""

    outcome = "needs_input"

    def __init__(self) -> None:
        super().__init__(
            "It asked the user or the client a question, which the gateway cannot pass on. If the tool has an "
            "argument for the answer, give it. Otherwise install the server with get_install_config."
        )


class RpcError(UpstreamError):
    """A JSON-RPC error. `detail` is the server's whole message."""

    def __init__(self, code: object, detail: str, quoted: str) -> None:
        self.code = code if isinstance(code, int) else 0
        self.detail = detail
        super().__init__(f'It answered with error {self.code}: "{quoted}".')
