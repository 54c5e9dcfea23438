"""Posts news as JSON with a `text` that chat tools show, signed as Standard Webhooks if there is a secret."""

import asyncio
import base64
import hmac
import json
import time

import httpx2

from mcp_hub_mcp.access.alerts.model import News
from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.settings.fields import signing_key

_SECONDS = 10


class Webhook:
    """The address of `MCP_HUB_WEBHOOK_URL`. It is itself a secret, so no error has it."""

    def __init__(self, url: str, settings: Settings) -> None:
        self._url = url
        self._key = signing_key(settings.webhook_secret) if settings.webhook_secret else None
        self._link = f" {settings.public_url}/admin" if settings.public_url else ""
        self._client_options = Network.of(settings).client_options(url, httpx2.Proxy)

    async def post(self, news: News) -> None:
        """Raises `UpstreamError` unless the receiver takes it. A redirect is not followed."""
        payload = {
            "type": news.type,
            "timestamp": news.noticed_at.isoformat(timespec="seconds"),
            "text": f"MCP Hub: {news.message}{'' if news.has_ended else self._link}",
            "data": news.data,
        }
        body = json.dumps(payload, ensure_ascii=False).encode()
        try:
            async with (
                asyncio.timeout(_SECONDS),
                httpx2.AsyncClient(timeout=None, **self._client_options) as client,
                client.stream("POST", self._url, content=body, headers=self._headers(news.id, body)) as reply,
            ):
                if not reply.is_success:
                    raise UpstreamError("alert.status", status=reply.status_code)
        except (httpx2.HTTPError, TimeoutError) as error:
            raise UpstreamError("alert.unreachable", reason=type(error).__name__) from None

    def _headers(self, message_id: str, body: bytes) -> dict[str, str]:
        sent_at = str(int(time.time()))
        headers = {"content-type": "application/json", "webhook-id": message_id, "webhook-timestamp": sent_at}
        if self._key:
            signature = hmac.digest(self._key, f"{message_id}.{sent_at}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        return headers
