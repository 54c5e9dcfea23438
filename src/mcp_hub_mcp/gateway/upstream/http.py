"""One user's HTTP requests to one listed server: their credentials go out, and are hidden in what comes back."""

import json
from collections.abc import Mapping
from contextlib import aclosing
from typing import Any

import httpx2
from pydantic_core import from_json, to_json

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.errors import CallerError, UpstreamError
from mcp_hub_mcp.gateway.credentials import Access
from mcp_hub_mcp.gateway.credentials.access import TokenUnavailableError
from mcp_hub_mcp.gateway.large import run_by_size
from mcp_hub_mcp.gateway.upstream.errors import NotRunError
from mcp_hub_mcp.probe.model import Failure
from mcp_hub_mcp.probe.network import encode_headers, explain_network_error, parse_url
from mcp_hub_mcp.probe.quoting import Quoter
from mcp_hub_mcp.probe.replies import explain_redirect, explain_reply

MAX_MESSAGE_BYTES = 16 * 2**20
TOO_LARGE = f"It sent a message of more than {MAX_MESSAGE_BYTES // 2**20} MiB. Ask the tool for less."
NETWORK_ERRORS = (httpx2.RequestError, OSError)

_MAX_REDIRECTS = 3
# At these, no byte of the request has reached the server.
_BEFORE_SENDING = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


class Channel:
    """Sends requests with nothing of the caller's own request in them. Its cookies are this user's alone."""

    def __init__(self, transport: httpx2.AsyncBaseTransport, access: Access) -> None:
        self.access = access
        self.quote = Quoter(access.hide)
        url, headers = parse_url(access.url, self.quote), encode_headers(access.headers, self.quote)
        if isinstance(url, Failure):
            raise NotRunError(url.message)
        if isinstance(headers, Failure):
            raise CallerError(f"{headers.message} {headers.fix}")
        self.url = url
        headers.setdefault("user-agent", f"{NAME}/{__version__}")
        self._headers = {name.decode().lower(): value for name, value in headers.raw}
        self._headers.pop("host", None)  # it could lead to a site at that address which is not allowed
        # Never closed, since that would close the shared transport. Each call has a deadline of its own.
        self._client = httpx2.AsyncClient(
            transport=transport, auth=access.auth, timeout=None, trust_env=False
        )

    async def send(
        self, method: str, headers: Mapping[str, str], message: Any = None, url: httpx2.URL | None = None
    ) -> httpx2.Response:
        """The response, with its body still to be read. Redirects are followed only within the origin."""
        request = httpx2.Request(
            method,
            url or self.url,
            headers={**self._headers, **headers},  # type: ignore[arg-type]
            content=None if message is None else json.dumps(message, separators=(",", ":")).encode(),
            extensions={"mcp.server_url": self.access.url},  # tells the SDK's OAuth whose token to send
        )
        if self._client.cookies:
            self._client.cookies.set_cookie_header(request)
        for _ in range(_MAX_REDIRECTS + 1):
            try:
                response = await self._client.send(request, stream=True)
            except NETWORK_ERRORS as error:
                raise self.network_error(error) from None
            except TokenUnavailableError as error:
                raise NotRunError(str(error)) from None
            if response.next_request is None:
                return response
            await response.aclose()
            request = response.next_request
            if request.method != method or not self.is_same_origin(request.url):
                raise UpstreamError(explain_redirect(self.url, request.url, self.quote).message)
        raise NotRunError("It redirects again and again.")

    def is_same_origin(self, url: httpx2.URL) -> bool:
        return (url.scheme, url.host, url.port) == (self.url.scheme, self.url.host, self.url.port)

    async def read(self, response: httpx2.Response) -> bytes:
        """The whole body, within the size limit."""
        body = bytearray()
        try:
            async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    body += chunk
                    if len(body) > MAX_MESSAGE_BYTES:
                        raise UpstreamError(TOO_LARGE)
        except NETWORK_ERRORS as error:
            raise self.network_error(error) from None
        return bytes(body)

    def parse(self, text: str | bytes) -> dict[str, Any] | None:
        """A JSON-RPC message, or None if `text` is not one."""
        try:
            message = _from_json(text)
        except (ValueError, RecursionError):
            return None
        return message if isinstance(message, dict) and "jsonrpc" in message else None

    async def without_secrets(self, message: dict[str, Any]) -> dict[str, Any]:
        """A message with the user's credentials hidden, since servers do repeat them."""
        if not self.access.secrets:
            return message
        encoded = to_json(message)
        if not any(to_json(secret)[1:-1] in encoded for secret in self.access.secrets):
            return message
        hidden: dict[str, Any] = await run_by_size(len(encoded), lambda: self._hidden(message))
        return hidden

    def _hidden(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.access.hide(value)
        if isinstance(value, list):
            return [self._hidden(item) for item in value]
        if isinstance(value, dict):
            return {
                self.access.hide(key): item if _is_binary(value, key) else self._hidden(item)
                for key, item in value.items()
            }
        return value

    def describe(self, response: httpx2.Response, body: bytes) -> str:
        """A sentence about a response that is not the answer that was asked for."""
        return explain_reply(response, body, False, self.quote).message

    def network_error(self, error: Exception) -> UpstreamError:
        message = explain_network_error(error, self.url, False, self.quote).message
        return NotRunError(message) if isinstance(error, _BEFORE_SENDING) else UpstreamError(message)


def _is_binary(holder: dict[str, Any], key: str) -> bool:
    """Whether a field is a content block's base64, in which a short secret may stand by chance."""
    return (key == "data" and holder.get("type") in ("image", "audio")) or (key == "blob" and "uri" in holder)


def _from_json(text: str | bytes) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError:
        # A JavaScript server that cuts a text may leave half a surrogate pair, which cannot be sent on.
        mended = json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace")
        return from_json(mended, allow_inf_nan=False)
