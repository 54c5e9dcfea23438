"""What the gateway connects to one server with, as one user, and the errors that say why it cannot."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import NamedTuple

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    Challenge,
    OAuthError,
    OAuthUnavailableError,
    UserAuth,
)

from mcp_hub_mcp.errors import CallerError, OperatorError, UpstreamError
from mcp_hub_mcp.gateway.credentials.hiding import Secrets
from mcp_hub_mcp.gateway.credentials.values import Filled
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.network import causes_of


class Refusal(NamedTuple):
    """A server's refusal of a user's request."""

    address: str  # see `values.address_of`
    revision: str  # of the connection that was sent, or "" if none was
    challenge: Challenge | None


class CredentialsNeededError(CallerError):
    """The user must give a server their credentials, or new ones. No tool has run."""

    def __init__(self, message: Message, link: str | None) -> None:
        super().__init__(message)
        self.link = link  # None over stdio
        self.refusal: Refusal | None = None  # None if the server was not even asked


class TokenUnavailableError(UpstreamError):
    """The user's OAuth token could not be read or renewed for now. No tool has run."""


class Access:
    """How one user connects to one server. `url` and `headers` may hold secrets, so neither is ever shown.

    `revision` differs once the user has saved or removed their connection, and is "" if they have none.
    """

    def __init__(
        self,
        filled: Filled,
        revision: str,
        refused: Callable[[Challenge | None], CredentialsNeededError],
        oauth: UserAuth | None = None,
    ) -> None:
        self.url = filled.url
        self.headers = filled.headers
        self.revision = revision
        self._refused = refused
        self.secrets = Secrets(filled.secrets)
        self.has_oauth = oauth is not None
        self.auth: httpx2.Auth = _WithOAuth(self, oauth) if oauth else _WithValues(self)

    def refused(self, challenge: Challenge | None = None) -> CredentialsNeededError:
        """The error for the server's refusal. The user's next sign-in starts from its `challenge`."""
        return self._refused(challenge)

    def hide(self, text: str) -> str:
        """`text` without the user's secrets, which a server may repeat in a result or an error."""
        return self.secrets.hide(text)


class _WithValues(httpx2.Auth):
    """Adds nothing to a request, and turns the server's refusal into the error with the link."""

    def __init__(self, access: Access) -> None:
        self._access = access

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        response = yield request
        is_bad_key = response.status_code == 403 and bool(
            self._access.revision
        )  # many servers send 403 for one
        challenge = Challenge.from_response(response, self._access.url)
        if is_bad_key or challenge:
            raise self._access.refused(challenge)


class _WithOAuth(httpx2.Auth):
    """The SDK's auth, which sends and renews the user's token, with our errors. It notes each token as a secret."""

    def __init__(self, access: Access, oauth: UserAuth) -> None:
        self._access = access
        self._oauth = oauth

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        try:
            async with aclosing(self._oauth.async_auth_flow(request)) as flow:
                request = await anext(flow)
                while True:
                    self._access.secrets.add(request.headers.get("authorization", "").removeprefix("Bearer "))
                    request = await flow.asend((yield request))
        except StopAsyncIteration:
            return
        except AuthorizationRequiredError as error:
            raise self._access.refused(error.challenge) from None
        except OAuthUnavailableError as error:
            _raise_if_ours(error)
            reason = self._access.hide(str(error))
            raise TokenUnavailableError("credentials.token_unavailable", reason=reason) from None
        except OAuthError as error:
            _raise_if_ours(error)
            if error.reason == "wrong_server":  # a fault of ours, which signing in again would not mend
                raise
            if error.reason == "client_rejected":  # nor would it mend the operator's client
                raise TokenUnavailableError("credentials.client_rejected") from None
            raise self._access.refused() from None


def _raise_if_ours(error: OAuthError) -> None:
    """The SDK wraps a failure of our store, for which neither the server nor the user's token is to blame."""
    for cause in causes_of(error):
        if isinstance(cause, OperatorError) and cause.message.code.startswith("storage."):
            raise OperatorError(cause.message) from None
