"""Which OAuth client a sign-in uses, and which scopes it asks for."""

import asyncio
import json
import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal
from weakref import WeakValueDictionary

from mcp.client.oauth import (
    Discovery,
    OAuthError,
    OAuthSteps,
    OAuthStore,
    OAuthUnavailableError,
    RegisteredClient,
    StepContext,
    StoreKey,
    issuer_hash,
)
from pydantic import BaseModel

METADATA_DOCUMENT_HASH = (
    "cimd"  # what the SDK puts for `{issuer_hash}` when the client is a metadata document
)

_ASKING_SECONDS = 8
_DISBELIEF_SECONDS = 7 * 24 * 3600
# A user's tokens can be renewed only for as long as the secret of the client that got them lasts.
_MIN_SECRET_SECONDS = 24 * 3600


class _Registration(BaseModel):
    """A dynamically registered client, which all users of an issuer share."""

    client: RegisteredClient
    scopes: list[str]  # that it was registered for

    def serves(self, scopes: Sequence[str]) -> bool:
        expires_at = self.client.client_secret_expires_at
        if expires_at is not None and expires_at < time.time() + _MIN_SECRET_SECONDS:
            return False
        is_limited = bool(self.client.extra.get("scope"))  # the issuer's answer to the registration says so
        return not is_limited or set(scopes) <= set(self.scopes)


class SharedClientSteps(OAuthSteps):
    """The specification's order: the operator's client, our metadata document, and then one registration per issuer.

    An issuer that does not know a client shows the user an error and never sends them back, so we would not hear of
    it. That happens when it cannot reach our document, as on an intranet, and when it has deleted a registration.
    So its token endpoint is asked first.
    """

    def __init__(self, store: OAuthStore) -> None:
        self._store = store
        self._locks: WeakValueDictionary[StoreKey, asyncio.Lock] = WeakValueDictionary()

    async def select_scopes(self, ctx: StepContext, discovery: Discovery, /) -> list[str]:
        if ctx.settings.scopes is not None:  # a server cannot add to what the operator has chosen
            return list(ctx.settings.scopes)
        return await super().select_scopes(ctx, discovery)

    async def get_client(
        self, ctx: StepContext, discovery: Discovery, scopes: Sequence[str], /
    ) -> RegisteredClient:
        if ctx.settings.client:
            return ctx.settings.client
        document = _metadata_document(ctx, discovery)
        is_known = await self._issuer_knows(ctx, discovery, document) if document else "no"
        if document and is_known == "yes":
            return document
        try:
            return await self._shared_registration(ctx, discovery, scopes)
        except OAuthError:
            if document and is_known == "unknown":
                return document  # the only way left, and nothing shows that it fails
            raise

    async def _shared_registration(
        self, ctx: StepContext, discovery: Discovery, scopes: Sequence[str]
    ) -> RegisteredClient:
        issuer = discovery.authorization_server
        identity = (issuer.issuer, issuer.token_endpoint, ctx.settings.redirect_uri)
        key = StoreKey(kind="shared_registration", id=json.dumps(identity))
        denies_all = replace(key, kind="denies_all_clients")
        async with self._locks.setdefault(key, asyncio.Lock()):
            stored = await self._store.get(key)
            shared = _Registration.model_validate_json(stored) if stored else None
            if shared is None and ctx.reusable_client:  # this user's own, which can serve the others too
                shared = _Registration(client=ctx.reusable_client, scopes=list(scopes))
            is_denied = (
                shared is not None
                and shared.serves(scopes)
                and not await self._store.get(denies_all)
                and await self._issuer_knows(ctx, discovery, shared.client) == "no"
            )
            if shared is None or not shared.serves(scopes) or is_denied:
                all_scopes = list(dict.fromkeys([*(shared.scopes if shared else ()), *scopes]))
                anew = replace(ctx, reusable_client=None, client_metadata_url=None)
                client = await super().get_client(anew, discovery, all_scopes)
                shared = _Registration(client=client, scopes=all_scopes)
                # An issuer that denies this new client too blames the client for any bad code. Believing it would
                # add a registration at every sign-in.
                if is_denied and await self._issuer_knows(ctx, discovery, client) == "no":
                    await self._store.compare_and_set(denies_all, None, "true", _DISBELIEF_SECONDS)
            if (record := shared.model_dump_json()) != stored:
                # If another replica was first, its client serves from now on, and ours this one sign-in.
                await self._store.compare_and_set(key, stored, record, None)
            return shared.client

    async def _issuer_knows(
        self, ctx: StepContext, discovery: Discovery, client: RegisteredClient
    ) -> Literal["yes", "no", "unknown"]:
        """Offers a made-up code, which an issuer refuses as `invalid_grant` only from a client that it knows."""
        is_document = client.kind == "metadata_document"
        part = METADATA_DOCUMENT_HASH if is_document else issuer_hash(client.issuer)
        try:
            async with asyncio.timeout(_ASKING_SECONDS):
                await self.request_tokens(
                    ctx,
                    discovery,
                    client,
                    (),
                    grant_type="authorization_code",
                    code=secrets.token_urlsafe(),
                    code_verifier=secrets.token_urlsafe(),
                    redirect_uri=str(ctx.settings.redirect_uri).replace("{issuer_hash}", part),
                )
        except (OAuthUnavailableError, TimeoutError):
            return "unknown"
        except OAuthError as error:
            if error.error_code in ("invalid_client", "unauthorized_client"):
                return "no"
            return "yes" if error.error_code == "invalid_grant" else "unknown"
        return "yes"


def _metadata_document(ctx: StepContext, discovery: Discovery) -> RegisteredClient | None:
    """Our client ID metadata document as a client, if we have one and the issuer takes such clients."""
    issuer = discovery.authorization_server
    if not ctx.client_metadata_url or ctx.settings.client_registration == "dynamic":
        return None
    # Its one redirect URI serves every issuer, so only the `iss` parameter tells who has answered (RFC 9207).
    if not (
        issuer.client_id_metadata_document_supported and issuer.authorization_response_iss_parameter_supported
    ):
        return None
    return RegisteredClient(
        kind="metadata_document",
        issuer=issuer.issuer,
        client_id=ctx.client_metadata_url,
        token_endpoint_auth_method="none",
    )
